//! Observing a management cluster.
