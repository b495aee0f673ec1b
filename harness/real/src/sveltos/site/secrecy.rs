//! Which texts came from a Secret. A real Sveltos does not say, so every text of a Secret that a profile refers
//! to is hidden, unless the scenario also spells it out in the open.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use fleet_twin_model::api::Hidden;
use fleet_twin_run::observed::Needs;
use fleet_twin_yaml::Source;
use serde_json::Value;

use crate::sveltos::references::References;
use crate::sveltos::{path, text};

pub(super) struct Secrecy {
    pub hidden: Hidden,
    public: String,
    references: References,
    /// Those that nothing refers to yet.
    spare: BTreeMap<String, Arc<Value>>,
}

impl Secrecy {
    pub fn new(needs: &Needs) -> Self {
        let open = needs
            .objects
            .iter()
            .chain(needs.clusters.values())
            .filter(|object| !object.key().is_secret());
        let public = open.map(|object| object.body().to_string()).collect();
        let mut secrecy = Self {
            hidden: Hidden::default(),
            public,
            references: References::default(),
            spare: BTreeMap::new(),
        };
        needs
            .objects
            .iter()
            .for_each(|object| secrecy.see(&Arc::new(object.body().clone())));
        secrecy
    }

    /// Takes an object of the management cluster. What was once hidden stays so.
    pub fn see(&mut self, object: &Arc<Value>) {
        match text(&object["kind"]) {
            "Secret" => _ = self.spare.insert(path(object), object.clone()),
            "ClusterProfile" | "Profile" | "EventTrigger" => self.references.add(&object["spec"]),
            _ => return,
        }
        for (_, secret) in self
            .spare
            .extract_if(.., |_, secret| self.references.include(secret))
        {
            for data in secret["data"]
                .as_object()
                .into_iter()
                .flat_map(|data| data.values())
            {
                let plain = String::from_utf8_lossy(
                    &BASE64_STANDARD.decode(text(data)).unwrap_or_default(),
                )
                .into_owned();
                let documents =
                    fleet_twin_yaml::read(&Source::file("", &plain)).unwrap_or_default();
                let texts: Value = documents
                    .into_iter()
                    .map(|document| document.value)
                    .chain([plain.into()])
                    .collect();
                self.hidden = self.hidden.union(&Hidden::scalars(&texts, &self.public));
            }
        }
    }
}
