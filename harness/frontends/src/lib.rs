//! Products that make Sveltos profiles out of their own documents.

pub mod rafay;
