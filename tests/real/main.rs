//! The `fleet-twin` program against real API servers.
#![expect(clippy::unwrap_used, reason = "test helpers fail by panicking")]

mod backend;
mod certificates;
mod chart_server;
mod charts;
mod cluster;
mod control_plane;
#[allow(dead_code, reason = "these tests use a part")]
#[path = "../e2e/fixtures.rs"]
mod fixtures;
mod plan;
#[allow(dead_code, reason = "these tests use a part")]
#[path = "../e2e/program.rs"]
mod program;
mod registries;
mod sveltos;
#[path = "../terminal/mod.rs"]
mod terminal;
