//! The event log. A row holds the events of one commit, a line each: the thread's number (0 for
//! none), a space, and the event as subscribers get it. So sending one takes no parsing.

use std::io::Write;

use rouse_api::{Payload, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Batch, Rows, Tables, key};
use crate::ThreadNo;

/// A commit whose events exceed this size takes several rows.
const ROW_BYTES: usize = 64 << 10;

/// The events that have no row yet.
#[derive(Debug, Default)]
pub(super) struct PendingChunk {
    lines: Vec<u8>,
    last: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope<Id, Body> {
    sequence: u64,
    thread_id: Option<Id>,
    occurred_at: Timestamp,
    #[serde(flatten)]
    body: Body,
}

/// An event whose payload has been removed.
#[derive(Serialize, Deserialize)]
struct Redacted {
    r#type: String,
    #[serde(skip_deserializing)]
    payload: serde_json::Map<String, serde_json::Value>,
}

pub struct LogEntry<'a> {
    pub sequence: u64,
    pub thread: Option<ThreadNo>,
    /// A JSON object.
    pub json: &'a [u8],
}

/// One row of the log.
pub struct LogChunk {
    pub last: u64,
    lines: Vec<u8>,
}

impl LogChunk {
    pub fn entries(&self) -> impl Iterator<Item = LogEntry<'_>> {
        // Each subscriber does this for each commit.
        let ends = || memchr::memchr_iter(b'\n', &self.lines);
        let (first, mut start) = (self.last.saturating_sub(ends().count() as u64), 0);
        ends().chain([self.lines.len()]).zip(first..).map(move |(end, sequence)| {
            let line = &self.lines[std::mem::replace(&mut start, end + 1)..end];
            let space = line.iter().position(|&byte| byte == b' ').unwrap_or(0);
            let thread = str::from_utf8(&line[..space]).ok().and_then(|no| no.parse().ok());
            let json = line.get(space + 1..).unwrap_or_default();
            LogEntry { sequence, thread: thread.filter(|&no| no != 0).map(ThreadNo), json }
        })
    }

    pub fn bytes(&self) -> usize {
        self.lines.len()
    }

    /// When its last event occurred.
    pub(crate) fn time(&self) -> Option<u64> {
        Some(self.entries().last()?.redacted()?.occurred_at.0)
    }
}

impl LogEntry<'_> {
    fn redacted(&self) -> Option<Envelope<String, Redacted>> {
        serde_json::from_slice(self.json).ok()
    }
}

impl<'a> Tables<'a> {
    /// The sequence of the latest event.
    pub fn sequence(self) -> u64 {
        match self.scan_back(key::under(vec![key::EVENTS])).next() {
            Some((key, _)) => key::sequence(&key),
            None => self.globals().pruned_through,
        }
    }

    /// The rows that hold events after `sequence`. The first may begin earlier.
    pub fn log_after(self, sequence: u64) -> impl Iterator<Item = LogChunk> + 'a {
        self.scan(key::events(sequence.saturating_add(1))..key::events(u64::MAX))
            .map(|(key, lines)| LogChunk { last: key::sequence(&key), lines })
    }
}

impl Batch {
    pub(crate) fn log(
        &mut self,
        sequence: u64,
        thread: Option<(ThreadNo, &str)>,
        now: u64,
        body: &Payload,
    ) {
        let before = self.log.lines.len();
        let (no, thread_id) = thread.unzip();
        self.threads.extend(no.filter(|no| self.threads.last() != Some(no)));
        let event = Envelope { sequence, thread_id, occurred_at: Timestamp(now), body };
        write_line(&mut self.log.lines, no, &event);
        if before > 0 && self.log.lines.len() > ROW_BYTES {
            let line = self.log.lines.split_off(before).split_off(1);
            self.seal_log();
            self.log.lines = line;
        }
        self.log.last = sequence;
    }

    pub(super) fn seal_log(&mut self) {
        let PendingChunk { lines, last } = std::mem::take(&mut self.log);
        if !lines.is_empty() {
            self.put_bytes(key::events(last), lines);
        }
    }

    /// Removes the payloads of the events of `threads`, in about `bytes` of the log after
    /// `sequence`. Returns the last event that it read.
    pub(crate) fn scrub_log(
        &mut self,
        below: &dyn Rows,
        threads: &[ThreadNo],
        sequence: u64,
        bytes: usize,
    ) -> Option<u64> {
        self.seal_log();
        let threads: std::collections::HashSet<_> = threads.iter().collect();
        let is_deleted = |entry: &LogEntry| entry.thread.is_some_and(|no| threads.contains(&no));
        let scrub = |chunk: LogChunk| {
            let mut lines = Vec::new();
            for entry in chunk.entries() {
                match is_deleted(&entry).then(|| entry.redacted()).flatten() {
                    Some(redacted) => write_line(&mut lines, entry.thread, &redacted),
                    None => start_line(&mut lines, entry.thread).extend(entry.json),
                }
            }
            (chunk.last, lines)
        };
        let (mut read, mut reached) = (0, None);
        let chunks = self.over(below).log_after(sequence).take_while(|chunk| {
            let has_room = read < bytes;
            if has_room {
                (read, reached) = (read + chunk.bytes(), Some(chunk.last));
            }
            has_room
        });
        let scrubbed: Vec<_> = chunks
            .filter(|chunk| chunk.entries().any(|entry| is_deleted(&entry)))
            .map(scrub)
            .collect();
        for (last, lines) in scrubbed {
            self.put_bytes(key::events(last), lines);
        }
        reached
    }
}

fn start_line(lines: &mut Vec<u8>, thread: Option<ThreadNo>) -> &mut Vec<u8> {
    let separator = if lines.is_empty() { "" } else { "\n" };
    write!(lines, "{separator}{} ", thread.map_or(0, |no| no.0)).expect("a vector takes any write");
    lines
}

fn write_line(lines: &mut Vec<u8>, thread: Option<ThreadNo>, event: &impl Serialize) {
    serde_json::to_writer(start_line(lines, thread), event).expect("events have string keys");
}
