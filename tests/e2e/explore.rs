//! `fleet-twin explore`.
