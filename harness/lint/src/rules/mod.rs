//! The rules, by topic.

mod charts;
mod checks;
mod conflicts;
mod content;
mod objects;
mod relations;
mod rollout;
mod templates;

pub(super) use self::objects::MAX_OBJECT_NAME_LENGTH;
use super::Repository;
use super::findings::Findings;

pub(super) fn check(repository: &Repository<'_>, findings: &mut Findings) {
    objects::check(repository, findings);
    relations::check(repository, findings);
    conflicts::check(repository, findings);
    for profile in &repository.profiles {
        charts::check(repository, profile, findings);
        checks::check(profile, findings);
        content::check(repository, profile, findings);
        rollout::check(repository, profile, findings);
        templates::check(repository, profile, findings);
    }
}
