//! Reaching a real cluster, and watching it.
