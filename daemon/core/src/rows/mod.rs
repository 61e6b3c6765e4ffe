//! The layout of the state in an ordered map of bytes. The store knows nothing of what a row means.

pub(crate) mod jobs;
pub(crate) mod key;
pub mod log;
mod tables;

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::ops::Range;

pub use self::tables::Tables;
use crate::ThreadNo;
use crate::effect::Effect;
use crate::model::codec::{self, Stored};

/// Raised when stored rows change in a way that an older Rouse would misread.
pub const FORMAT: u32 = 2;

pub type Key = Vec<u8>;
pub type Row = (Key, Vec<u8>);
pub type Scan<'a> = Box<dyn Iterator<Item = Row> + 'a>;

/// New values by key. `None` removes a row.
pub type Changes = BTreeMap<Key, Option<Vec<u8>>>;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Direction {
    Forwards,
    Backwards,
}

/// A read-only view of the store.
///
/// Reads don't fail. One that goes wrong finds nothing and poisons the view, and whoever made the
/// view then discards all that was derived from it.
pub trait Rows {
    fn get(&self, key: &[u8]) -> Option<Vec<u8>>;
    fn scan(&self, keys: Range<Key>, direction: Direction) -> Scan<'_>;
    fn poison(&self, cause: String);
}

/// A store in memory.
impl Rows for BTreeMap<Key, Vec<u8>> {
    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        BTreeMap::get(self, key).cloned()
    }

    fn scan(&self, keys: Range<Key>, direction: Direction) -> Scan<'_> {
        directed(self.range(keys).map(|(key, value)| (key.clone(), value.clone())), direction)
    }

    fn poison(&self, cause: String) {
        panic!("{cause}");
    }
}

pub fn directed<'a, T>(
    items: impl DoubleEndedIterator<Item = T> + 'a,
    direction: Direction,
) -> Box<dyn Iterator<Item = T> + 'a> {
    match direction {
        Direction::Forwards => Box::new(items),
        Direction::Backwards => Box::new(items.rev()),
    }
}

/// The rows as they will be once `changes` are made.
#[derive(Clone, Copy)]
pub struct Overlay<'a> {
    pub changes: &'a Changes,
    pub below: &'a dyn Rows,
}

impl<'a> Overlay<'a> {
    fn into_scan(self, keys: Range<Key>, direction: Direction) -> Scan<'a> {
        if keys.is_empty() {
            return Box::new(std::iter::empty());
        }
        overlaid(self.changes, &keys, self.below.scan(keys.clone(), direction), direction)
    }
}

/// Merges `changes` into `below`, which is a scan of `keys`.
pub fn overlaid<'a>(
    changes: &'a Changes,
    keys: &Range<Key>,
    below: Scan<'a>,
    direction: Direction,
) -> Scan<'a> {
    let mut changes =
        directed(changes.range::<Key, _>(&keys.start..&keys.end), direction).peekable();
    let mut below = below.peekable();
    Box::new(std::iter::from_fn(move || {
        loop {
            let order = match (changes.peek(), below.peek()) {
                (None, _) => Ordering::Greater,
                (_, None) => Ordering::Less,
                (Some((a, _)), Some((b, _))) if direction == Direction::Forwards => (*a).cmp(b),
                (Some((a, _)), Some((b, _))) => b.cmp(a),
            };
            match order {
                Ordering::Greater => return below.next(),
                Ordering::Equal => drop(below.next()),
                Ordering::Less => {}
            }
            if let (key, Some(value)) = changes.next()? {
                return Some((key.clone(), value.clone()));
            }
        }
    }))
}

impl Rows for Overlay<'_> {
    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        self.changes.get(key).map_or_else(|| self.below.get(key), Clone::clone)
    }

    fn scan(&self, keys: Range<Key>, direction: Direction) -> Scan<'_> {
        self.into_scan(keys, direction)
    }

    fn poison(&self, cause: String) {
        self.below.poison(cause);
    }
}

/// The output of one or more steps, to be committed atomically.
#[derive(Debug, Default)]
pub struct Batch {
    changes: Changes,
    log: log::PendingChunk,
    threads: Vec<ThreadNo>,
    effects: Vec<Effect>,
    bytes: usize,
}

impl Batch {
    /// Roughly how much it will write.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// The threads that it has events of. One may be listed more than once.
    pub fn threads(&self) -> &[ThreadNo] {
        &self.threads
    }

    /// The rows to commit, and what to do once they are on disk.
    pub fn finish(mut self) -> (Changes, Vec<Effect>) {
        self.seal_log();
        (self.changes, self.effects)
    }

    pub(crate) fn over<'a>(&'a self, below: &'a dyn Rows) -> Tables<'a> {
        Tables(Overlay { changes: &self.changes, below })
    }

    pub(crate) fn put(&mut self, key: Key, value: &impl Stored) {
        self.put_bytes(key, codec::to_vec(value));
    }

    pub(crate) fn put_bytes(&mut self, key: Key, value: Vec<u8>) {
        self.bytes += key.len() + value.len();
        self.changes.insert(key, Some(value));
    }

    pub(crate) fn remove(&mut self, key: Key) {
        self.bytes += key.len();
        self.changes.insert(key, None);
    }

    /// Adds or removes an index row, which has no value.
    pub(crate) fn mark(&mut self, key: Key, present: bool) {
        if present { self.put_bytes(key, Vec::new()) } else { self.remove(key) }
    }

    pub(crate) fn remove_all(&mut self, below: &dyn Rows, keys: Range<Key>) {
        let found: Vec<Key> = self.over(below).scan(keys).map(|(key, _)| key).collect();
        found.into_iter().for_each(|key| self.remove(key));
    }

    pub(crate) fn push_effect(&mut self, effect: Effect) {
        self.effects.push(effect);
    }
}
