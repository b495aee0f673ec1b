//! The rules, by topic.

mod charts;
mod checks;
mod conflicts;
mod content;
mod objects;
mod relations;
mod rollout;
mod templates;

pub(super) use self::objects::LONGEST_OBJECT_NAME;
use super::Repository;
use super::findings::Findings;

pub(super) fn check(repository: &Repository<'_>) -> Findings {
    let mut findings = Findings::default();
    objects::check(repository, &mut findings);
    relations::check(repository, &mut findings);
    conflicts::check(repository, &mut findings);
    for profile in &repository.profiles {
        charts::check(repository, profile, &mut findings);
        checks::check(profile, &mut findings);
        content::check(repository, profile, &mut findings);
        rollout::check(repository, profile, &mut findings);
        templates::check(repository, profile, &mut findings);
    }
    findings
}
