//! `--allow`: the uninstalls and deletions that a reviewer has accepted.

use std::fmt;
use std::str::FromStr;

use fleet_twin_model::pattern::glob_matches;

use crate::findings::{Action, PlannedChange, Target};

/// `all`, an action, a target, or `ACTION:TARGET`. A target is `[KIND/][NAMESPACE/]NAME`, or a kind.
#[derive(Debug, Clone)]
pub struct Allowance {
    /// The value as the user typed it.
    text: String,
    action: Option<Action>,
    /// The target, split at its slashes. An empty list stands for any target.
    parts: Vec<String>,
}

impl FromStr for Allowance {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        // Names may hold colons too, as those of many ClusterRoles do.
        let (action, target) = if let Some((prefix, target)) = text.split_once(':')
            && let Some(action) = parse_removal(prefix)
        {
            (Some(action), Some(target))
        } else if let Some(action) = parse_removal(text) {
            (Some(action), None)
        } else if text == "all" {
            (None, None)
        } else {
            (None, Some(text))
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
            text: text.into(),
            action,
            parts,
        })
    }
}

fn parse_removal(word: &str) -> Option<Action> {
    [Action::Uninstall, Action::Delete]
        .into_iter()
        .find(|action| action.as_str() == word)
}

impl Allowance {
    pub(crate) fn accepts(&self, change: &PlannedChange) -> bool {
        self.action.is_none_or(|action| action == change.action) && self.matches(&change.target)
    }

    fn matches(&self, target: &Target) -> bool {
        let is_kind =
            |part: &str| glob_matches(&part.to_lowercase(), &target.kind().to_lowercase());
        let is_namespace = |part: &str| glob_matches(part, target.namespace());
        let is_name = |part: &str| glob_matches(part, target.name());
        match &self.parts[..] {
            [] => true,
            [only] => is_name(only) || only == target.kind(),
            [first, name] => (is_namespace(first) || is_kind(first)) && is_name(name),
            [kind, namespace, name, ..] => {
                is_kind(kind) && is_namespace(namespace) && is_name(name)
            }
        }
    }
}

impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
