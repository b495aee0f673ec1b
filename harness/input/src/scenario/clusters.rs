//! The selection of clusters that a step, a check or an invariant applies to.

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroUsize;

use fleet_twin_model::Name;
use fleet_twin_model::api::Selector;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer};

use super::shorthand::Short;

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Short<Picked>")]
pub enum Clusters {
    #[default]
    All,
    /// Clusters by `name` or `namespace/name`.
    Named(Vec<Name>),
    Picked(Picked),
}

/// The clusters that have some labels, or the first few of them in natural order.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Picked {
    /// As for kubectl: `env=prod,zone in (a,b)`.
    #[serde(default, deserialize_with = "selector")]
    #[schemars(with = "String", skip_serializing)]
    pub selector: Option<Selector>,
    pub first: Option<NonZeroUsize>,
}

fn selector<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Selector>, D::Error> {
    fleet_twin_model::deserialize_parsed(deserializer, "a selector such as env=prod").map(Some)
}

impl From<Short<Picked>> for Clusters {
    fn from(written: Short<Picked>) -> Self {
        match written {
            Short::Text(name) => Self::Named(vec![name.into()]),
            Short::List(names) => Self::Named(names),
            Short::Full(picked) => Self::Picked(picked),
        }
    }
}

impl JsonSchema for Clusters {
    fn schema_name() -> Cow<'static, str> {
        "Clusters".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Short::<Picked>::json_schema(generator)
    }
}

impl fmt::Display for Clusters {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => f.write_str("all clusters"),
            Self::Named(names) => f.write_str(&fleet_twin_model::wording::some_of(names)),
            Self::Picked(picked) => match (picked.first, &picked.selector) {
                (None, None) => f.write_str("all clusters"),
                (None, Some(selector)) => write!(f, "clusters with {selector}"),
                (Some(first), None) => write!(f, "the first {first}"),
                (Some(first), Some(selector)) => write!(f, "the first {first} with {selector}"),
            },
        }
    }
}
