//! What profiles' specs say, for those who explain them: whom they match, what they refer to, and where.

mod matching;
mod place;
mod references;

pub use matching::{Matching, Miss};
pub use place::{blame, chart_entry};
pub use references::{Reference, data, is_template, reads_labels, references};
