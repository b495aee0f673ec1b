//! The events of a timeline in an unnamed temporary file, read back a chunk at a time.
//!
//! Objects stay in memory, once for each content, so no Secret reaches the file.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::Arc;

use fleet_twin_model::api::{LiveObject, Manifest, OwnerMetadata, ReleaseKey};
use fleet_twin_model::event::{Change, ClusterId, Event};
use fleet_twin_model::{Digest, Time};
use serde::{Deserialize, Serialize};

/// How many events make a chunk.
pub(super) const CHUNK_EVENTS: usize = 512;
/// This is enough for the playhead and a log to read at different places.
const CACHED_CHUNKS: usize = 4;

pub(super) struct Spool {
    file: File,
    /// The bytes of each full chunk, and the time of its last event.
    chunks: Vec<(Range<u64>, Time)>,
    /// The events after the last full chunk.
    open_chunk: Vec<Event>,
    /// The chunks that were used last, by their index, with the most recent first.
    cache: VecDeque<(usize, Vec<Event>)>,
    /// The distinct manifests of all objects in the file.
    manifests: Vec<Arc<Manifest>>,
    /// The index of each of those manifests, by its digest and by whether it is free of Secret data.
    manifest_indexes: BTreeMap<(Digest, bool), usize>,
}

/// A [`LiveObject`] as the file holds it, with indexes into `Spool::manifests` in place of its manifests.
#[derive(Serialize, Deserialize)]
struct StoredObject {
    manifest: usize,
    applied: usize,
    generation: u32,
    owner: Option<Arc<OwnerMetadata>>,
    release: Option<ReleaseKey>,
}

impl Spool {
    pub fn new() -> io::Result<Self> {
        Ok(Self {
            file: tempfile::tempfile()?,
            chunks: Vec::new(),
            open_chunk: Vec::new(),
            cache: VecDeque::new(),
            manifests: Vec::new(),
            manifest_indexes: BTreeMap::new(),
        })
    }

    pub fn len(&self) -> usize {
        self.chunks.len() * CHUNK_EVENTS + self.open_chunk.len()
    }

    pub fn push(&mut self, event: Event) -> io::Result<()> {
        let time = event.t;
        self.open_chunk.push(event);
        if self.open_chunk.len() < CHUNK_EVENTS {
            return Ok(());
        }
        let events = std::mem::take(&mut self.open_chunk);
        let mut bytes = Vec::new();
        for event in &events {
            // The cluster comes first, so that a search for one need not parse the lines of others.
            write!(
                bytes,
                "{} ",
                event.cluster.as_ref().map_or(0, |cluster| cluster.id.0)
            )?;
            serde_json::to_writer(&mut bytes, &(event, self.store(event)))?;
            bytes.push(b'\n');
        }
        let start = self.file.seek(SeekFrom::End(0))?;
        self.file.write_all(&bytes)?;
        self.chunks.push((start..start + bytes.len() as u64, time));
        self.cache_chunk(self.chunks.len() - 1, events);
        Ok(())
    }

    /// How many events there are up to and including `time`.
    pub fn count_until(&mut self, time: Time) -> io::Result<usize> {
        let chunk = self.chunks.partition_point(|(_, last)| *last <= time);
        Ok(chunk * CHUNK_EVENTS + self.chunk(chunk)?.partition_point(|event| event.t <= time))
    }

    /// Calls `visit` with each event in `range` and its index; with `only`, just those of that cluster.
    pub fn read(
        &mut self,
        range: Range<usize>,
        only: Option<ClusterId>,
        mut visit: impl FnMut(usize, &Event),
    ) -> io::Result<()> {
        for chunk in range.start / CHUNK_EVENTS..range.end.min(self.len()).div_ceil(CHUNK_EVENTS) {
            let is_in_memory =
                chunk == self.chunks.len() || self.cache.iter().any(|(known, _)| *known == chunk);
            let mut visit_if_wanted = |index: usize, event: &Event| {
                let cluster = event.cluster.as_ref().map(|cluster| cluster.id);
                if range.contains(&index) && (only.is_none() || only == cluster) {
                    visit(index, event);
                }
            };
            if only.is_some() && !is_in_memory {
                for (index, event) in self.decode(chunk, only)? {
                    visit_if_wanted(index, &event);
                }
            } else {
                for (index, event) in (chunk * CHUNK_EVENTS..).zip(self.chunk(chunk)?) {
                    visit_if_wanted(index, event);
                }
            }
        }
        Ok(())
    }

    fn chunk(&mut self, chunk: usize) -> io::Result<&[Event]> {
        if chunk == self.chunks.len() {
            return Ok(&self.open_chunk);
        }
        let cached = self.cache.iter().position(|(known, _)| *known == chunk);
        let events = match cached.and_then(|index| self.cache.remove(index)) {
            Some((_, events)) => events,
            None => self
                .decode(chunk, None)?
                .into_iter()
                .map(|(_, event)| event)
                .collect(),
        };
        self.cache_chunk(chunk, events);
        Ok(&self.cache[0].1)
    }

    fn cache_chunk(&mut self, chunk: usize, events: Vec<Event>) {
        self.cache.push_front((chunk, events));
        self.cache.truncate(CACHED_CHUNKS);
    }

    fn decode(&mut self, chunk: usize, only: Option<ClusterId>) -> io::Result<Vec<(usize, Event)>> {
        let bytes = &self.chunks[chunk].0;
        self.file.seek(SeekFrom::Start(bytes.start))?;
        let text = io::read_to_string((&self.file).take(bytes.end - bytes.start))?;
        let mut events = Vec::new();
        for (index, line) in (chunk * CHUNK_EVENTS..).zip(text.lines()) {
            let (id, json) = line.split_once(' ').ok_or(io::ErrorKind::InvalidData)?;
            let id = ClusterId(id.parse().map_err(io::Error::other)?);
            if only.is_none_or(|only| only == id) {
                let (mut event, stored): (Event, Option<StoredObject>) =
                    serde_json::from_str(json)?;
                if let Some(cluster) = &mut event.cluster {
                    cluster.id = id;
                }
                if let Change::Resource { object, .. } = &mut event.change {
                    *object = stored.map(|stored| self.restore(stored));
                }
                events.push((index, event));
            }
        }
        Ok(events)
    }

    fn store(&mut self, event: &Event) -> Option<StoredObject> {
        let Change::Resource {
            object: Some(object),
            ..
        } = &event.change
        else {
            return None;
        };
        Some(StoredObject {
            manifest: self.intern(&object.manifest),
            applied: self.intern(&object.last_applied),
            generation: object.generation,
            owner: object.owner.clone(),
            release: object.release.clone(),
        })
    }

    /// The index of the manifest in `manifests`, to which it is added if it is new.
    fn intern(&mut self, manifest: &Arc<Manifest>) -> usize {
        let key = (manifest.digest(), manifest.hidden().is_empty());
        *self.manifest_indexes.entry(key).or_insert_with(|| {
            self.manifests.push(manifest.clone());
            self.manifests.len() - 1
        })
    }

    fn restore(&self, stored: StoredObject) -> LiveObject {
        LiveObject {
            manifest: self.manifests[stored.manifest].clone(),
            last_applied: self.manifests[stored.applied].clone(),
            owner: stored.owner,
            release: stored.release,
            generation: stored.generation,
        }
    }
}
