//! Why a cluster is in its state.
