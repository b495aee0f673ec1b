//! Comments and annotations that switch rules off for a line, an object or a file.

use std::collections::BTreeMap;
use std::sync::Arc;

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::{Manifest, Profile};

use super::Rule;

pub(super) const ANNOTATION: &str = "fleet-twin.io/lint-ignore";
const COMMENT: &str = "fleet-twin:";

pub(super) struct Suppressions<'a> {
    objects: BTreeMap<&'a str, Vec<&'a Manifest>>,
    /// The files that have had a finding.
    files: BTreeMap<&'a str, File<'a>>,
}

struct File<'a> {
    lines: Vec<&'a str>,
    /// The file's objects, by the line on which each starts.
    objects: BTreeMap<u32, &'a Manifest>,
    ignored: Vec<&'a str>,
}

impl<'a> Suppressions<'a> {
    pub fn new(manifests: impl Iterator<Item = &'a Arc<Manifest>>) -> Self {
        let mut objects: BTreeMap<_, Vec<&Manifest>> = BTreeMap::new();
        for manifest in manifests {
            objects
                .entry(manifest.origin().file())
                .or_default()
                .push(manifest);
        }
        Self {
            objects,
            files: BTreeMap::new(),
        }
    }

    /// Whether a comment or an annotation suppresses `rule` at the position of `problem`.
    pub fn suppresses(&mut self, rule: Rule, problem: &Diagnostic) -> bool {
        let Some((name, objects)) = problem
            .file
            .as_deref()
            .and_then(|name| self.objects.get_key_value(name))
        else {
            return false;
        };
        let file = self.files.entry(name).or_insert_with(|| File::new(objects));
        let line = problem.line.unwrap_or(1);
        let mut upward = file.lines.iter().take(line as usize).rev();
        let own = upward.next();
        let nearby_lines = own
            .into_iter()
            .chain(upward.take_while(|line| line.trim_start().starts_with('#')));
        let for_line = nearby_lines.filter_map(|line| directive(line, "ignore "));
        let mut rule_lists = file.ignored.iter().copied().chain(for_line);
        let object = file.objects.range(..=line).next_back();
        rule_lists.any(|list| names_rule(list, rule))
            || object.is_some_and(|(_, object)| is_annotated(object, rule))
    }
}

impl<'a> File<'a> {
    fn new(objects: &[&'a Manifest]) -> Self {
        let lines: Vec<&str> = objects
            .iter()
            .take(1)
            .flat_map(|object| object.origin().file_text().lines())
            .collect();
        Self {
            ignored: lines
                .iter()
                .filter_map(|line| directive(line, "ignore-file "))
                .collect(),
            objects: objects
                .iter()
                .map(|object| (object.origin().line(), *object))
                .collect(),
            lines,
        }
    }
}

fn is_annotated(object: &Manifest, rule: Rule) -> bool {
    object
        .annotation(ANNOTATION)
        .is_some_and(|list| names_rule(list, rule))
}

/// Whether the profile's annotation suppresses the rule.
pub(super) fn is_ignored_by(profile: &Profile, rule: Rule) -> bool {
    profile
        .annotations
        .get(ANNOTATION)
        .is_some_and(|list| names_rule(list, rule))
}

/// Returns the text after `# fleet-twin: VERB` on a line.
fn directive<'a>(line: &'a str, verb: &str) -> Option<&'a str> {
    let mut comments = line.split('#').skip(1);
    comments.find_map(|comment| {
        comment
            .trim_start()
            .strip_prefix(COMMENT)?
            .trim_start()
            .strip_prefix(verb)
    })
}

fn names_rule(list: &str, rule: Rule) -> bool {
    list.split(|c: char| !c.is_ascii_alphanumeric() && c != '-')
        .any(|name| name == rule.name())
}
