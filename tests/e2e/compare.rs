//! `fleet-twin compare`.
