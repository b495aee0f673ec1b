//! How much of a text came from a Secret, and so what to hide in the documents that are read from it.

use fleet_twin_model::Name;
use fleet_twin_model::api::{Hidden, Manifest, PublicWords, scramble};
use fleet_twin_yaml::{Document, Source};
use serde_json::Value;

#[derive(Clone, Hash)]
pub(super) enum TextSecrecy {
    /// No Secret has a part in the text.
    Public,
    /// The whole text is the data of a Secret.
    Secret,
    /// A template or script has put Secret data into the text.
    Mixed {
        /// The template or script, which is public.
        template: Name,
        /// Its output for a decoy of the data, or none if it fails on that.
        decoy: Option<Name>,
    },
}

impl TextSecrecy {
    pub fn secret_if(is_secret: bool) -> Self {
        if is_secret {
            Self::Secret
        } else {
            Self::Public
        }
    }

    pub fn is_public(&self) -> bool {
        matches!(self, Self::Public)
    }

    /// The text that stands for `text` in a second rendering, if that is known.
    pub fn decoy_of(&self, text: &str) -> Option<Name> {
        match self {
            Self::Public => Some(text.into()),
            Self::Secret => Some(scramble(text).into()),
            Self::Mixed { decoy, .. } => decoy.clone(),
        }
    }

    /// The secrecy of the string in the field `key` of the text's first document.
    pub fn of_field(&self, key: &str) -> Self {
        let Self::Mixed { template, decoy } = self else {
            return self.clone();
        };
        let document = decoy
            .as_ref()
            .and_then(|decoy| fleet_twin_yaml::parse(decoy).ok())
            .unwrap_or_default();
        Self::Mixed {
            template: template.clone(),
            decoy: document[key].as_str().map(Name::from),
        }
    }

    /// The data to hide in each of the text's documents. The items of a List count as documents.
    pub fn hidden_in(&self, documents: &[Document]) -> Vec<Hidden> {
        let (template, decoy) = match self {
            Self::Public => return vec![Hidden::default(); documents.len()],
            Self::Secret => ("", ""),
            Self::Mixed { template, decoy } => (&**template, decoy.as_deref().unwrap_or_default()),
        };
        // A decoy that is not YAML has no documents, and then all but the template's own words is hidden.
        let decoys = fleet_twin_yaml::read(&Source::file("a decoy", decoy)).unwrap_or_default();
        let decoys: Vec<Document> = decoys.into_iter().flat_map(Manifest::split).collect();
        let decoys: Vec<&Value> = decoys.iter().map(|document| &document.value).collect();
        let documents: Vec<&Value> = documents.iter().map(|document| &document.value).collect();
        let public = PublicWords::of(template);
        (0..documents.len())
            .map(|index| Hidden::of_document(&documents, index, &decoys, &public))
            .collect()
    }
}
