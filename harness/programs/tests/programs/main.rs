//! The crate against the real programs. Run with `-- --include-ignored`.
#![cfg(test)]

mod files;
mod helm;
mod kustomize;
mod repository;
