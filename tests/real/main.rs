//! The `fleet-twin` program against real API servers.

mod backend;
mod control_plane;
mod sveltos;
