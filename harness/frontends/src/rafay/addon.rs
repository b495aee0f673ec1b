//! One version of an add-on, with the content of the files that it names.

use fleet_twin_files::Files;
use fleet_twin_model::api::Hidden;
use fleet_twin_model::{Diagnostic, DiagnosticKind, Name};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::artifact::Artifact;
use super::field::Field;
use super::{Version, VersionState};

const TYPE_LABEL: &str = "rafay.type";
const NAME_LABEL: &str = "rafay.cni.name";

/// The values without which Calico does not work on EKS.
const CALICO_ON_EKS: [(&str, &str); 3] = [
    ("installation.kubernetesProvider", "EKS"),
    ("installation.cni.type", "Calico"),
    ("installation.calicoNetwork.bgp", "Disabled"),
];

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Addon {
    #[serde(flatten)]
    pub id: Version,
    pub version_state: VersionState,
    pub namespace: Name,
    /// The CNI that the add-on installs. It is set only if both labels say that the add-on is one.
    pub cni: Option<Cni>,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Cni {
    Calico,
    Cilium,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Content {
    Chart(Chart),
    Objects(Vec<Value>),
    /// The content is not available, for this reason.
    Unknown(Name),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Chart {
    /// The name of a Repository or a catalog, or a URL; empty for an uploaded chart.
    pub repository: Name,
    pub name: Name,
    /// The chart version, or an empty string for the newest.
    pub version: Name,
    pub values: Value,
    /// The Helm options, as a profile spells them.
    pub options: Value,
}

impl Cni {
    pub fn named(name: &str) -> Option<Self> {
        [Self::Calico, Self::Cilium]
            .into_iter()
            .find(|cni| cni.name() == name)
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Calico => "calico",
            Self::Cilium => "cilium",
        }
    }
}

impl Addon {
    /// The add-on that a cluster's `cniprovider` installs: the CNI's upstream chart, in its usual namespace.
    pub fn of_provider(cni: Cni, version: Option<&str>) -> Self {
        let (release, namespace, repository, chart, newest) = match cni {
            Cni::Calico => (
                "calico",
                "tigera-operator",
                "https://docs.tigera.io/calico/charts",
                "tigera-operator",
                "v3.32.1",
            ),
            Cni::Cilium => (
                "cilium",
                "kube-system",
                "https://helm.cilium.io",
                "cilium",
                "1.19.6",
            ),
        };
        let mut values = json!({});
        if cni == Cni::Calico {
            for (path, value) in CALICO_ON_EKS {
                let nested = path
                    .rsplit('.')
                    .fold(json!(value), |inner, key| json!({key: inner}));
                json_patch::merge(&mut values, &nested);
            }
        }
        let version = version.unwrap_or(newest);
        Self {
            id: Version {
                name: release.into(),
                version: format!("cniprovider-{version}").into(),
            },
            version_state: VersionState::Active,
            namespace: namespace.into(),
            cni: Some(cni),
            content: Content::Chart(Chart {
                repository: repository.into(),
                name: chart.into(),
                version: version.into(),
                values,
                options: json!({}),
            }),
        }
    }

    pub fn read(
        document: &Field<'_>,
        files: &dyn Files,
        warnings: &mut Vec<Diagnostic>,
    ) -> Result<Option<Self>, Diagnostic> {
        let Some(id) = Version::defined_by(document, "addon")? else {
            return Ok(None);
        };
        let spec = document.key("spec");
        let namespace = spec.key("namespace").required()?;
        let content = Artifact::of(&spec, files).content(&namespace)?;
        let mut addon = Self {
            id,
            version_state: VersionState::read(&spec)?,
            namespace,
            cni: None,
            content,
        };
        let labels = document.key("metadata").key("labels");
        let is_marked = labels.key(TYPE_LABEL).text()?.as_deref() == Some("cni");
        let cni_name = labels.key(NAME_LABEL).text()?;
        if is_marked {
            addon.cni = cni_name.as_deref().and_then(Cni::named);
        }
        if addon.cni.is_none() && (is_marked || cni_name.is_some() || addon.has_cni_chart()) {
            let cause = format!(
                "add-on {} is not labelled as a CNI, so it will run beside the AWS VPC CNI",
                addon.id
            );
            let help =
                format!("label it `{TYPE_LABEL}: cni`, and `{NAME_LABEL}: calico` or `cilium`");
            warnings.push(
                Diagnostic::at(&labels.origin, cause)
                    .about(DiagnosticKind::UnusableCni)
                    .help(help),
            );
        }
        if let Some(cause) = addon.eks_problem() {
            warnings.push(
                Diagnostic::at(&spec.origin, cause)
                    .about(DiagnosticKind::UnusableCni)
                    .help("add them to its values file"),
            );
        }
        Ok(Some(addon))
    }

    fn has_cni_chart(&self) -> bool {
        matches!(&self.content, Content::Chart(chart) if matches!(&*chart.name, "cilium" | "tigera-operator"))
    }

    /// The reason why the add-on cannot be deployed on EKS, if it is Calico and lacks a mandatory value.
    pub fn eks_problem(&self) -> Option<String> {
        let (Some(Cni::Calico), Content::Chart(chart)) = (self.cni, &self.content) else {
            return None;
        };
        let mut missing = Vec::new();
        for (path, wanted) in CALICO_ON_EKS {
            let value = path
                .split('.')
                .fold(&chart.values, |value, key| &value[key]);
            if value != wanted {
                missing.push(format!("{path}: {wanted}"));
            }
        }
        if missing.is_empty() {
            return None;
        }
        Some(format!(
            "add-on {} lacks values that Calico needs on EKS: {}",
            self.id,
            missing.join(", ")
        ))
    }

    /// The data of the Secrets among its objects.
    pub fn hidden(&self) -> Hidden {
        let Content::Objects(objects) = &self.content else {
            return Hidden::default();
        };
        let secrets = objects.iter().filter(|object| object["kind"] == "Secret");
        Hidden::scalars(&secrets.map(|secret| secret["data"].clone()).collect(), "")
    }
}
