//! Trace files: the timeline as JSON Lines.
//!
//! An object's content is written once, with the first `resource` event that has it; later events
//! give only its number. Secret data is always masked. The last lines give the verdicts.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Write};
use std::sync::Arc;

use fleet_twin_input::scenario::Scenario;
use fleet_twin_model::api::{
    Hidden, LiveObject, Manifest, OwnerMetadata, ReleaseKey, mask_url_passwords,
};
use fleet_twin_model::event::{Change, ClusterId, ClusterRef, Event};
use fleet_twin_model::{Diagnostic, Digest, Name, Time};
use fleet_twin_yaml::Origin;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::judge::CheckResult;

const VERSION: u64 = 1;

/// An event, `E`, with the stored object of a `resource` event beside it.
#[derive(Serialize, Deserialize)]
struct Line<E> {
    #[serde(flatten)]
    event: E,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    stored: Option<StoredObject>,
}

#[derive(Serialize, Deserialize)]
struct StoredObject {
    /// The number of the object's content. Only the first line with that number has a `body`.
    content: usize,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    body: Option<Value>,
    generation: u32,
    #[serde(rename = "stamp", default, skip_serializing_if = "Option::is_none")]
    owner: Option<Arc<OwnerMetadata>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    release: Option<ReleaseKey>,
}

/// A line after the last event.
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum ClosingLine {
    Check {
        t: Time,
        #[serde(flatten)]
        check_result: CheckResult,
    },
}

pub struct TraceWriter<'a> {
    out: io::BufWriter<Box<dyn Write + 'a>>,
    /// The number of each content written so far, by its digest and by whether it is free of secret values.
    contents: BTreeMap<(Digest, bool), usize>,
    /// The first error. The run goes on, and nothing more is written.
    outcome: io::Result<()>,
}

impl<'a> TraceWriter<'a> {
    pub fn new(out: Box<dyn Write + 'a>, scenario: &Scenario) -> Self {
        let mut writer = Self {
            out: io::BufWriter::new(out),
            contents: BTreeMap::new(),
            outcome: Ok(()),
        };
        let steps: Vec<String> = scenario.steps.iter().map(|step| step.title()).collect();
        let settings = &scenario.settings;
        let rest = json!({
            "scenario": scenario.name,
            "sveltos": settings.version,
            "seed": settings.seed,
            "timings": scenario.timings,
            "steps": steps,
        });
        writer.write_line(&Header {
            kind: "header",
            version: VERSION,
            rest,
        });
        writer
    }

    pub fn write(&mut self, event: &Event) {
        let stored = match &event.change {
            Change::Resource {
                object: Some(object),
                ..
            } => Some(self.store(object)),
            _ => None,
        };
        self.write_line(&Line { event, stored });
    }

    fn store(&mut self, object: &LiveObject) -> StoredObject {
        let manifest = &object.manifest;
        let next = self.contents.len();
        let key = (manifest.digest(), manifest.hidden().is_empty());
        let content = *self.contents.entry(key).or_insert(next);
        StoredObject {
            content,
            body: (content == next).then(|| manifest.masked()),
            generation: object.generation,
            owner: object.owner.clone(),
            release: object.release.clone(),
        }
    }

    fn write_line(&mut self, line: &impl Serialize) {
        if self.outcome.is_ok() {
            self.outcome = serde_json::to_string(line)
                .map_err(io::Error::from)
                .and_then(|line| writeln!(self.out, "{}", mask_url_passwords(&line)));
        }
    }

    pub fn close(mut self, t: Time, check_results: &[CheckResult]) -> io::Result<()> {
        for check_result in check_results {
            self.write_line(&ClosingLine::Check {
                t,
                check_result: check_result.clone(),
            });
        }
        self.outcome.and_then(|()| self.out.flush())
    }
}

#[derive(Serialize)]
struct Header {
    #[serde(rename = "type")]
    kind: &'static str,
    version: u64,
    #[serde(flatten)]
    rest: Value,
}

/// Calls `visit` with each event of the trace called `name`.
pub fn read(
    name: &str,
    trace: impl BufRead,
    mut visit: impl FnMut(Event),
) -> Result<(), Diagnostic> {
    let mut reader = Reader::open(name, trace)?;
    while let Some(event) = reader.next_event()? {
        visit(event);
    }
    Ok(())
}

/// Reads a trace an event at a time.
pub struct Reader<R> {
    lines: io::Lines<R>,
    origin: Origin,
    clusters: BTreeMap<Name, ClusterId>,
    contents: Vec<Arc<Manifest>>,
    /// The number of the line that was read last.
    line: u32,
    pub header: Value,
    pub check_results: Vec<CheckResult>,
}

impl<R: BufRead> Reader<R> {
    /// Reads the header of the trace called `name`.
    pub fn open(name: &str, trace: R) -> Result<Self, Diagnostic> {
        let clusters = BTreeMap::from([(ClusterRef::management().name, ClusterId::MANAGEMENT)]);
        let mut lines = trace.lines();
        let first = lines.next().unwrap_or(Ok(String::new()));
        let mut reader = Self {
            lines,
            origin: Origin::generated(name),
            clusters,
            contents: Vec::new(),
            line: 0,
            header: Value::Null,
            check_results: Vec::new(),
        };
        reader.read_line(first)?;
        Ok(reader)
    }

    /// Returns the next event, or `None` at the end of the trace.
    pub fn next_event(&mut self) -> Result<Option<Event>, Diagnostic> {
        while let Some(line) = self.lines.next() {
            if let Some(event) = self.read_line(line)? {
                return Ok(Some(event));
            }
        }
        Ok(None)
    }

    fn read_line(&mut self, line: io::Result<String>) -> Result<Option<Event>, Diagnostic> {
        self.line += 1;
        line.map_err(|error| error.to_string())
            .and_then(|line| self.parse(&line))
            .map_err(|cause| {
                Diagnostic {
                    line: Some(self.line),
                    ..Diagnostic::in_file(self.origin.file(), cause)
                }
                .help("write the trace again with --trace")
            })
    }

    /// Parses one line. The header, blank lines and verdicts yield no event.
    fn parse(&mut self, line: &str) -> Result<Option<Event>, String> {
        if self.line == 1 {
            self.header =
                serde_json::from_str(line.trim_start_matches('\u{feff}')).unwrap_or_default();
            if self.header["type"] != "header" || self.header["version"] != VERSION {
                return Err(format!("this is not a trace of version {VERSION}"));
            }
            return Ok(None);
        }
        if line.trim().is_empty() {
            return Ok(None);
        }
        match self.parse_event(line) {
            Ok(event) => Ok(Some(event)),
            Err(cause) => {
                let ClosingLine::Check { check_result, .. } =
                    serde_json::from_str(line).map_err(|_| cause)?;
                self.check_results.push(check_result);
                Ok(None)
            }
        }
    }

    fn parse_event(&mut self, line: &str) -> Result<Event, String> {
        let Line::<Event> { mut event, stored } =
            serde_json::from_str(line).map_err(|error| error.to_string())?;
        if let Some(cluster) = &mut event.cluster {
            let next = ClusterId(self.clusters.len() as u32);
            cluster.id = *self.clusters.entry(cluster.name.clone()).or_insert(next);
        }
        if let Change::Resource { object, .. } = &mut event.change
            && let Some(stored) = stored
        {
            *object = Some(self.restore(stored)?);
        }
        Ok(event)
    }

    fn restore(&mut self, stored: StoredObject) -> Result<LiveObject, String> {
        if let Some(body) = stored.body {
            let manifest = Manifest::new(body, self.origin.clone(), Hidden::default())
                .map_err(|problem| problem.cause)?;
            self.contents.push(manifest);
        }
        let manifest = self
            .contents
            .get(stored.content)
            .ok_or("it refers to content that no earlier line holds")?;
        Ok(LiveObject {
            generation: stored.generation,
            owner: stored.owner,
            release: stored.release,
            ..LiveObject::existing(manifest.clone())
        })
    }
}
