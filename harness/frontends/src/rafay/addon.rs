//! One version of an add-on, with the content of the files that it names.

use std::path::Path;
use std::sync::Arc;

use fleet_twin_files::Files;
use fleet_twin_model::api::{HelmOptions, Hidden, Manifest, Values};
use fleet_twin_model::{Diagnostic, DiagnosticKind, Name, semver};
use fleet_twin_yaml::Document;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::field::Field;
use super::{State, Version};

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
pub struct Addon {
    #[serde(flatten)]
    pub id: Version,
    pub version_state: State,
    pub namespace: Name,
    /// Set when both labels say that it is a CNI.
    pub cni: Option<Cni>,
    #[serde(flatten)]
    pub content: Content,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Cni {
    Calico,
    Cilium,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Content {
    Chart(Chart),
    Objects(Vec<Value>),
    /// Why it is not at hand.
    Unknown(Name),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Chart {
    /// The name of a Repository or a catalog, or a URL; empty for an uploaded chart.
    pub repository: Name,
    pub name: Name,
    /// Empty for the newest.
    pub version: Name,
    pub values: Value,
    /// As a profile spells them.
    pub options: Value,
}

impl Cni {
    pub(super) fn named(name: &str) -> Option<Self> {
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
    /// What a cluster's `cniprovider` installs: the project's own chart, in its usual namespace.
    pub(super) fn of_provider(cni: Cni, version: Option<&str>) -> Self {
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
        for (path, value) in CALICO_ON_EKS.iter().filter(|_| cni == Cni::Calico) {
            json_patch::merge(
                &mut values,
                &path
                    .rsplit('.')
                    .fold(json!(value), |inner, key| json!({key: inner})),
            );
        }
        let version = version.unwrap_or(newest);
        let (repository, name) = (repository.into(), chart.into());
        Self {
            id: Version {
                name: release.into(),
                version: format!("cniprovider-{version}").into(),
            },
            version_state: State::Active,
            namespace: namespace.into(),
            cni: Some(cni),
            content: Content::Chart(Chart {
                repository,
                name,
                version: version.into(),
                values,
                options: json!({}),
            }),
        }
    }

    pub(super) fn read(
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
            version_state: State::read(&spec)?,
            namespace,
            cni: None,
            content,
        };
        let labels = document.key("metadata").key("labels");
        let (marked, named) = (
            labels.key(TYPE_LABEL).text()?,
            labels.key(NAME_LABEL).text()?,
        );
        let is_marked = marked.as_deref() == Some("cni");
        addon.cni = named.as_deref().and_then(Cni::named).filter(|_| is_marked);
        if addon.cni.is_none() && (is_marked || named.is_some() || addon.has_cni_chart()) {
            let cause = format!(
                "add-on {} is not labelled as a CNI, so it will run beside the AWS VPC CNI",
                addon.id
            );
            let help =
                format!("label it `{TYPE_LABEL}: cni`, and `{NAME_LABEL}: calico` or `cilium`");
            warnings.push(
                Diagnostic::at(&labels.origin, cause)
                    .about(DiagnosticKind::UnfitCni)
                    .help(help),
            );
        }
        if let Some(cause) = addon.unfit_for_eks() {
            warnings.push(
                Diagnostic::at(&spec.origin, cause)
                    .about(DiagnosticKind::UnfitCni)
                    .help("add them to its values file"),
            );
        }
        Ok(Some(addon))
    }

    fn has_cni_chart(&self) -> bool {
        matches!(&self.content, Content::Chart(chart) if matches!(&*chart.name, "cilium" | "tigera-operator"))
    }

    /// Why it cannot be deployed on EKS, if it is Calico and lacks a mandatory value.
    pub fn unfit_for_eks(&self) -> Option<String> {
        let (Some(Cni::Calico), Content::Chart(chart)) = (self.cni, &self.content) else {
            return None;
        };
        let lacking = CALICO_ON_EKS.iter().filter(|(path, wanted)| {
            path.split('.')
                .fold(&chart.values, |value, key| &value[key])
                != wanted
        });
        let lacking: Vec<String> = lacking
            .map(|(path, wanted)| format!("{path}: {wanted}"))
            .collect();
        (!lacking.is_empty()).then(|| {
            format!(
                "add-on {} lacks values that Calico needs on EKS: {}",
                self.id,
                lacking.join(", ")
            )
        })
    }

    /// The data of the Secrets among its objects.
    pub(super) fn hidden(&self) -> Hidden {
        let Content::Objects(objects) = &self.content else {
            return Hidden::default();
        };
        let secrets = objects.iter().filter(|object| object["kind"] == "Secret");
        Hidden::scalars(&secrets.map(|secret| secret["data"].clone()).collect(), "")
    }
}

/// The fields that say what an add-on deploys, in today's spelling or in that of an AddonVersion.
struct Artifact<'a> {
    files: &'a dyn Files,
    outer: Field<'a>,
    inner: Field<'a>,
    template: Field<'a>,
}

impl<'a> Artifact<'a> {
    fn of(spec: &Field<'a>, files: &'a dyn Files) -> Self {
        let outer = spec.key("artifact");
        Self {
            files,
            inner: outer.key("artifact"),
            template: spec.key("template"),
            outer,
        }
    }

    fn content(&self, namespace: &str) -> Result<Content, Diagnostic> {
        let kind = self
            .outer
            .key("type")
            .or(self.template.key("type"))
            .required()?;
        let elsewhere = |what: &str| {
            Content::Unknown(format!("its {what} are in a repository or at a URL").into())
        };
        let has = |field: Field<'_>| !field.value.is_null();
        Ok(match &*kind.to_lowercase() {
            "helm" | "helm3" | "helm4" => match self.documents("valuesPaths", "valuesFile")? {
                Some(values)
                    if !has(self
                        .inner
                        .key("valuesRef")
                        .or(self.template.key("value_repository_ref"))) =>
                {
                    Content::Chart(self.chart(values)?)
                }
                _ => elsewhere("values"),
            },
            "yaml" | "nativeyaml" => match self.documents("paths", "yamlFile")? {
                Some(documents)
                    if !has(self
                        .inner
                        .key("url")
                        .or(self.template.key("repository_ref"))) =>
                {
                    let objects = documents.into_iter().flat_map(Manifest::split);
                    Content::Objects(
                        objects
                            .map(|object| placed(object, namespace))
                            .collect::<Result<_, _>>()?,
                    )
                }
                _ => elsewhere("objects"),
            },
            _ => Content::Unknown(format!("its type is {kind}, which is not modelled").into()),
        })
    }

    /// The documents of the uploaded files under either key. None if a file is not an uploaded one.
    fn documents(&self, list: &str, single: &str) -> Result<Option<Vec<Document>>, Diagnostic> {
        let mut paths = Vec::new();
        for field in self
            .inner
            .key(list)
            .list()?
            .iter()
            .map(|entry| entry.key("name"))
        {
            let Some(path) = field.required()?.strip_prefix("file://").map(Name::from) else {
                return Ok(None);
            };
            paths.push((path, field));
        }
        paths.extend(
            self.template
                .key(single)
                .text()?
                .map(|path| (path, self.template.key(single))),
        );
        let mut documents = Vec::new();
        for (path, field) in paths {
            let path = Path::new(field.origin.file()).with_file_name(&*path);
            let source = self.files.source(&path).map_err(|problem| Diagnostic {
                help: problem.help,
                ..Diagnostic::at(
                    &field.origin,
                    format!("{} {}", path.display(), problem.cause),
                )
            })?;
            documents.extend(
                fleet_twin_yaml::read(&source)
                    .map_err(|error| Diagnostic::syntax(&source, &error))?,
            );
        }
        Ok(Some(documents))
    }

    fn chart(&self, documents: Vec<Document>) -> Result<Chart, Diagnostic> {
        let mut values = Values::default();
        for Document { value, origin } in documents {
            let Value::Object(entries) = value else {
                return Err(Diagnostic::at(&origin, "these values are not a mapping")
                    .help("write KEY: VALUE lines"));
            };
            values = values.overlaid(&Values::new(entries, Hidden::default()));
        }
        let listed = self.template.key("repo_artifact_meta").key("helm");
        let (name, version) = match self
            .inner
            .key("chartPath")
            .key("name")
            .or(self.template.key("chartFile"))
            .text()?
        {
            Some(path) => chart_in_file(&path),
            None => (
                self.inner
                    .key("chartName")
                    .or(listed.key("chartName"))
                    .required()?,
                self.inner
                    .key("chartVersion")
                    .or(listed.key("tag"))
                    .text()?
                    .unwrap_or_default(),
            ),
        };
        let repository = self
            .inner
            .key("repository")
            .or(self.inner.key("catalog"))
            .or(self.template.key("repository_ref"));
        let repository = repository.text()?.unwrap_or_default();
        Ok(Chart {
            repository,
            name,
            version,
            values: values.json().clone(),
            options: self.options()?,
        })
    }

    fn options(&self) -> Result<Value, Diagnostic> {
        let given = self.outer.key("options");
        let mut options = json!({});
        let known = json!({
            "atomic": given.value["atomic"],
            "skipCRDs": given.value["skipCrd"],
            "timeout": given.value["timeout"],
            "upgradeOptions": {"maxHistory": given.value["maxHistory"]},
        });
        json_patch::merge(&mut options, &known);
        HelmOptions::deserialize(&options)
            .map_err(|error| given.problem(&format!("is wrong: {error}")).reworded())?;
        Ok(options)
    }
}

/// The name and version of the chart at a path such as `charts/cilium-1.16.3.tgz`.
fn chart_in_file(path: &str) -> (Name, Name) {
    let file = path
        .trim_end_matches('/')
        .rsplit('/')
        .next()
        .unwrap_or(path);
    let stem = file.trim_end_matches(".tgz").trim_end_matches(".tar.gz");
    let mut splits = stem
        .match_indices('-')
        .map(|(at, _)| (&stem[..at], &stem[at + 1..]));
    let is_dotted = |version: &str| {
        version
            .split('-')
            .next()
            .is_some_and(|numbers| numbers.contains('.'))
    };
    let found =
        splits.find(|(_, version)| is_dotted(version) && semver::Version::parse(version).is_some());
    found.map_or((stem.into(), Name::default()), |(name, version)| {
        (name.into(), version.into())
    })
}

/// The object, in the add-on's namespace unless it names another or has none.
fn placed(Document { value, origin }: Document, namespace: &str) -> Result<Value, Diagnostic> {
    let is_unplaced = value["metadata"]["namespace"]
        .as_str()
        .is_none_or(str::is_empty);
    let object: Arc<Manifest> = Manifest::new(value, origin, Hidden::default())?;
    let mut body = object.body().clone();
    if is_unplaced && !object.key().namespace.is_empty() {
        body["metadata"]["namespace"] = namespace.into();
    }
    Ok(body)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(
        "file://charts/tigera-operator-v3.29.1.tgz",
        "tigera-operator",
        "v3.29.1"
    )]
    #[case("cilium-1.17.0-rc.1.tgz", "cilium", "1.17.0-rc.1")]
    #[case("file://log4j-2-1.0.0.tar.gz", "log4j-2", "1.0.0")]
    #[case("charts/web/", "web", "")]
    fn a_chart_file_is_named_after_its_chart(
        #[case] path: &str,
        #[case] name: &str,
        #[case] version: &str,
    ) {
        assert_eq!(chart_in_file(path), (name.into(), version.into()));
    }
}
