//! `fleet-twin plan`.
