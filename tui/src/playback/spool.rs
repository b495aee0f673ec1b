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
pub(super) const CHUNK: usize = 512;
/// Enough for a playhead and a log to read different places.
const CACHED_CHUNKS: usize = 4;

pub(super) struct Spool {
    file: File,
    /// The bytes of each full chunk, and the time of its last event.
    chunks: Vec<(Range<u64>, Time)>,
    /// The events after the last full chunk.
    open: Vec<Event>,
    cache: VecDeque<(usize, Vec<Event>)>,
    contents: Vec<Arc<Manifest>>,
    numbers: BTreeMap<(Digest, bool), usize>,
}

/// A [`LiveObject`] with numbers for its contents.
#[derive(Serialize, Deserialize)]
struct Stored(
    usize,
    usize,
    u32,
    Option<Arc<OwnerMetadata>>,
    Option<ReleaseKey>,
);

impl Spool {
    pub fn new() -> io::Result<Self> {
        let (chunks, open, cache, contents, numbers) = Default::default();
        Ok(Self {
            file: tempfile::tempfile()?,
            chunks,
            open,
            cache,
            contents,
            numbers,
        })
    }

    pub fn len(&self) -> usize {
        self.chunks.len() * CHUNK + self.open.len()
    }

    pub fn push(&mut self, event: Event) -> io::Result<()> {
        let time = event.t;
        self.open.push(event);
        if self.open.len() < CHUNK {
            return Ok(());
        }
        let (events, mut bytes) = (std::mem::take(&mut self.open), Vec::new());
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
        self.remember(self.chunks.len() - 1, events);
        Ok(())
    }

    /// How many events there are up to and including `time`.
    pub fn count_until(&mut self, time: Time) -> io::Result<usize> {
        let chunk = self.chunks.partition_point(|(_, last)| *last <= time);
        Ok(chunk * CHUNK + self.chunk(chunk)?.partition_point(|event| event.t <= time))
    }

    /// Calls `visit` with each event in `range` and its index; with `only`, just those of that cluster.
    pub fn read(
        &mut self,
        range: Range<usize>,
        only: Option<ClusterId>,
        mut visit: impl FnMut(usize, &Event),
    ) -> io::Result<()> {
        for chunk in range.start / CHUNK..range.end.min(self.len()).div_ceil(CHUNK) {
            let is_at_hand =
                chunk == self.chunks.len() || self.cache.iter().any(|(known, _)| *known == chunk);
            let mut offer = |index: usize, event: &Event| {
                let cluster = event.cluster.as_ref().map(|cluster| cluster.id);
                if range.contains(&index) && (only.is_none() || only == cluster) {
                    visit(index, event);
                }
            };
            if only.is_some() && !is_at_hand {
                self.decode(chunk, only)?
                    .iter()
                    .for_each(|(index, event)| offer(*index, event));
            } else {
                (chunk * CHUNK..)
                    .zip(self.chunk(chunk)?)
                    .for_each(|(index, event)| offer(index, event));
            }
        }
        Ok(())
    }

    fn chunk(&mut self, chunk: usize) -> io::Result<&[Event]> {
        if chunk == self.chunks.len() {
            return Ok(&self.open);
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
        self.remember(chunk, events);
        Ok(&self.cache[0].1)
    }

    fn remember(&mut self, chunk: usize, events: Vec<Event>) {
        self.cache.push_front((chunk, events));
        self.cache.truncate(CACHED_CHUNKS);
    }

    fn decode(&mut self, chunk: usize, only: Option<ClusterId>) -> io::Result<Vec<(usize, Event)>> {
        let bytes = &self.chunks[chunk].0;
        self.file.seek(SeekFrom::Start(bytes.start))?;
        let text = io::read_to_string((&self.file).take(bytes.end - bytes.start))?;
        let mut events = Vec::new();
        for (index, line) in (chunk * CHUNK..).zip(text.lines()) {
            let (id, json) = line.split_once(' ').ok_or(io::ErrorKind::InvalidData)?;
            let id = ClusterId(id.parse().map_err(io::Error::other)?);
            if only.is_none_or(|only| only == id) {
                let (mut event, stored): (Event, Option<Stored>) = serde_json::from_str(json)?;
                event.cluster.iter_mut().for_each(|cluster| cluster.id = id);
                if let Change::Resource { object, .. } = &mut event.change {
                    *object = stored.map(|stored| self.restore(stored));
                }
                events.push((index, event));
            }
        }
        Ok(events)
    }

    fn store(&mut self, event: &Event) -> Option<Stored> {
        let Change::Resource {
            object: Some(object),
            ..
        } = &event.change
        else {
            return None;
        };
        let [manifest, applied] = [&object.manifest, &object.applied].map(|content| {
            *self
                .numbers
                .entry((content.digest(), content.hidden().is_empty()))
                .or_insert_with(|| {
                    self.contents.push(content.clone());
                    self.contents.len() - 1
                })
        });
        Some(Stored(
            manifest,
            applied,
            object.generation,
            object.stamp.clone(),
            object.release.clone(),
        ))
    }

    fn restore(&self, Stored(manifest, applied, generation, stamp, release): Stored) -> LiveObject {
        let (manifest, applied) = (
            self.contents[manifest].clone(),
            self.contents[applied].clone(),
        );
        LiveObject {
            manifest,
            applied,
            stamp,
            release,
            generation,
        }
    }
}
