//! The engine on real clusters.
