//! Where two runs differ.
//!
//! Each trace is cut at its `settle` steps, and each stage is reduced to facts that timing cannot change.
//! The traces are read in step, so only one stage of each is in memory.

mod content;
mod facts;
mod operations;
mod pairing;
mod stages;

use std::collections::{BTreeMap, BTreeSet};
use std::io::BufRead;

use fleet_twin_model::wording::{columns, count, printable, some_of};
use fleet_twin_model::{Diagnostic, Name};
use serde::Serialize;

use self::facts::{Facts, Subject};
use self::stages::{Stage, Stages};

/// The differences between two traces.
#[derive(Serialize)]
pub struct Comparison {
    version: u32,
    /// The names of the two.
    traces: [String; 2],
    differences: Vec<Difference>,
    #[serde(skip)]
    warnings: Vec<Diagnostic>,
}

/// One thing that differs in the same way on some clusters, or for the whole fleet.
#[derive(Serialize)]
struct Difference {
    /// The index of the `settle` step by which it had come about; none for the end of the run.
    step: Option<usize>,
    subject: String,
    /// As the first trace names them.
    clusters: Vec<Name>,
    first: String,
    second: String,
}

/// The clusters on which each subject reads in each pair of ways.
type Found = BTreeMap<(Subject, [String; 2]), Vec<Name>>;

impl Comparison {
    /// Compares two traces, each with its name.
    pub fn new<R: BufRead>(traces: [(String, R); 2]) -> Result<Self, Diagnostic> {
        let [(first_name, first), (second_name, second)] = traces;
        let (mut first, mut second) = (
            Stages::open(&first_name, first)?,
            Stages::open(&second_name, second)?,
        );
        let (mut differences, mut warnings, mut earlier) = (Vec::new(), Vec::new(), Found::new());
        if first.steps() != second.steps() {
            warnings.push(Diagnostic::new(
                "the traces have different steps; their settle steps are paired in order",
            ));
        }
        let mut is_over = false;
        while !is_over {
            let stages = [first.next()?, second.next()?];
            let step = stages[0].settle.or(stages[1].settle);
            is_over = stages.iter().any(|stage| stage.settle.is_none());
            // A state that differs is told once, and not again for as long as it lasts.
            let lasting = std::mem::replace(&mut earlier, differing(&stages));
            for (key @ (subject, words), clusters) in &earlier {
                let told: Option<BTreeSet<&Name>> = lasting
                    .get(key)
                    .filter(|_| subject.is_state())
                    .map(BTreeSet::from_iter);
                let is_new = |name: &&Name| told.as_ref().is_none_or(|told| !told.contains(name));
                let clusters: Vec<Name> = clusters.iter().filter(is_new).cloned().collect();
                if told.is_none() || !clusters.is_empty() {
                    let [first, second] = words.clone();
                    differences.push(Difference {
                        step,
                        subject: subject.to_string(),
                        clusters,
                        first,
                        second,
                    });
                }
            }
        }
        warnings.extend(first.caveats().into_iter().chain(second.caveats()));
        Ok(Self {
            version: 1,
            traces: [first_name, second_name],
            differences,
            warnings,
        })
    }

    /// Whether the runs did the same.
    pub fn is_same(&self) -> bool {
        self.differences.is_empty()
    }

    /// Why the result may mislead.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// For a terminal.
    pub fn text(&self) -> String {
        let [first, second] = &self.traces;
        let mut text = String::new();
        for stage in self.differences.chunk_by(|a, b| a.step == b.step) {
            text += &stage[0].step.map_or("At the end\n".into(), |step| {
                format!("By step {step} (settle)\n")
            });
            for difference in stage {
                let clusters =
                    Some(some_of(&difference.clusters)).filter(|names| !names.is_empty());
                let on = clusters
                    .map(|names| format!(" on {names}"))
                    .unwrap_or_default();
                text += &format!("  {}\n", printable(&format!("{}{on}", difference.subject)));
                let row = |name: &String, words: &String| vec![format!("{name}:"), words.clone()];
                text += &columns(
                    "    ",
                    &[
                        row(first, &difference.first),
                        row(second, &difference.second),
                    ],
                );
            }
            text += "\n";
        }
        match self.differences.len() {
            0 => "The runs do not differ.\n".into(),
            many => format!("{text}{}.\n", count(many, "difference")),
        }
    }
}

fn differing([first, second]: &[Stage; 2]) -> Found {
    let mut found = Found::new();
    let mut note = |pair: [&Facts; 2], names: Option<[&Name; 2]>| {
        for key in facts::differing(pair, names) {
            found
                .entry(key)
                .or_default()
                .extend(names.map(|[name, _]| name.clone()));
        }
    };
    note([&first.fleet, &second.fleet], None);
    if first.settle.is_some() == second.settle.is_some() && first.is_at_rest && second.is_at_rest {
        for names in pairing::pairs(first, second) {
            note(
                [
                    &first.clusters[names[0]].facts,
                    &second.clusters[names[1]].facts,
                ],
                Some(names),
            );
        }
        for (ours, theirs, words) in [
            (first, second, ["exists", "absent"]),
            (second, first, ["absent", "exists"]),
        ] {
            for name in ours
                .clusters
                .keys()
                .filter(|name| !theirs.clusters.contains_key(*name))
            {
                found
                    .entry((Subject::Cluster, words.map(str::to_owned)))
                    .or_default()
                    .push(name.clone());
            }
        }
    }
    found
        .values_mut()
        .for_each(|names| names.sort_by(|a, b| natord::compare(a, b)));
    found
}
