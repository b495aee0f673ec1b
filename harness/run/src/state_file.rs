//! State files: everything that there is at the end of a run, as one JSON object.

use std::io::{self, BufWriter, Write};

use fleet_twin_engine::Engine;
use fleet_twin_model::api::{Secrets, mask_url_passwords};
use fleet_twin_timeline::view::{ClusterView, Fleet, shapes};
use serde_json::{Value, json};

const VERSION: u32 = 1;

/// One object or cluster a line, written as it is built, since a large fleet does not fit in memory twice.
pub fn write(out: impl Write, engine: &Engine, fleet: &Fleet, secrets: Secrets) -> io::Result<()> {
    write_with(
        out,
        |mut push| engine.export(secrets, &mut push),
        fleet,
        secrets,
    )
}

/// As [`write`], with the management cluster's objects from `export`.
pub fn write_with(
    out: impl Write,
    export: impl FnOnce(&mut dyn FnMut(Value)),
    fleet: &Fleet,
    secrets: Secrets,
) -> io::Result<()> {
    let mut list = List {
        out: BufWriter::new(out),
        secrets,
        is_empty: true,
        outcome: Ok(()),
    };
    write!(list.out, "{{\"version\":{VERSION},\"management\":[")?;
    export(&mut |object| list.push(&object));
    write!(list.out, "\n],\"clusters\":[")?;
    list.is_empty = true;
    let mut clusters: Vec<_> = fleet.managed().collect();
    clusters.sort_by(|a, b| natord::compare(&a.handle.name, &b.handle.name));
    clusters
        .into_iter()
        .for_each(|cluster| list.push(&cluster_json(cluster, secrets)));
    list.outcome?;
    writeln!(list.out, "\n]}}")?;
    list.out.flush()
}

struct List<W> {
    out: W,
    secrets: Secrets,
    is_empty: bool,
    outcome: io::Result<()>,
}

impl<W: Write> List<W> {
    fn push(&mut self, item: &Value) {
        if self.outcome.is_ok() {
            let separator = if std::mem::take(&mut self.is_empty) {
                ""
            } else {
                ","
            };
            let item = item.to_string();
            let item = if self.secrets == Secrets::Masked {
                mask_url_passwords(&item)
            } else {
                item.as_str().into()
            };
            self.outcome = write!(self.out, "{separator}\n{item}");
        }
    }
}

fn cluster_json(cluster: &ClusterView, secrets: Secrets) -> Value {
    let releases = cluster.releases.iter().filter_map(|(key, release)| {
        let newest = release.newest.as_ref()?;
        Some(json!({
            "namespace": key.namespace(),
            "name": key.name(),
            "chart": newest.chart,
            "version": newest.version,
            "revision": newest.revision,
            "status": newest.status,
            "values": if secrets == Secrets::Shown { newest.values.json().clone() } else { newest.values.masked() },
            "owner": release.owner,
        }))
    });
    let objects = cluster
        .objects
        .iter()
        .map(|(key, object)| shapes::object(object, cluster.workload_of(key), secrets));
    json!({"name": cluster.handle.name, "releases": releases.collect::<Value>(), "objects": objects.collect::<Value>()})
}
