//! The behaviour of Go's libraries that shows in a template's output. The parts that scripts share
//! are in `fleet_twin_go`.

pub(crate) mod duration;
pub(crate) mod escape;
pub(crate) mod layout;
pub(crate) mod regexp;
pub(crate) mod time;
