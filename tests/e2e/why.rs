//! `fleet-twin why`.
