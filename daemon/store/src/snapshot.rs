use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::bail;
use redb::{ReadableTable, StorageError};
use rouse_core::Rows;
use rouse_core::rows::{Changes, Direction, Key, Scan, directed, overlaid};

use super::tree::Table;
use super::unpanicked;

/// The tree, and over it what is only in the journal.
#[derive(Clone)]
pub struct View {
    pub table: Arc<Table>,
    /// Oldest first. There are several only while snapshots hold the older ones.
    pub layers: Vec<Arc<Changes>>,
}

impl View {
    /// Never copies a layer, nor changes one that a snapshot has.
    pub fn add(&mut self, changes: &Changes) {
        self.layers.push(Arc::new(changes.clone()));
        while let [.., older, newer] = &mut self.layers[..]
            && let Some((older, newer)) = Arc::get_mut(older).zip(Arc::get_mut(newer))
        {
            older.extend(std::mem::take(newer));
            self.layers.pop();
        }
    }
}

/// The rows as of one commit.
pub struct Snapshot {
    view: View,
    poison: OnceCell<String>,
    /// Tells the store that it must be reopened.
    is_broken: Arc<AtomicBool>,
}

impl Snapshot {
    pub(super) fn new(view: View, is_broken: Arc<AtomicBool>) -> Self {
        Self { view, poison: OnceCell::new(), is_broken }
    }

    /// What `read` returns, if it can be trusted: all its reads worked, and it did not panic.
    pub fn checked<T>(&self, read: impl FnOnce(&Self) -> T) -> anyhow::Result<T> {
        let found = unpanicked(|| Ok(read(self)));
        match self.poison.get() {
            Some(cause) => bail!("{cause}"),
            None => found,
        }
    }

    fn or_poison<T>(&self, result: redb::Result<T>) -> Option<T> {
        if let Err(StorageError::Io(_) | StorageError::PreviousIo) = result {
            self.is_broken.store(true, Ordering::Relaxed);
        }
        result.map_err(|error| self.poison(error.to_string())).ok()
    }
}

impl Rows for Snapshot {
    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        match self.view.layers.iter().rev().find_map(|layer| layer.get(key)) {
            Some(recent) => recent.clone(),
            None => Some(self.or_poison(self.view.table.get(key))??.value().into()),
        }
    }

    fn scan(&self, keys: Range<Key>, direction: Direction) -> Scan<'_> {
        let range = self.or_poison(self.view.table.range(&keys.start[..]..&keys.end[..]));
        let rows = range.into_iter().flat_map(move |range| directed(range, direction));
        let rows = rows.map_while(|row| self.or_poison(row));
        let folded: Scan =
            Box::new(rows.map(|(key, value)| (key.value().into(), value.value().into())));
        self.view
            .layers
            .iter()
            .fold(folded, |below, layer| overlaid(layer, &keys, below, direction))
    }

    fn poison(&self, cause: String) {
        self.poison.get_or_init(|| cause);
    }
}
