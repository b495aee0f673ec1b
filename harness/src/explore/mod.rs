//! One scenario on many seeds.
