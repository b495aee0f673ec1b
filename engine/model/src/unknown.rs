//! What the twin cannot evaluate.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::Name;

/// Something that the twin cannot evaluate.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Unknown {
    /// What is missing.
    pub cause: Name,
    /// How to supply it.
    pub help: Name,
    /// Decisions are made on this, and never on the words.
    #[serde(default)]
    pub kind: UnknownKind,
}

/// The sorts of unknown. Their serialized names are part of traces and of JSON output.
#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
#[serde(rename_all = "kebab-case")]
pub enum UnknownKind {
    /// A chart could not be had, or could not be rendered here.
    ChartUnavailable,
    /// A chart has Helm hooks, which are not played.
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
    /// The twin does not model this.
    #[default]
    Unsupported,
}

impl Unknown {
    /// An unknown with this cause, and this way to make it known.
    pub fn new(kind: UnknownKind, cause: impl Into<Name>, help: impl Into<Name>) -> Self {
        Self {
            kind,
            cause: cause.into(),
            help: help.into(),
        }
    }

    /// A partial input lacks this object, which may exist all the same.
    pub fn absent(key: impl fmt::Display) -> Self {
        Self::new(
            UnknownKind::InputMissing,
            format!("{key} is not in the input"),
            "add the file that defines it",
        )
    }
}
