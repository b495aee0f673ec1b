//! One version of a blueprint: the add-ons that it lists, on top of those of its base.

use fleet_twin_model::{Diagnostic, Name};
use serde::{Deserialize, Serialize};

use super::field::Field;
use super::{Version, VersionState};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Blueprint {
    #[serde(flatten)]
    pub id: Version,
    pub version_state: VersionState,
    pub base: Option<Version>,
    pub custom_addons: Vec<Member>,
}

/// An add-on as a blueprint lists it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Member {
    #[serde(flatten)]
    pub addon: Version,
    #[serde(default)]
    pub depends_on: Vec<Name>,
}

impl Blueprint {
    pub fn read(document: &Field<'_>) -> Result<Option<Self>, Diagnostic> {
        let Some(id) = Version::defined_by(document, "blueprint")? else {
            return Ok(None);
        };
        let spec = document.key("spec");
        let base = Version::referred_to(
            &spec
                .key("base")
                .key("name")
                .or(spec.key("baseSystemBlueprint")),
            &spec
                .key("base")
                .key("version")
                .or(spec.key("baseSystemBlueprintVersion")),
        )?;
        let mut custom_addons: Vec<Member> = Vec::new();
        for entry in spec.key("customAddons").or(spec.key("addons")).list()? {
            let addon = Version {
                name: entry.key("name").required()?,
                version: entry.key("version").required()?,
            };
            if custom_addons
                .iter()
                .any(|member| member.addon.name == addon.name)
            {
                return Err(entry
                    .problem(&format!("lists {} a second time", addon.name))
                    .help("keep one version"));
            }
            let depends_on = entry.key("dependsOn").or(entry.key("dependson")).list()?;
            let depends_on = depends_on
                .iter()
                .map(Field::required)
                .collect::<Result<_, _>>()?;
            custom_addons.push(Member { addon, depends_on });
        }
        Ok(Some(Self {
            id,
            version_state: VersionState::read(&spec)?,
            base,
            custom_addons,
        }))
    }

    /// Whether Rafay itself provides the blueprint of this name.
    pub fn is_built_in(name: &str) -> bool {
        matches!(
            name,
            "minimal"
                | "default"
                | "default-aks"
                | "default-gke"
                | "default-openshift"
                | "default-upstream"
        )
    }
}
