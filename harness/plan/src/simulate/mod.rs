pub(crate) mod order;
pub(crate) mod recorder;
pub(crate) mod results;
pub(crate) mod seeds;
pub(crate) mod trial;
pub(crate) mod untouched_releases;
pub(crate) mod what_if;
