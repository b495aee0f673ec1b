//! One cluster's API server.

pub mod frugal;
pub mod object_store;
