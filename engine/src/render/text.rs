//! Texts that know their place in a file, and what of them is secret.

use fleet_twin_model::event::UnknownKind;
use fleet_twin_model::job::SourceText;
use fleet_twin_model::{Digest, Name};
use fleet_twin_yaml::Source;

use super::text_secrecy::TextSecrecy;
use crate::failure::Failure;

/// A text before or after templating, with how much of it came from a Secret.
#[derive(Clone)]
pub(super) struct Text {
    pub text: SourceText,
    pub secrecy: TextSecrecy,
}

impl Text {
    /// The text's YAML documents, or its syntax error. A text past a limit of the twin is unknown, as
    /// Sveltos may read it.
    pub fn yaml(
        &self,
    ) -> Result<Result<Vec<fleet_twin_yaml::Document>, fleet_twin_yaml::Error>, Failure> {
        match fleet_twin_yaml::read(&self.text.source) {
            Err(error) if error.is_limit() => {
                let cause = format!("{}: {}", self.position(error.line), error.cause);
                Err(Failure::unknown(
                    UnknownKind::Limit,
                    cause,
                    "split the content, or simplify it",
                ))
            }
            read => Ok(read),
        }
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&(self.text.digest, &self.secrecy))
    }

    pub fn as_str(&self) -> &str {
        self.text.source.text()
    }

    /// The position of a line of the text, as `file:line`.
    pub fn position(&self, line: u32) -> String {
        format!(
            "{}:{}",
            self.text.source.name(),
            self.text.source.line_in_file(line)
        )
    }

    /// The output of this template or script.
    pub fn derived(&self, output: &str, secrecy: TextSecrecy) -> Self {
        let source = Source::derived(&self.text.source, output);
        Self {
            text: SourceText {
                source,
                digest: Digest::of(output),
            },
            secrecy,
        }
    }

    /// The secrecy of what this template or script makes. `run_on_decoy` runs a text of this kind
    /// on a decoy of the data.
    pub fn secrecy_of_output(
        &self,
        reads_secret: bool,
        run_on_decoy: impl FnOnce(&str) -> Option<String>,
    ) -> TextSecrecy {
        let template = match &self.secrecy {
            TextSecrecy::Secret => return TextSecrecy::Secret,
            TextSecrecy::Public if !reads_secret => return TextSecrecy::Public,
            TextSecrecy::Public => self.as_str().into(),
            TextSecrecy::Mixed { template, .. } => template.clone(),
        };
        let decoy = self
            .secrecy
            .decoy_of(self.as_str())
            .and_then(|decoy| run_on_decoy(&decoy));
        TextSecrecy::Mixed {
            template,
            decoy: decoy.map(Name::from),
        }
    }
}
