//! An *outline*: one profile that stands for all those of an EventTrigger.
//!
//! A value that depends on an event is checked as a template, and then replaced by a placeholder that no rule objects
//! to. Every entry keeps its position, and so its line.

use std::sync::Arc;

use fleet_twin_model::Diagnostic;
use fleet_twin_model::api::keys::{INSTANTIATE, TRIGGER_LABEL};
use fleet_twin_model::api::{
    Manifest, Profile, Selector, TRIGGER_PROFILE_FIELDS, entries, items, kinds,
};
use fleet_twin_template::{Context, ErrorKind, Functions, Template};
use fleet_twin_yaml::Origin;
use serde_json::{Value, json};

use crate::Rule;
use crate::findings::Findings;

/// The prefix of placeholder names, which stand for names that only an event can give.
pub(crate) const PLACEHOLDER_PREFIX: &str = "named-by-an-event";
const OUTLINE_LABEL: &str = "fleet-twin.io/outline";
/// A template with none of these sees only its cluster, and can be rendered as a profile's own. Quoted
/// braces leave a template for the profile to render.
const EVENT_WORDS: [&str; 4] = ["Resource", "CloudEvent", "`{{", "\"{{"];
const GENERATORS: [(&str, &str); 2] = [
    ("ConfigMap", "configMapGenerator"),
    ("Secret", "secretGenerator"),
];

pub(crate) fn is_outline(object: &Manifest) -> bool {
    !object.body()["metadata"]["labels"][OUTLINE_LABEL].is_null()
}

/// Whether events decide if the two profiles are ever on a cluster together, or one is the outline of the other.
pub(crate) fn may_never_meet(a: &Profile, b: &Profile) -> bool {
    let pair = [a, b];
    a.key != b.key
        && pair.iter().all(|profile| profile.trigger().is_some())
        && pair
            .iter()
            .any(|profile| profile.labels.contains_key(OUTLINE_LABEL))
}

pub(super) fn outline(
    trigger: &Manifest,
    objects: &[Arc<Manifest>],
    findings: &mut Findings,
) -> Result<Arc<Manifest>, Diagnostic> {
    let written = &trigger.body()["spec"];
    let origin = trigger.origin().key("spec");
    let has_selector = !Selector::written(&written["destinationClusterSelector"]).is_empty();
    let has_destination = has_selector || !written["destinationCluster"].is_null();
    let mut builder = OutlineBuilder {
        spec: written,
        objects,
        findings,
        has_destination,
        placeholders: 0,
    };
    builder.check_generators(&origin);
    let mut spec: Value = TRIGGER_PROFILE_FIELDS
        .into_iter()
        .map(|field| (field, written[field].clone()))
        .collect();
    builder.replace_content(&mut spec, &origin);
    let selector = if has_selector {
        "destinationClusterSelector"
    } else {
        "sourceClusterSelector"
    };
    if has_selector || !has_destination {
        spec["clusterSelector"] = written[selector].clone();
    }
    if !has_destination {
        spec["setRefs"] = written["clusterSetRefs"].clone();
    } else if !has_selector {
        let cluster = &written["destinationCluster"];
        builder.check_templates(cluster, &origin.key("destinationCluster"));
        let is_templated = cluster.to_string().contains("{{");
        spec["clusterRefs"] = if is_templated {
            json!([{"name": PLACEHOLDER_PREFIX}])
        } else {
            json!([cluster])
        };
    }
    if !has_selector {
        // Each of its profiles has one cluster.
        spec["maxUpdate"] = Value::Null;
    }
    if builder.placeholders > 0 {
        let cause = format!(
            "what the templates of {} give depends on an event",
            trigger.key()
        );
        findings.add_unknown(
            Diagnostic::at(&origin, cause).help("run a scenario in which such an event happens"),
        );
    }
    let labels = json!({TRIGGER_LABEL: trigger.key().name, OUTLINE_LABEL: "true"});
    let body = json!({
        "apiVersion": format!("{}/v1beta1", kinds::CONFIG_GROUP),
        "kind": "ClusterProfile",
        "metadata": {"name": trigger.key().to_string(), "labels": labels},
        "spec": spec,
    });
    let origin = origin
        .with("clusterSelector", origin.key(selector))
        .with("setRefs", origin.key("clusterSetRefs"));
    Manifest::new(
        body,
        trigger.origin().with("spec", origin),
        trigger.hidden().clone(),
    )
}

struct OutlineBuilder<'a> {
    spec: &'a Value,
    objects: &'a [Arc<Manifest>],
    findings: &'a mut Findings,
    /// Whether the profiles are for other clusters than the one that the templates see.
    has_destination: bool,
    placeholders: usize,
}

impl OutlineBuilder<'_> {
    fn check_generators(&mut self, origin: &Origin) {
        for field in [
            "profileNameFormat",
            "cloudEventAction",
            "configMapGenerator",
            "secretGenerator",
        ] {
            self.check_templates(&self.spec[field], &origin.key(field));
        }
        for generator in items(&self.spec["configMapGenerator"]) {
            for object in referenced_objects(self.objects, "ConfigMap", generator) {
                self.check_data(object);
            }
        }
    }

    fn replace_content(&mut self, spec: &mut Value, origin: &Origin) {
        for (chart, origin) in entries(spec, "helmCharts", origin) {
            self.replace_references(chart, "valuesFrom", &origin);
            for (field, value) in chart
                .as_object_mut()
                .into_iter()
                .flatten()
                .filter(|(_, value)| value.is_string())
            {
                if self.check_templates(value, &origin.key(field)) {
                    let name = self.placeholder();
                    *value = match field.as_str() {
                        "values" => "",
                        "chartVersion" => "0.0.0",
                        _ => &name,
                    }
                    .into();
                }
            }
        }
        for (entry, origin) in entries(spec, "templateResourceRefs", origin) {
            if self.check_templates(entry, &origin) {
                entry["resource"] = json!({"kind": "ConfigMap", "name": self.placeholder()});
            }
        }
        self.replace_references(spec, "policyRefs", origin);
        self.replace_references(spec, "kustomizationRefs", origin);
    }

    fn replace_references(&mut self, parent: &mut Value, list: &str, origin: &Origin) {
        for (entry, origin) in entries(parent, list, origin) {
            let mut is_generated = false;
            for reference in items(&entry["valuesFrom"]).chain([&*entry]) {
                is_generated |= self.is_generated_per_event(reference);
            }
            if self.check_templates(entry, &origin) || is_generated {
                *entry = json!({"kind": "ConfigMap", "name": self.placeholder()});
            }
        }
    }

    /// Whether the reference is to something that the trigger renders for each event.
    fn is_generated_per_event(&mut self, reference: &Value) -> bool {
        let Some((kind, generators)) = GENERATORS
            .into_iter()
            .find(|(kind, _)| reference["kind"] == *kind)
        else {
            return false;
        };
        // Every original is visited, because checking one also reports its errors.
        let mut is_instantiated = false;
        for object in referenced_objects(self.objects, kind, reference) {
            if object.annotation(INSTANTIATE).is_some() {
                is_instantiated |= object.key().is_secret() || self.check_data(object);
            }
        }
        is_instantiated
            || items(&self.spec[generators])
                .any(|generator| generator["nameFormat"] == reference["name"])
    }

    /// Checks a ConfigMap's templates, and says whether it has any.
    fn check_data(&mut self, object: &Manifest) -> bool {
        self.check_templates(&object.body()["data"], &object.origin().key("data"));
        object.text_data().any(|(_, text)| text.contains("{{"))
    }

    /// Checks the templates in `value`, and says whether any of them cannot be rendered without an event.
    fn check_templates(&mut self, value: &Value, origin: &Origin) -> bool {
        match value {
            Value::String(text) if text.contains("{{") => {
                let problem = self.template_error(text, origin);
                let needs_event = problem.is_some()
                    || self.has_destination
                    || EVENT_WORDS.iter().any(|word| text.contains(word));
                if let Some(problem) = problem {
                    self.findings.add(Rule::TemplateError, problem);
                }
                needs_event
            }
            Value::Array(list) => {
                let mut needs_event = false;
                for (index, item) in list.iter().enumerate() {
                    needs_event |= self.check_templates(item, &origin.index(index));
                }
                needs_event
            }
            Value::Object(fields) => {
                let mut needs_event = false;
                for (key, field) in fields {
                    needs_event |= self.check_templates(field, &origin.key(key));
                }
                needs_event
            }
            _ => false,
        }
    }

    /// Finds an error that a template has for every event: bad syntax, or a field that its root lacks.
    fn template_error(&self, text: &str, origin: &Origin) -> Option<Diagnostic> {
        let object = json!({});
        let list = json!([{}]);
        let (fields, empty) = if self.spec["oneForEvent"] == true {
            (["MatchingResource", "Resource", "CloudEvent"], &object)
        } else {
            (["MatchingResources", "Resources", "CloudEvents"], &list)
        };
        let data: Vec<_> = fields
            .map(|field| (field, empty))
            .into_iter()
            .chain([("Cluster", &object)])
            .collect();
        let context = Context {
            data: &data,
            now_unix_seconds: 0,
            seed: 0,
        };
        let error = Template::parse(text, Functions::Event)
            .and_then(|template| template.render(&context))
            .err()?;
        let (cause, help) = match error.kind {
            ErrorKind::Parse => ("does not parse", "correct the template".to_owned()),
            ErrorKind::Exec if error.message.ends_with("controllers.currentObject") => (
                "fails",
                format!(
                    "this trigger's templates see .Cluster, .{}",
                    fields.join(", .")
                ),
            ),
            _ => return None,
        };
        let problem = Diagnostic::at(origin, format!("the template {cause}: {}", error.message));
        Some(
            Diagnostic {
                line: Some(origin.line_of_text(error.line)),
                ..problem
            }
            .help(help),
        )
    }

    fn placeholder(&mut self) -> String {
        self.placeholders += 1;
        format!("{PLACEHOLDER_PREFIX}-{}", self.placeholders)
    }
}

/// The objects that a reference may mean, for a cluster in some namespace.
fn referenced_objects<'a>(
    objects: &'a [Arc<Manifest>],
    kind: &'a str,
    reference: &'a Value,
) -> impl Iterator<Item = &'a Arc<Manifest>> {
    let namespace = reference["namespace"]
        .as_str()
        .filter(|namespace| !namespace.is_empty() && !namespace.contains("{{"));
    objects.iter().filter(move |object| {
        let key = object.key();
        key.kind == kind
            && reference["name"] == *key.name
            && namespace.is_none_or(|namespace| key.namespace == namespace)
    })
}
