pub(crate) mod build;
pub(crate) mod diff;
pub(crate) mod markdown;
pub(crate) mod phrases;
pub(crate) mod report;
pub(crate) mod sections;
pub(crate) mod text;
