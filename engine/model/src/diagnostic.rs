//! What is wrong with a user's input, where, and what to do about it.

use std::fmt;

use fleet_twin_yaml::{Origin, Source};

/// An error or warning about input. Displays as `file:line: cause`, without the help.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub struct Diagnostic {
    /// The file, when the problem is in one.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: Option<u32>,
    /// What is wrong.
    pub cause: String,
    /// What to do.
    pub help: Option<String>,
    /// What kind of problem it is. It is never shown.
    pub concern: DiagnosticKind,
}

/// The kinds of problem that some reader tells apart.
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
    UnfitCni,
    /// A kustomization that cannot be built. Any file of its folder may be at fault.
    Unbuildable,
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
            concern: DiagnosticKind::Other,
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

    /// Text in `source` that is not YAML.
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

    /// Adds what to do.
    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self {
            help: Some(help.into()),
            ..self
        }
    }

    /// Says what kind of problem it is.
    #[must_use]
    pub fn about(self, concern: DiagnosticKind) -> Self {
        Self { concern, ..self }
    }

    /// Suggests the candidate that `given` is probably a slip for, or else lists a few.
    #[must_use]
    pub fn suggest<'a>(self, given: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        const LISTED: usize = 16;
        let candidates: Vec<&str> = candidates.into_iter().collect();
        if candidates.is_empty() {
            return self;
        }
        let more = if candidates.len() > LISTED {
            ", ..."
        } else {
            ""
        };
        let list = format!(
            "use one of: {}{more}",
            candidates[..candidates.len().min(LISTED)].join(", ")
        );
        self.suggest_or(given, candidates, list)
    }

    /// Suggests the candidate that `given` is probably a slip for, or else gives the help `otherwise`.
    #[must_use]
    pub fn suggest_or<'a>(
        self,
        given: &str,
        candidates: impl IntoIterator<Item = &'a str>,
        otherwise: impl Into<String>,
    ) -> Self {
        let likeness = |candidate: &str| {
            let (given, candidate) = (given.to_lowercase(), candidate.to_lowercase());
            let contained = given.len() > 2 && candidate.contains(&given);
            strsim::normalized_damerau_levenshtein(&given, &candidate)
                + if contained { 0.5 } else { 0.0 }
        };
        let rated = candidates
            .into_iter()
            .map(|candidate| (likeness(candidate), candidate));
        // Of equally near ones the first wins.
        match rated.min_by(|a, b| b.0.total_cmp(&a.0)) {
            Some((likeness, nearest)) if likeness >= 0.6 => {
                self.help(format!("did you mean `{nearest}`?"))
            }
            _ => self.help(otherwise),
        }
    }

    /// Rewords a cause that serde wrote, and derives the help from it.
    #[must_use]
    pub fn reworded(self) -> Self {
        let cause = self.cause.clone();
        let quoted: Vec<&str> = cause.split('`').skip(1).step_by(2).collect();
        for (serde_words, our_words) in [
            ("unknown field `", "unknown key"),
            ("unknown variant `", "unknown name"),
        ] {
            if let (Some((path, _)), [given, candidates @ ..]) =
                (cause.split_once(serde_words), &quoted[..])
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
        let problem = Diagnostic::new(raw).reworded();
        assert_eq!(
            (problem.cause.as_str(), problem.help.as_deref()),
            (cause, Some(help))
        );
    }
}
