//! The objects of the management cluster that Sveltos's own objects refer to.

use std::collections::{BTreeMap, BTreeSet};

use fleet_twin_model::api::text;
use fleet_twin_model::references::{self, Reference, ReferenceForm, Scope};
use serde_json::Value;

use crate::cluster::{api_group, metadata};

/// The namespaces and names, as written, for each API group and kind.
#[derive(Default)]
pub(super) struct References(BTreeMap<(String, String), Names>);

#[derive(Default)]
struct Names {
    /// Each name, with its namespaces.
    literal: BTreeMap<String, BTreeSet<String>>,
    /// Each name that is a template, with its namespace.
    templated: BTreeSet<(String, String)>,
}

impl References {
    /// Adds the objects of the management cluster that a spec, or a part of one, names.
    pub fn add(&mut self, part: &Value) {
        for reference in references::find_all(part) {
            if matches!(
                reference.form,
                ReferenceForm::Object | ReferenceForm::Credentials
            ) && matches!(reference.scope, Scope::Management | Scope::ClusterRefs)
            {
                self.insert(&reference);
            }
        }
    }

    fn insert(&mut self, reference: &Reference) {
        let kind = (reference.group.to_string(), reference.kind.to_string());
        let names = self.0.entry(kind).or_default();
        let name = reference.name.to_string();
        let namespace = reference.namespace.to_string();
        if name.contains("{{") {
            names.templated.insert((name, namespace));
        } else {
            names.literal.entry(name).or_default().insert(namespace);
        }
    }

    /// Each API group and kind that is referred to.
    pub fn kinds(&self) -> impl Iterator<Item = &(String, String)> {
        self.0.keys()
    }

    /// Whether a reference may mean this object. No namespace means the cluster's, which can be any.
    pub fn may_refer_to(&self, object: &Value) -> bool {
        let group = api_group(object);
        let Some(names) = self.0.get(&(group.into(), text(&object["kind"]).into())) else {
            return false;
        };
        let namespace = metadata(object, "namespace");
        let name = metadata(object, "name");
        let fits_namespace = |written: &String| {
            written.is_empty() || namespace.is_empty() || may_render(written, namespace)
        };
        names
            .literal
            .get(name)
            .is_some_and(|namespaces| namespaces.iter().any(fits_namespace))
            || names
                .templated
                .iter()
                .any(|(written, namespace)| may_render(written, name) && fits_namespace(namespace))
    }
}

/// A template stands for every text with its literal start and end.
fn may_render(written: &str, actual: &str) -> bool {
    match written.split_once("{{").zip(written.rsplit_once("}}")) {
        Some(((start, _), (_, end))) => {
            actual.starts_with(start.trim()) && actual.ends_with(end.trim())
        }
        None => written == actual,
    }
}

#[cfg(test)]
mod tests {
    use fleet_twin_model::api::kinds;
    use rstest::rstest;
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_in_a_managed_cluster_is_no_reference() {
        let mut references = References::default();
        references.add(&json!({
            "validateHealths": [{"name": "up", "featureID": "Helm", "version": "v1", "kind": "Pod"}],
            "patches": [{"target": {"kind": "Service", "name": "web"}}],
            "policyRefs": [{"kind": "GitRepository", "name": "platform"}],
        }));
        assert_eq!(
            Vec::from_iter(references.kinds()),
            [&(kinds::FLUX_GROUP.into(), "GitRepository".into())]
        );
    }

    #[rstest]
    #[case("a", "values", true)]
    #[case("b", "values", false)]
    #[case("b", "login", true)]
    #[case("b", "edge-1-token", true)]
    #[case("b", "edge-1-kubeconfig", false)]
    fn a_templated_name_stands_for_all_that_it_may_render(
        #[case] namespace: &str,
        #[case] name: &str,
        #[case] included: bool,
    ) {
        let mut references = References::default();
        references.add(&json!({
            "helmCharts": [{
                "valuesFrom": [{"kind": "Secret", "namespace": "a", "name": "values"}],
                "registryCredentialsConfig": {"credentials": {"name": "login"}},
            }],
            "templateResourceRefs": [{
                "resource": {"apiVersion": "v1", "kind": "Secret", "name": "{{ .Cluster.metadata.name }}-token"},
            }],
        }));
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": namespace, "name": name}});
        assert_eq!(references.may_refer_to(&secret), included);
    }
}
