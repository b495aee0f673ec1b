//! `--allow`: the uninstalls and deletions that a reviewer has accepted.

use std::fmt;
use std::str::FromStr;

use fleet_twin_model::pattern::fits;

use crate::findings::{PlannedChange, Verb};

/// `all`, an action, a target, or `ACTION:TARGET`. A target is `[KIND/][NAMESPACE/]NAME`, or a kind.
#[derive(Debug, Clone)]
pub struct Allowance {
    written: String,
    verb: Option<Verb>,
    /// None at all stands for any target.
    parts: Vec<String>,
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let named = |word| {
            [Verb::Uninstall, Verb::Delete]
                .into_iter()
                .find(|verb| verb.word() == word)
        };
        // Names may hold colons too, as those of many ClusterRoles do.
        let split = text
            .split_once(':')
            .and_then(|(word, target)| Some((named(word)?, target)));
        let (verb, target) = match (split, named(text)) {
            (Some((verb, target)), _) => (Some(verb), Some(target)),
            (None, None) if text != "all" => (None, Some(text)),
            (None, verb) => (verb, None),
        };
        let parts: Vec<String> = target
            .iter()
            .flat_map(|target| target.split('/'))
            .map(Into::into)
            .collect();
        if parts.len() > 3 || parts.iter().any(String::is_empty) {
            return Err(
                "write it like kube-system/cilium, ConfigMap/apps/settings, uninstall or all"
                    .into(),
            );
        }
        Ok(Self {
            written: text.into(),
            verb,
            parts,
        })
    }
}

impl Allowance {
    pub(crate) fn accepts(&self, deed: &PlannedChange) -> bool {
        let is_kind = |part: &str| fits(&part.to_lowercase(), &deed.target.kind().to_lowercase());
        let (namespace, name) = (deed.target.namespace(), deed.target.name());
        self.verb.is_none_or(|verb| verb == deed.verb)
            && match &self.parts[..] {
                [] => true,
                [only] => fits(only, name) || only == deed.target.kind(),
                [first, last] => (fits(first, namespace) || is_kind(first)) && fits(last, name),
                parts => is_kind(&parts[0]) && fits(&parts[1], namespace) && fits(&parts[2], name),
            }
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}
