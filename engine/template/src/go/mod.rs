//! Behaviour of Go's libraries that shows in a template's output. What scripts see too is in `fleet_twin_go`.

pub(crate) mod duration;
pub(crate) mod escape;
pub(crate) mod layout;
pub(crate) mod regexp;
pub(crate) mod time;
