//! Running the engine's jobs on real clusters.
