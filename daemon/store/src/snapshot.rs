//! Consistent reads, which run beside the writer.

use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use redb::{ReadableTable, StorageError};
use rouse_core::rows::{Changes, Direction, Key, Scan, directed, overlaid};
use rouse_core::{Core, CoreConfig, Rows};

use crate::compress::decompress;
use crate::error::{StoreError, catch_panic};
use crate::tree::RowTable;

/// The tree's rows, overlaid with the changes that are only in the write-ahead log.
pub struct View<T = RowTable> {
    pub table: Arc<T>,
    /// The log's changes, oldest first. There are several only while snapshots hold older ones.
    pub layers: Vec<Arc<Changes>>,
}

impl Clone for View {
    fn clone(&self) -> Self {
        Self { table: self.table.clone(), layers: self.layers.clone() }
    }
}

impl View {
    /// Adds a commit. It merges only layers that no snapshot holds, and never copies one.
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
pub struct Snapshot<T = RowTable> {
    view: View<T>,
    /// The cause of the first failed read.
    poison: OnceCell<String>,
    /// Shared with the store, and set when the disk fails a read.
    needs_reopen: Arc<AtomicBool>,
}

impl<T: ReadableTable<&'static [u8], &'static [u8]>> Snapshot<T> {
    pub(crate) fn new(view: View<T>, needs_reopen: Arc<AtomicBool>) -> Self {
        Self { view, poison: OnceCell::new(), needs_reopen }
    }

    /// Reads a table that has no log over it, such as that of a migration's transaction.
    pub(crate) fn of_table(table: T) -> Self {
        Self::new(View { table: Arc::new(table), layers: Vec::new() }, Arc::default())
    }

    /// Returns the result of `read` if it can be trusted: all reads worked, and it did not panic.
    pub fn checked<R>(&self, read: impl FnOnce(&Self) -> R) -> Result<R, StoreError> {
        let found = catch_panic(|| Ok(read(self)));
        match self.poison.get() {
            Some(cause) => Err(StoreError::Poisoned(cause.clone())),
            None => found,
        }
    }

    /// Checks that the core can load what it reads at start-up.
    pub(crate) fn check_open_work(&self) -> Result<(), StoreError> {
        self.checked(|rows| drop(Core::load(rows, CoreConfig::default())))
    }

    fn value(&self, key: &[u8], stored: &[u8]) -> Option<Vec<u8>> {
        let damaged = |error| format!("the row {} is damaged: {error}", key.escape_ascii());
        decompress(stored, usize::MAX)
            .map(Vec::from)
            .map_err(|error| self.poison(damaged(error)))
            .ok()
    }

    fn or_poison<R>(&self, result: redb::Result<R>) -> Option<R> {
        if let Err(StorageError::Io(_) | StorageError::PreviousIo) = result {
            self.needs_reopen.store(true, Ordering::Relaxed);
        }
        result.map_err(|error| self.poison(error.to_string())).ok()
    }
}

impl<T: ReadableTable<&'static [u8], &'static [u8]>> Rows for Snapshot<T> {
    fn get(&self, key: &[u8]) -> Option<Vec<u8>> {
        match self.view.layers.iter().rev().find_map(|layer| layer.get(key)) {
            Some(recent) => recent.clone(),
            None => self.value(key, self.or_poison(self.view.table.get(key))??.value()),
        }
    }

    fn scan(&self, keys: Range<Key>, direction: Direction) -> Scan<'_> {
        let range = self.or_poison(self.view.table.range(&keys.start[..]..&keys.end[..]));
        let rows = range.into_iter().flat_map(move |range| directed(range, direction));
        let flushed: Scan = Box::new(rows.map_while(|row| {
            let (key, value) = self.or_poison(row)?;
            Some((key.value().into(), self.value(key.value(), value.value())?))
        }));
        self.view
            .layers
            .iter()
            .fold(flushed, |below, layer| overlaid(layer, &keys, below, direction))
    }

    fn poison(&self, cause: String) {
        self.poison.get_or_init(|| cause);
    }
}
