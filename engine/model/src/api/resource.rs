//! What an object of the management cluster is to the controllers.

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
    /// Something that profiles may refer to.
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
            warnings.extend(outdated(manifest));
        }
        Ok(match (&*key.group, &*key.kind, ClusterType::of(key)) {
            (_, _, Some(cluster_type)) => {
                Self::Cluster(Arc::new(Cluster::parse(manifest, cluster_type, warnings)?))
            }
            (kinds::CONFIG_GROUP, "ClusterProfile" | "Profile", _) => {
                Self::Profile(Arc::new(Profile::parse(manifest, version, warnings)?))
            }
            (kinds::LIB_GROUP, "ClusterSet" | "Set", _) => {
                Self::Set(Arc::new(Set::parse(manifest, warnings)?))
            }
            (kinds::LIB_GROUP, "RoleRequest", _) => {
                Self::RoleRequest(Arc::new(RoleRequest::parse(manifest, warnings)?))
            }
            (kinds::CONFIG_GROUP, "ClusterPromotion", _) => {
                Self::Promotion(Arc::new(Promotion::parse(manifest, version, warnings)?))
            }
            (kinds::LIB_GROUP, "DebuggingConfiguration", _) => {
                Self::Debugging(LogLevels::parse(manifest, warnings)?)
            }
            (kinds::LIB_GROUP, "ManagementClusterClassifier", _) => Self::ManagementClassifier(
                Arc::new(ManagementClassifier::parse(manifest, warnings)?),
            ),
            (group, "ClusterProfile" | "SveltosCluster", _)
                if group.is_empty() || group.contains("sveltos") =>
            {
                let right = if key.kind == "ClusterProfile" {
                    kinds::CONFIG_GROUP
                } else {
                    kinds::LIB_GROUP
                };
                let cause = format!("there is no {} in {}", key.kind, manifest.api_version());
                return Err(Diagnostic::at(&manifest.origin().key("apiVersion"), cause)
                    .help(format!("use {right}/v1beta1")));
            }
            (kinds::LIB_GROUP, ..) => Automation::parse(manifest, version, warnings)?
                .map_or(Self::Content, Self::Automation),
            _ => Self::Content,
        })
    }
}

fn outdated(manifest: &Manifest) -> Option<Diagnostic> {
    let (key, origin) = (manifest.key(), manifest.origin());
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
    if !kinds::is_of_sveltos(&key.group, &key.kind)? {
        let problem = Diagnostic::at(
            &origin.key("kind"),
            format!("{} has no kind {}; it is ignored", key.group, key.kind),
        )
        .about(DiagnosticKind::UnknownKind);
        return Some(problem.suggest(&key.kind, kinds::sveltos_kinds(&key.group)));
    }
    (!manifest.api_version().ends_with("/v1beta1")).then(|| {
        let cause = format!("today's Sveltos does not serve {}", manifest.api_version());
        Diagnostic::at(&origin.key("apiVersion"), cause)
            .about(DiagnosticKind::OtherVersion)
            .help(format!("use {}/v1beta1", key.group))
    })
}
