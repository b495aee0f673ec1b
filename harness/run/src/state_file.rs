//! State files: the content of every cluster at the end of a run, as one JSON object.

use std::io::{self, BufWriter, Write};

use fleet_twin_model::api::{SecretVisibility, mask_url_passwords};
use fleet_twin_model::workload::status;
use fleet_twin_timeline::view::{ClusterView, Fleet};
use serde_json::{Value, json};

const VERSION: u32 = 1;

/// Writes one object or cluster a line, as it is built, since a large fleet does not fit in memory twice.
///
/// `export_management` passes each object of the management cluster to the function that it is given.
pub(crate) fn write(
    out: &mut dyn Write,
    fleet: &Fleet,
    secrets: SecretVisibility,
    export_management: impl FnOnce(&mut dyn FnMut(Value)),
) -> io::Result<()> {
    let mut out = BufWriter::new(out);
    write!(out, "{{\"version\":{VERSION},\"management\":[")?;
    let mut objects = ArrayWriter::new(&mut out, secrets);
    export_management(&mut |object| objects.push(&object));
    objects.outcome?;

    write!(out, "\n],\"clusters\":[")?;
    let mut views: Vec<_> = fleet.managed().collect();
    views.sort_by(|a, b| natord::compare(&a.handle.name, &b.handle.name));
    let mut clusters = ArrayWriter::new(&mut out, secrets);
    for view in views {
        clusters.push(&cluster_json(view, secrets));
    }
    clusters.outcome?;
    writeln!(out, "\n]}}")?;
    out.flush()
}

/// Writes the items of a JSON array, and stops at the first error.
struct ArrayWriter<'a> {
    out: &'a mut dyn Write,
    secrets: SecretVisibility,
    separator: &'static str,
    outcome: io::Result<()>,
}

impl<'a> ArrayWriter<'a> {
    fn new(out: &'a mut dyn Write, secrets: SecretVisibility) -> Self {
        Self {
            out,
            secrets,
            separator: "",
            outcome: Ok(()),
        }
    }

    fn push(&mut self, item: &Value) {
        if self.outcome.is_err() {
            return;
        }
        let text = item.to_string();
        let text = if self.secrets == SecretVisibility::Masked {
            mask_url_passwords(&text)
        } else {
            text.as_str().into()
        };
        self.outcome = write!(self.out, "{}\n{text}", self.separator);
        self.separator = ",";
    }
}

fn cluster_json(cluster: &ClusterView, secrets: SecretVisibility) -> Value {
    let releases = cluster.releases.iter().filter_map(|(key, release)| {
        let newest = release.newest.as_ref()?;
        let values = if secrets == SecretVisibility::Shown {
            newest.values.json().clone()
        } else {
            newest.values.masked()
        };
        Some(json!({
            "namespace": key.namespace(),
            "name": key.name(),
            "chart": newest.chart,
            "version": newest.version,
            "revision": newest.revision,
            "status": newest.status,
            "values": values,
            "owner": release.owner,
        }))
    });
    let objects = cluster
        .objects
        .iter()
        .map(|(key, object)| status::object(object, cluster.workload_of(key), secrets));
    json!({
        "name": cluster.handle.name,
        "releases": releases.collect::<Value>(),
        "objects": objects.collect::<Value>(),
    })
}
