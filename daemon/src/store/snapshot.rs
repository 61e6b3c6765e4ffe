use std::cell::OnceCell;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::bail;
use redb::{ReadOnlyTable, ReadableDatabase, ReadableTable, StorageError};
use rouse_core::Rows;
use rouse_core::rows::{Direction, Key, Scan, directed};

use super::{ROWS, unpanicked};

/// The rows as of one commit.
pub struct Snapshot {
    table: ReadOnlyTable<&'static [u8], &'static [u8]>,
    poison: OnceCell<String>,
    /// Tells the store that it must be reopened.
    is_broken: Arc<AtomicBool>,
}

impl Snapshot {
    pub(super) fn of(
        database: &impl ReadableDatabase,
        is_broken: Arc<AtomicBool>,
    ) -> anyhow::Result<Self> {
        Ok(Self {
            table: database.begin_read()?.open_table(ROWS)?,
            poison: OnceCell::new(),
            is_broken,
        })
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
        Some(self.or_poison(self.table.get(key))??.value().into())
    }

    fn scan(&self, keys: Range<Key>, direction: Direction) -> Scan<'_> {
        let range = self.or_poison(self.table.range(&keys.start[..]..&keys.end[..]));
        let rows = range.into_iter().flat_map(move |range| directed(range, direction));
        let rows = rows.map_while(|row| self.or_poison(row));
        Box::new(rows.map(|(key, value)| (key.value().into(), value.value().into())))
    }

    fn poison(&self, cause: String) {
        self.poison.get_or_init(|| cause);
    }
}
