//! The last stage: builds the plan from the results of all trials, and prints it as text, Markdown or
//! JSON.

mod build;
mod diff;
mod markdown;
mod phrases;
pub(crate) mod report;
mod sections;
mod summary;
mod text;
