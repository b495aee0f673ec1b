//! Observing a real Sveltos.
