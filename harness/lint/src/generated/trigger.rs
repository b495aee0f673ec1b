//! An *outline*: one profile that stands for all those of an EventTrigger.
//!
//! What only an event decides is checked as a template, and then replaced by a placeholder that no rule
//! objects to. Every entry keeps its position, and so its line.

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

/// How the name of everything begins that only an event can name.
pub(crate) const AWAITED: &str = "named-by-an-event";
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

/// Whether events decide if the two are ever on a cluster together, or one stands for the other.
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
    let (written, origin) = (&trigger.body()["spec"], trigger.origin().key("spec"));
    let has_selector = !Selector::written(&written["destinationClusterSelector"]).is_empty();
    let is_elsewhere = has_selector || !written["destinationCluster"].is_null();
    let mut reader = Reader {
        spec: written,
        objects,
        findings,
        is_elsewhere,
        placeholders: 0,
    };
    reader.check_generators(&origin);
    let mut spec: Value = TRIGGER_PROFILE_FIELDS
        .into_iter()
        .map(|field| (field, written[field].clone()))
        .collect();
    reader.content(&mut spec, &origin);
    let selector = if has_selector {
        "destinationClusterSelector"
    } else {
        "sourceClusterSelector"
    };
    if has_selector || !is_elsewhere {
        spec["clusterSelector"] = written[selector].clone();
    }
    if !is_elsewhere {
        spec["setRefs"] = written["clusterSetRefs"].clone();
    } else if !has_selector {
        let cluster = &written["destinationCluster"];
        reader.check(cluster, &origin.key("destinationCluster"));
        let is_templated = cluster.to_string().contains("{{");
        spec["clusterRefs"] = if is_templated {
            json!([{"name": AWAITED}])
        } else {
            json!([cluster])
        };
    }
    if !has_selector {
        // Each of its profiles has one cluster.
        spec["maxUpdate"] = Value::Null;
    }
    if reader.placeholders > 0 {
        let cause = format!(
            "what the templates of {} give depends on an event",
            trigger.key()
        );
        findings.doubt(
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

struct Reader<'a> {
    spec: &'a Value,
    objects: &'a [Arc<Manifest>],
    findings: &'a mut Findings,
    /// Whether the profiles are for other clusters than the one that the templates see.
    is_elsewhere: bool,
    placeholders: usize,
}

impl Reader<'_> {
    fn check_generators(&mut self, origin: &Origin) {
        for field in [
            "profileNameFormat",
            "cloudEventAction",
            "configMapGenerator",
            "secretGenerator",
        ] {
            self.check(&self.spec[field], &origin.key(field));
        }
        for generator in items(&self.spec["configMapGenerator"]) {
            named(self.objects, "ConfigMap", generator)
                .for_each(|object| _ = self.check_data(object));
        }
    }

    fn content(&mut self, spec: &mut Value, origin: &Origin) {
        for (chart, origin) in entries(spec, "helmCharts", origin) {
            self.references(chart, "valuesFrom", &origin);
            for (field, value) in chart
                .as_object_mut()
                .into_iter()
                .flatten()
                .filter(|(_, it)| it.is_string())
            {
                if self.check(value, &origin.key(field)) {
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
            if self.check(entry, &origin) {
                entry["resource"] = json!({"kind": "ConfigMap", "name": self.placeholder()});
            }
        }
        self.references(spec, "policyRefs", origin);
        self.references(spec, "kustomizationRefs", origin);
    }

    fn references(&mut self, parent: &mut Value, list: &str, origin: &Origin) {
        for (entry, origin) in entries(parent, list, origin) {
            let copies = items(&entry["valuesFrom"])
                .chain([&*entry])
                .filter(|it| self.is_a_copy(it))
                .count();
            if self.check(entry, &origin) || copies > 0 {
                *entry = json!({"kind": "ConfigMap", "name": self.placeholder()});
            }
        }
    }

    /// Whether the reference is to something that the trigger renders for each event.
    fn is_a_copy(&mut self, reference: &Value) -> bool {
        let Some((kind, generators)) = GENERATORS
            .into_iter()
            .find(|(kind, _)| reference["kind"] == *kind)
        else {
            return false;
        };
        let originals = named(self.objects, kind, reference);
        let originals = originals.filter(|object| object.annotation(INSTANTIATE).is_some());
        originals
            .filter(|object| object.key().is_secret() || self.check_data(object))
            .count()
            > 0
            || items(&self.spec[generators])
                .any(|generator| generator["nameFormat"] == reference["name"])
    }

    /// Checks a ConfigMap's templates, and says whether it has any.
    fn check_data(&mut self, object: &Manifest) -> bool {
        self.check(&object.body()["data"], &object.origin().key("data"));
        object.text_data().any(|(_, text)| text.contains("{{"))
    }

    /// Checks the templates in `value`, and says whether any of them cannot be rendered without an event.
    fn check(&mut self, value: &Value, origin: &Origin) -> bool {
        match value {
            Value::String(text) if text.contains("{{") => {
                let problem = self.mistake(text, origin);
                let awaits = problem.is_some()
                    || self.is_elsewhere
                    || EVENT_WORDS.iter().any(|it| text.contains(it));
                problem
                    .into_iter()
                    .for_each(|problem| self.findings.add(Rule::TemplateError, problem));
                awaits
            }
            Value::Array(all) => {
                all.iter()
                    .enumerate()
                    .filter(|(at, it)| self.check(it, &origin.index(*at)))
                    .count()
                    > 0
            }
            Value::Object(all) => {
                all.iter()
                    .filter(|(key, it)| self.check(it, &origin.key(key)))
                    .count()
                    > 0
            }
            _ => false,
        }
    }

    /// What is wrong with a template whatever the event: its syntax, or a field that its root lacks.
    fn mistake(&self, text: &str, origin: &Origin) -> Option<Diagnostic> {
        let (object, list) = (json!({}), json!([{}]));
        let (fields, empty) = match self.spec["oneForEvent"] == true {
            true => (["MatchingResource", "Resource", "CloudEvent"], &object),
            false => (["MatchingResources", "Resources", "CloudEvents"], &list),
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
            .and_then(|it| it.render(&context))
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
        format!("{AWAITED}-{}", self.placeholders)
    }
}

/// The objects that a reference may mean, for a cluster in some namespace.
fn named<'a>(
    objects: &'a [Arc<Manifest>],
    kind: &'a str,
    reference: &'a Value,
) -> impl Iterator<Item = &'a Arc<Manifest>> {
    let namespace = reference["namespace"]
        .as_str()
        .filter(|it| !it.is_empty() && !it.contains("{{"));
    objects.iter().filter(move |object| {
        let key = object.key();
        key.kind == kind
            && reference["name"] == *key.name
            && namespace.is_none_or(|it| key.namespace == it)
    })
}
