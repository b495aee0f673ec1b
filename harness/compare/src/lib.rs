//! Compares the traces of two runs.
//!
//! Each trace is cut at its `settle` steps, and each stage is reduced to facts that timing cannot change.
//! The traces are read side by side, so only one stage of each is in memory.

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

use self::facts::Subject;
use self::stages::{Stage, StageReader};

/// The differences between two traces.
#[derive(Serialize)]
pub struct Comparison {
    version: u32,
    /// The names of the two traces.
    traces: [String; 2],
    differences: Vec<Difference>,
    #[serde(skip)]
    warnings: Vec<Diagnostic>,
}

/// One thing that differs in the same way on some clusters, or for the whole fleet.
#[derive(Serialize)]
struct Difference {
    /// The index of the `settle` step that ends the stage, or `None` for the stage that ends with the run.
    step: Option<usize>,
    subject: String,
    /// The clusters, by their names in the first trace.
    clusters: Vec<Name>,
    first: String,
    second: String,
}

/// For each subject and the text of its two sides, the clusters on which it differs in that way.
type StageDifferences = BTreeMap<(Subject, [String; 2]), Vec<Name>>;

impl Comparison {
    /// Compares two traces, each with its name.
    pub fn new<R: BufRead>(traces: [(String, R); 2]) -> Result<Self, Diagnostic> {
        let [(first_name, first), (second_name, second)] = traces;
        let mut first = StageReader::open(&first_name, first)?;
        let mut second = StageReader::open(&second_name, second)?;
        let mut warnings = Vec::new();
        if first.steps() != second.steps() {
            warnings.push(Diagnostic::new(
                "the traces have different steps; their settle steps are paired in order",
            ));
        }
        let mut differences = Vec::new();
        let mut previous = StageDifferences::new();
        loop {
            let first_stage = first.next_stage()?;
            let second_stage = second.next_stage()?;
            let current = compare_stages(&first_stage, &second_stage);
            let step = first_stage.settle_step.or(second_stage.settle_step);
            differences.extend(new_differences(&current, &previous, step));
            if first_stage.settle_step.is_none() || second_stage.settle_step.is_none() {
                break;
            }
            previous = current;
        }
        warnings.extend(first.warnings());
        warnings.extend(second.warnings());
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

    /// The reasons why the result may mislead.
    pub fn warnings(&self) -> &[Diagnostic] {
        &self.warnings
    }

    /// The comparison as text for a terminal.
    pub fn text(&self) -> String {
        let [first, second] = &self.traces;
        let mut text = String::new();
        for stage in self.differences.chunk_by(|a, b| a.step == b.step) {
            text += &stage[0].step.map_or("At the end\n".into(), |step| {
                format!("By step {step} (settle)\n")
            });
            for difference in stage {
                let mut heading = difference.subject.clone();
                let clusters = some_of(&difference.clusters);
                if !clusters.is_empty() {
                    heading += &format!(" on {clusters}");
                }
                text += &format!("  {}\n", printable(&heading));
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

/// The differences of a stage that are to be reported. A state that differs is reported once, and not again for
/// as long as it lasts.
fn new_differences(
    current: &StageDifferences,
    previous: &StageDifferences,
    step: Option<usize>,
) -> Vec<Difference> {
    let mut differences = Vec::new();
    for (key, clusters) in current {
        let (subject, [first, second]) = key;
        let mut clusters = clusters.clone();
        if subject.is_state()
            && let Some(reported) = previous.get(key)
        {
            let reported: BTreeSet<&Name> = reported.iter().collect();
            clusters.retain(|name| !reported.contains(name));
            if clusters.is_empty() {
                continue;
            }
        }
        differences.push(Difference {
            step,
            subject: subject.to_string(),
            clusters,
            first: first.clone(),
            second: second.clone(),
        });
    }
    differences
}

fn compare_stages(first: &Stage, second: &Stage) -> StageDifferences {
    let mut differences = StageDifferences::new();
    for key in facts::differences([&first.fleet, &second.fleet], None) {
        differences.insert(key, Vec::new());
    }
    let end_alike = first.settle_step.is_some() == second.settle_step.is_some();
    if end_alike && first.is_at_rest && second.is_at_rest {
        compare_clusters(first, second, &mut differences);
    }
    for clusters in differences.values_mut() {
        clusters.sort_by(|a, b| natord::compare(a, b));
    }
    differences
}

fn compare_clusters(first: &Stage, second: &Stage, differences: &mut StageDifferences) {
    for names @ [first_name, second_name] in pairing::pairs(first, second) {
        let facts = [
            &first.clusters[first_name].facts,
            &second.clusters[second_name].facts,
        ];
        for key in facts::differences(facts, Some(names)) {
            differences.entry(key).or_default().push(first_name.clone());
        }
    }
    for (stage, other, texts) in [
        (first, second, ["exists", "absent"]),
        (second, first, ["absent", "exists"]),
    ] {
        for name in stage.clusters.keys() {
            if !other.clusters.contains_key(name) {
                let key = (Subject::Cluster, texts.map(str::to_owned));
                differences.entry(key).or_default().push(name.clone());
            }
        }
    }
}
