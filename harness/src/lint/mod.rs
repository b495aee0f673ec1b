//! Mistakes in Sveltos manifests.
