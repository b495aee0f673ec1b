//! Reads what an add-on deploys: a chart with its values, or plain objects, from the files that it names.

use std::path::Path;

use fleet_twin_files::Files;
use fleet_twin_model::api::{HelmOptions, Hidden, Manifest, Values};
use fleet_twin_model::{Diagnostic, Name, semver};
use fleet_twin_yaml::Document;
use serde::Deserialize;
use serde_json::{Value, json};

use super::field::Field;
use super::{Chart, Content};

/// The fields that say what an add-on deploys. An Addon and an AddonVersion spell them differently.
pub(super) struct Artifact<'a> {
    files: &'a dyn Files,
    /// An Addon's `spec.artifact`, which holds the type and the options.
    outer: Field<'a>,
    /// An Addon's `spec.artifact.artifact`, which names the chart or the files.
    inner: Field<'a>,
    /// An AddonVersion's `spec.template`, which holds all of that.
    template: Field<'a>,
}

impl<'a> Artifact<'a> {
    pub fn of(spec: &Field<'a>, files: &'a dyn Files) -> Self {
        let outer = spec.key("artifact");
        Self {
            files,
            inner: outer.key("artifact"),
            template: spec.key("template"),
            outer,
        }
    }

    pub fn content(&self, namespace: &str) -> Result<Content, Diagnostic> {
        let kind = self
            .outer
            .key("type")
            .or(self.template.key("type"))
            .required()?;
        match &*kind.to_lowercase() {
            "helm" | "helm3" | "helm4" => self.helm_content(),
            "yaml" | "nativeyaml" => self.yaml_content(namespace),
            _ => Ok(Content::Unknown(
                format!("its type is {kind}, which is not modelled").into(),
            )),
        }
    }

    fn helm_content(&self) -> Result<Content, Diagnostic> {
        let remote = self
            .inner
            .key("valuesRef")
            .or(self.template.key("value_repository_ref"));
        match self.documents("valuesPaths", "valuesFile")? {
            Some(values) if remote.value.is_null() => Ok(Content::Chart(self.chart(values)?)),
            _ => Ok(remote_content("values")),
        }
    }

    fn yaml_content(&self, namespace: &str) -> Result<Content, Diagnostic> {
        let remote = self
            .inner
            .key("url")
            .or(self.template.key("repository_ref"));
        match self.documents("paths", "yamlFile")? {
            Some(documents) if remote.value.is_null() => {
                let objects = documents.into_iter().flat_map(Manifest::split);
                let objects = objects.map(|object| with_default_namespace(object, namespace));
                Ok(Content::Objects(objects.collect::<Result<_, _>>()?))
            }
            _ => Ok(remote_content("objects")),
        }
    }

    /// The documents of the uploaded files that an Addon lists under `list`, or an AddonVersion names under `single`.
    /// Returns `None` if one of the files is not an uploaded one.
    fn documents(&self, list: &str, single: &str) -> Result<Option<Vec<Document>>, Diagnostic> {
        let mut paths = Vec::new();
        for entry in self.inner.key(list).list()? {
            let field = entry.key("name");
            let Some(path) = field.required()?.strip_prefix("file://").map(Name::from) else {
                return Ok(None);
            };
            paths.push((path, field));
        }
        let field = self.template.key(single);
        if let Some(path) = field.text()? {
            paths.push((path, field));
        }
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
        let repository_chart = self.template.key("repo_artifact_meta").key("helm");
        let chart_file = self
            .inner
            .key("chartPath")
            .key("name")
            .or(self.template.key("chartFile"));
        let (name, version) = match chart_file.text()? {
            Some(path) => chart_in_file(&path),
            None => {
                let name = self
                    .inner
                    .key("chartName")
                    .or(repository_chart.key("chartName"));
                let version = self
                    .inner
                    .key("chartVersion")
                    .or(repository_chart.key("tag"));
                (name.required()?, version.text()?.unwrap_or_default())
            }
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
        HelmOptions::deserialize(&options).map_err(|error| {
            given
                .problem(&format!("is wrong: {error}"))
                .reword_serde_error()
        })?;
        Ok(options)
    }
}

fn remote_content(what: &str) -> Content {
    Content::Unknown(format!("its {what} are in a repository or at a URL").into())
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

/// The object in the add-on's namespace, unless it names another or is cluster-scoped.
fn with_default_namespace(
    Document { value, origin }: Document,
    namespace: &str,
) -> Result<Value, Diagnostic> {
    let lacks_namespace = value["metadata"]["namespace"]
        .as_str()
        .is_none_or(str::is_empty);
    let object = Manifest::new(value, origin, Hidden::default())?;
    let mut body = object.body().clone();
    if lacks_namespace && !object.key().namespace.is_empty() {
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
