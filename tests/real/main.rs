//! The `fleet-twin` program against real API servers.
#![expect(clippy::unwrap_used, reason = "test helpers fail by panicking")]

mod backend;
mod cluster;
mod control_plane;
mod sveltos;
