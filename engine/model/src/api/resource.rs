//! Parsing an object of the management cluster into the type that its controller works with.

use std::sync::Arc;

use super::{
    Automation, Cluster, ClusterType, LogLevels, ManagementClassifier, Manifest, Profile,
    Promotion, RoleRequest, Set, kinds,
};
use crate::{Diagnostic, DiagnosticKind, SveltosVersion};

/// Kinds that Sveltos once had, and what took their place.
const RETIRED: &[(&str, &str)] = &[
    ("EventBasedAddOn", "it is now called EventTrigger"),
    ("AddonCompliance", "it has no successor"),
    ("AddonConstraint", "it has no successor"),
    ("ClusterFeature", "it is now called ClusterProfile"),
    ("Snapshot", "it has no successor"),
];

#[derive(Debug, Clone)]
pub enum Resource {
    Cluster(Arc<Cluster>),
    Profile(Arc<Profile>),
    Set(Arc<Set>),
    Automation(Automation),
    RoleRequest(Arc<RoleRequest>),
    Promotion(Arc<Promotion>),
    Debugging(LogLevels),
    ManagementClassifier(Arc<ManagementClassifier>),
    /// Any other object. Profiles may refer to it.
    Content,
}

impl Resource {
    pub fn parse(
        manifest: &Arc<Manifest>,
        version: SveltosVersion,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Self, Diagnostic> {
        let key = manifest.key();
        if key.group.ends_with("projectsveltos.io") {
            warnings.extend(kind_or_version_warning(manifest));
        }
        if let Some(cluster_type) = ClusterType::of(key) {
            let cluster = Cluster::parse(manifest, cluster_type, warnings)?;
            return Ok(Self::Cluster(Arc::new(cluster)));
        }
        Ok(match (&*key.group, &*key.kind) {
            (kinds::CONFIG_GROUP, "ClusterProfile" | "Profile") => {
                Self::Profile(Arc::new(Profile::parse(manifest, version, warnings)?))
            }
            (kinds::LIB_GROUP, "ClusterSet" | "Set") => {
                Self::Set(Arc::new(Set::parse(manifest, warnings)?))
            }
            (kinds::LIB_GROUP, "RoleRequest") => {
                Self::RoleRequest(Arc::new(RoleRequest::parse(manifest, warnings)?))
            }
            (kinds::CONFIG_GROUP, "ClusterPromotion") => {
                Self::Promotion(Arc::new(Promotion::parse(manifest, version, warnings)?))
            }
            (kinds::LIB_GROUP, "DebuggingConfiguration") => {
                Self::Debugging(LogLevels::parse(manifest, warnings)?)
            }
            (kinds::LIB_GROUP, "ManagementClusterClassifier") => Self::ManagementClassifier(
                Arc::new(ManagementClassifier::parse(manifest, warnings)?),
            ),
            (group, "ClusterProfile" | "SveltosCluster")
                if group.is_empty() || group.contains("sveltos") =>
            {
                let right_group = if key.kind == "ClusterProfile" {
                    kinds::CONFIG_GROUP
                } else {
                    kinds::LIB_GROUP
                };
                let cause = format!("there is no {} in {}", key.kind, manifest.api_version());
                return Err(Diagnostic::at(&manifest.origin().key("apiVersion"), cause)
                    .help(format!("use {right_group}/v1beta1")));
            }
            (kinds::LIB_GROUP, _) => Automation::parse(manifest, version, warnings)?
                .map_or(Self::Content, Self::Automation),
            _ => Self::Content,
        })
    }
}

/// Warns of a retired kind, an unknown kind, or an API version that Sveltos no longer serves.
fn kind_or_version_warning(manifest: &Manifest) -> Option<Diagnostic> {
    let key = manifest.key();
    let origin = manifest.origin();
    if let Some((kind, advice)) = RETIRED.iter().find(|(kind, _)| key.kind == *kind) {
        return Some(
            Diagnostic::at(
                &origin.key("kind"),
                format!("Sveltos has retired {kind}; it is ignored"),
            )
            .about(DiagnosticKind::OtherVersion)
            .help(*advice),
        );
    }
    if !kinds::is_sveltos_kind(&key.group, &key.kind)? {
        let problem = Diagnostic::at(
            &origin.key("kind"),
            format!("{} has no kind {}; it is ignored", key.group, key.kind),
        )
        .about(DiagnosticKind::UnknownKind);
        return Some(problem.suggest(&key.kind, kinds::sveltos_kinds(&key.group)));
    }
    if manifest.api_version().ends_with("/v1beta1") {
        return None;
    }
    let cause = format!("today's Sveltos does not serve {}", manifest.api_version());
    Some(
        Diagnostic::at(&origin.key("apiVersion"), cause)
            .about(DiagnosticKind::OtherVersion)
            .help(format!("use {}/v1beta1", key.group)),
    )
}
