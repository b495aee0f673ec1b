//! `lint`: mistakes in Sveltos manifests, found without running the controllers.
//!
//! ```text
//! paths ─► input ─► generated profiles ─► repository (who matches whom, rendered) ─► rules ─► findings ─► text, JSON, SARIF
//! ```
//!
//! Problems that arise only while a fleet changes cannot be seen in its files. `fleet_twin_timeline::surprises` watches
//! runs for those.

mod findings;
mod generated;
mod input;
mod output;
mod repository;
mod rule;
mod rules;
mod sarif;
mod suppress;

use std::collections::BTreeSet;

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::ObjectKey;

use self::findings::{Finding, Findings};
pub use self::input::Input;
pub use self::output::Format;
use self::repository::Repository;
pub use self::rule::{Level, Rule};
use fleet_twin_timeline::judge::Verdict;

/// The findings about some manifests, and the things that could not be checked.
#[derive(Default)]
pub struct Lint {
    findings: BTreeSet<Finding>,
    suppressed: BTreeSet<Finding>,
    unknown: BTreeSet<Diagnostic>,
    profiles: BTreeSet<ObjectKey>,
    clusters: BTreeSet<ObjectKey>,
}

impl Lint {
    /// Checks each input separately against every rule that is not `ignored`.
    pub fn new(inputs: &[Input], ignored: &[Rule]) -> Self {
        let mut lint = Self::default();
        for input in inputs {
            for manifests in input.states() {
                let mut findings = Findings::default();
                let manifests =
                    generated::added_to(manifests, input.scenario.settings.version, &mut findings);
                let repository = Repository::new(input, manifests);
                rules::check(&repository, &mut findings);
                findings.report(&mut lint, &repository, ignored);
                lint.profiles.extend(
                    repository
                        .profiles
                        .iter()
                        .map(|profile| ObjectKey::clone(&profile.key)),
                );
                let real = repository.clusters.iter().filter(|cluster| cluster.is_real);
                lint.clusters
                    .extend(real.map(|cluster| cluster.key().clone()));
            }
        }
        lint
    }

    /// Errors fail. If `strict`, so do warnings, and an unknown leaves no verdict.
    pub fn verdict(&self, strict: bool) -> Verdict {
        if self.count(Level::Error) > 0 || (strict && self.count(Level::Warning) > 0) {
            Verdict::Failed
        } else if strict && !self.unknown.is_empty() {
            Verdict::Unknown
        } else {
            Verdict::Passed
        }
    }

    fn count(&self, level: Level) -> usize {
        self.findings
            .iter()
            .filter(|finding| finding.rule.level() == level)
            .count()
    }
}
