//! Unknowns: the parts of a run that the twin cannot evaluate, and so reports instead of guessing.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Name;

/// Something that the twin cannot evaluate.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Unknown {
    /// A description of what is missing.
    pub cause: Name,
    /// Advice on how to supply what is missing.
    pub help: Name,
    /// Decisions are made on the kind, and never on the text.
    #[serde(default)]
    pub kind: UnknownKind,
}

/// The kinds of unknown. Their serialized names are part of traces and of JSON output.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum UnknownKind {
    /// A chart could not be pulled or found, or could not be rendered here.
    ChartUnavailable,
    /// A chart has Helm hooks, which are not simulated.
    ChartHooks,
    /// A chart asks the cluster with `lookup`.
    ChartLookup,
    /// A chart has no model, or the model lacks what is asked about.
    ChartUnmodelled,
    /// An object that is referred to is not in the input.
    InputMissing,
    /// The data of a Secret is masked or encrypted.
    SecretMasked,
    /// A Flux source or a URL is not mapped to a folder.
    SourceUnmapped,
    /// A changed file was not evaluated.
    FileNotRead,
    /// A field holds a variable that another tool fills in.
    Placeholder,
    /// The result depends on what runs in a real cluster, or on its nodes.
    ClusterState,
    /// The result depends on clusters that the input does not give.
    MadeUpCluster,
    /// An export does not show all that is deployed, or shows a failure that the twin cannot reproduce.
    ExportIncomplete,
    /// A stall or a pause hides what the change does.
    HeldUp,
    /// DryRun hides what the change removes.
    DryRun,
    /// The input is past a limit of the twin.
    Limit,
    /// The twin does not model this behaviour.
    #[default]
    Unsupported,
}

impl Unknown {
    pub fn new(kind: UnknownKind, cause: impl Into<Name>, help: impl Into<Name>) -> Self {
        Self {
            kind,
            cause: cause.into(),
            help: help.into(),
        }
    }

    /// The unknown for an object that a partial input lacks, and that may exist all the same.
    pub fn absent(key: impl fmt::Display) -> Self {
        Self::new(
            UnknownKind::InputMissing,
            format!("{key} is not in the input"),
            "add the file that defines it",
        )
    }
}
