//! What profiles' specs say, for those who explain them: whom they match, what they refer to, and where.

mod matching;
mod place;
mod references;

pub(crate) use matching::{Matching, Miss};
pub(crate) use place::{blame, chart_entry};
pub(crate) use references::{Reference, data, is_template, reads_labels, references};
