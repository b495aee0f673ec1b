//! The list of rules. Their names are a released interface.

use std::fmt;
use std::str::FromStr;

use fleet_twin_model::Diagnostic;

/// How bad a finding is. The words are SARIF's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// The manifest cannot do what it says.
    Error,
    /// The manifest works, but may do harm that its author does not expect.
    Warning,
    /// The finding is worth knowing, but may have no remedy in the files.
    Note,
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Error => "error",
            Self::Warning => "warning",
            Self::Note => "note",
        })
    }
}

macro_rules! rules {
    ($($rule:ident $name:literal $level:ident $summary:literal,)*) => {
        /// One kind of mistake.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Rule {
            $(#[doc = $summary] $rule,)*
        }

        impl Rule {
            /// Every rule, in the order of the manual.
            pub const ALL: &[Self] = &[$(Self::$rule,)*];

            fn row(self) -> (&'static str, Level, &'static str) {
                match self {
                    $(Self::$rule => ($name, Level::$level, $summary),)*
                }
            }
        }
    };
}

rules! {
    InvalidObject "invalid-object" Error "The API server refuses the object",
    UnknownField "unknown-field" Warning "Sveltos ignores the field",
    OutdatedApi "outdated-api" Warning "The Sveltos version in use does not serve the kind, version or field",
    DuplicateObject "duplicate-object" Warning "An object is defined twice",
    DuplicateKey "duplicate-key" Warning "Helm values or a manifest repeat a key",
    NameTooLong "name-too-long" Error "The name of a profile, cluster or release is too long",
    UnknownDependency "unknown-dependency" Error "dependsOn names no profile",
    UnknownPredecessor "unknown-predecessor" Error "transitionFrom names no profile",
    DependencyCycle "dependency-cycle" Error "Profiles depend on each other",
    TransitionDeadlock "transition-deadlock" Error "A profile depends on the profile that it replaces",
    EmptySelector "empty-selector" Warning "A profile can match no cluster",
    CniUninstall "cni-uninstall" Warning "A label slip would uninstall the CNI",
    TierConflict "tier-conflict" Error "A release or an object is wanted twice at one tier",
    OverrideBlocks "override-blocks" Warning "A tier override stops more than it overrides",
    MaxUpdateUngated "max-update-ungated" Warning "maxUpdate has no health gate",
    MaxUpdateQuoted "max-update-quoted" Warning "A quoted maxUpdate is a percentage",
    MaxUpdateReference "max-update-reference" Warning "Edits of a referenced object bypass maxUpdate",
    MaxUpdateRelabel "max-update-relabel" Note "Relabelling clusters bypasses maxUpdate",
    MaxUpdateDeadlock "max-update-deadlock" Warning "maxUpdate keeps a prerequisite from its clusters",
    ChartVersionNumber "chart-version-number" Error "chartVersion is a number",
    ChartVersionRange "chart-version-range" Warning "chartVersion is a wildcard or a range",
    TemplateError "template-error" Error "A template does not parse, or fails for some cluster",
    MissingTemplateAnnotation "missing-template-annotation" Warning "A template is deployed unrendered",
    InvalidContent "invalid-content" Error "Values, manifests or a patch cannot be used",
    SecretType "secret-type" Error "A referenced Secret has a type that Sveltos does not see",
    UnorderedFeatures "unordered-features" Note "Custom resources race the chart that defines them",
    UnknownCheckKind "unknown-check-kind" Error "A health check names a kind that does not exist",
    UnusedCheck "unused-check" Warning "A check never runs",
    InvalidCel "invalid-cel" Error "A CEL rule of a check does not compile",
}

impl Rule {
    /// The rule's name in reports and suppressions.
    pub fn name(self) -> &'static str {
        self.row().0
    }

    /// The level of the rule's findings.
    pub fn level(self) -> Level {
        self.row().1
    }

    /// A short description of what the rule finds.
    pub fn summary(self) -> &'static str {
        self.row().2
    }
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        Self::ALL
            .iter()
            .copied()
            .find(|rule| rule.name() == name)
            .ok_or_else(|| {
                let problem =
                    Diagnostic::new("").suggest(name, Self::ALL.iter().map(|rule| rule.name()));
                format!(
                    "there is no such rule; {}",
                    problem.help.unwrap_or_default()
                )
            })
    }
}
