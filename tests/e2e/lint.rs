//! `fleet-twin lint`.
