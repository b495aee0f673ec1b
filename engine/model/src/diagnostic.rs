//! Errors and warnings about a user's input, each with its position and what to do about it.

use std::fmt;

use fleet_twin_yaml::{Origin, Source};

/// An error or warning about input. It displays as `file:line: cause`, without the help.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub struct Diagnostic {
    /// The file, when the problem is in one.
    pub file: Option<String>,
    /// The line, counted from 1.
    pub line: Option<u32>,
    /// A description of the problem.
    pub cause: String,
    /// Advice on how to fix the problem.
    pub help: Option<String>,
    /// The kind of problem, for code to decide on. It is never shown.
    pub kind: DiagnosticKind,
}

/// The kinds of problem that some code treats specially.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum DiagnosticKind {
    /// A field that Sveltos does not know.
    UnknownField,
    /// A kind that its API group lacks.
    UnknownKind,
    /// A field that an API server requires is absent.
    RequiredField,
    /// A `maxUpdate` in quotes, which Sveltos reads as a percentage.
    QuotedMaxUpdate,
    /// Something that is written for another version of Sveltos.
    OtherVersion,
    /// A second definition of an object.
    Duplicate,
    /// A front end's add-on that will not work as the CNI that it seems to be.
    UnusableCni,
    /// A kustomization that cannot be built. Any file of its folder may be at fault.
    KustomizeBuildFailed,
    /// A Flux Kustomization that may lead to the profiles that the input lacks.
    FluxNotFollowed,
    /// Anything else.
    Other,
}

impl Diagnostic {
    /// A problem that belongs to no file.
    pub fn new(cause: impl Into<String>) -> Self {
        Self {
            file: None,
            line: None,
            cause: cause.into(),
            help: None,
            kind: DiagnosticKind::Other,
        }
    }

    /// A problem with a file as a whole.
    pub fn in_file(file: &str, cause: impl Into<String>) -> Self {
        Self {
            file: Some(file.into()),
            ..Self::new(cause)
        }
    }

    /// A problem with the value at `origin`.
    pub fn at(origin: &Origin, cause: impl Into<String>) -> Self {
        Self {
            line: Some(origin.line()),
            ..Self::in_file(origin.file(), cause)
        }
    }

    /// A YAML syntax error in `source`.
    pub fn syntax(source: &Source, error: &fleet_twin_yaml::Error) -> Self {
        let help = if error.is_limit() {
            "split the file, or simplify it"
        } else {
            "check the indentation and the quotes on this line and the one before"
        };
        let problem = Self::in_file(source.name(), format!("invalid YAML: {}", error.cause));
        Self {
            line: Some(source.line_in_file(error.line)),
            ..problem
        }
        .help(help)
    }

    /// Adds advice on how to fix the problem.
    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// Sets the kind of problem.
    #[must_use]
    pub fn about(self, kind: DiagnosticKind) -> Self {
        Self { kind, ..self }
    }

    /// Suggests the candidate of which `given` is probably a misspelling, or else lists the candidates.
    #[must_use]
    pub fn suggest<'a>(self, given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        const MAX_LISTED: usize = 16;
        let candidates: Vec<&str> = candidates.into_iter().collect();
        if candidates.is_empty() {
            return self;
        }
        let more = if candidates.len() > MAX_LISTED {
            ", ..."
        } else {
            ""
        };
        let list = format!(
            "use one of: {}{more}",
            candidates[..candidates.len().min(MAX_LISTED)].join(", ")
        );
        self.suggest_or(given, candidates, list)
    }

    /// Suggests the candidate of which `given` is probably a misspelling, or else gives the help `otherwise`.
    #[must_use]
    pub fn suggest_or<'a>(
        self,
        given: &str,
        candidates: impl IntoIterator<Item = &'a str>,
        otherwise: impl Into<String>,
    ) -> Self {
        const MIN_SIMILARITY: f64 = 0.6;
        let rated = candidates
            .into_iter()
            .map(|candidate| (similarity(given, candidate), candidate));
        // The order is reversed for `min_by`, which takes the first of equals. `max_by` would take the last.
        match rated.min_by(|(a, _), (b, _)| b.total_cmp(a)) {
            Some((score, nearest)) if score >= MIN_SIMILARITY => {
                self.help(format!("did you mean `{nearest}`?"))
            }
            _ => self.help(otherwise),
        }
    }

    /// Rewords a cause that serde wrote, and derives the help from it.
    #[must_use]
    pub fn reword_serde_error(self) -> Self {
        let cause = self.cause.clone();
        let quoted: Vec<&str> = cause.split('`').skip(1).step_by(2).collect();
        for (serde_words, our_words) in [
            ("unknown field `", "unknown key"),
            ("unknown variant `", "unknown name"),
        ] {
            if let Some((path, _)) = cause.split_once(serde_words)
                && let [given, candidates @ ..] = &quoted[..]
            {
                let cause = format!("{path}{our_words} `{given}`");
                return Self { cause, ..self }.suggest(given, candidates.iter().copied());
            }
        }
        match quoted.first() {
            Some(field) if cause.contains("missing field") => self.help(format!("add `{field}`")),
            Some(_) if cause.contains("duplicate field") => self.help("remove one of the two"),
            Some(_) if cause.ends_with("expected a string") => self.help("put the value in quotes"),
            None if cause.ends_with("map, expected a string") => {
                self.help("write `|` after the key, to make it text")
            }
            _ if self.help.is_none() => self.help("give it the kind of value that is expected"),
            _ => self,
        }
    }
}

/// Rates how alike two words are, ignoring case. A candidate that contains `given` gets a bonus.
fn similarity(given: &str, candidate: &str) -> f64 {
    let given = given.to_lowercase();
    let candidate = candidate.to_lowercase();
    let is_contained = given.len() > 2 && candidate.contains(&given);
    let bonus = if is_contained { 0.5 } else { 0.0 };
    strsim::normalized_damerau_levenshtein(&given, &candidate) + bonus
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{file}:{line}: {}", self.cause),
            (Some(file), None) => write!(f, "{file}: {}", self.cause),
            (None, _) => f.write_str(&self.cause),
        }
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(
        "unknown field `fleat`, expected `fleet` or `steps`",
        "unknown key `fleat`",
        "did you mean `fleet`?"
    )]
    #[case(
        "a: unknown variant `zzz`, expected `x` or `y`",
        "a: unknown name `zzz`",
        "use one of: x, y"
    )]
    #[case("missing field `name`", "missing field `name`", "add `name`")]
    fn serde_errors_get_a_suggestion(#[case] raw: &str, #[case] cause: &str, #[case] help: &str) {
        let problem = Diagnostic::new(raw).reword_serde_error();
        assert_eq!(
            (problem.cause.as_str(), problem.help.as_deref()),
            (cause, Some(help))
        );
    }
}
