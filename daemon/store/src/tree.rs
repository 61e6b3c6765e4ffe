//! The redb file: the rows as of the last flush, the format's version and the log's epoch.

use redb::{
    Builder, Database, ReadOnlyTable, ReadableDatabase, ReadableTable, Table, TableDefinition,
    WriteTransaction,
};
use rouse_core::rows::Changes;

use crate::compress::compress;
use crate::error::StoreError;

pub const ROWS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("rows");
const EPOCH: TableDefinition<(), u128> = TableDefinition::new("epoch");
/// Holds `format`. Every version of Rouse must be able to read this table.
const META: TableDefinition<&str, u32> = TableDefinition::new("meta");

/// The size of redb's own cache. The system's page cache does the rest.
const CACHE_BYTES: usize = 8 << 20;
/// A longer value is compressed.
const PLAIN_BYTES: usize = 1024;

pub type RowTable = ReadOnlyTable<&'static [u8], &'static [u8]>;

pub struct Tree(Database);

impl Tree {
    /// Accepts a store of any format up to `newest`. An empty database becomes one of that format.
    pub fn open(database: Database, newest: u32) -> Result<Self, StoreError> {
        let is_empty = database.begin_read()?.list_tables()?.next().is_none();
        let tree = Self(database);
        if is_empty {
            let transaction = tree.begin_flush([])?;
            set_format(&transaction, newest)?;
            transaction.commit()?;
        }
        match tree.format()? {
            found if found > newest => Err(StoreError::TooNew { found, newest }),
            _ => Ok(tree),
        }
    }

    pub fn format(&self) -> Result<u32, StoreError> {
        let meta = self.0.begin_read()?.open_table(META).map_err(StoreError::Foreign)?;
        let format = meta.get("format")?.map(|format| format.value());
        format.filter(|&format| format > 0).ok_or(StoreError::NoFormat)
    }

    /// Begins a transaction that applies `changes` in order and starts a new epoch.
    pub fn begin_flush<'a>(
        &self,
        changes: impl IntoIterator<Item = &'a Changes>,
    ) -> Result<WriteTransaction, StoreError> {
        let mut transaction = self.0.begin_write()?;
        // Without this, opening after a crash would read the whole file.
        transaction.set_quick_repair(true);
        transaction.open_table(EPOCH)?.insert((), u128::from_ne_bytes(rouse_os::random()))?;
        let mut rows = transaction.open_table(ROWS)?;
        for (key, value) in changes.into_iter().flatten() {
            set_row(&mut rows, key, value.as_deref())?;
        }
        drop(rows);
        Ok(transaction)
    }

    /// The rows, and the epoch of the log records that follow them.
    pub fn latest(&self) -> Result<(RowTable, u128), StoreError> {
        let transaction = self.0.begin_read()?;
        let epoch = transaction.open_table(EPOCH)?.get(())?.ok_or(StoreError::NoEpoch)?.value();
        Ok((transaction.open_table(ROWS)?, epoch))
    }
}

pub fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(CACHE_BYTES);
    builder
}

pub fn set_format(transaction: &WriteTransaction, format: u32) -> Result<(), StoreError> {
    transaction.open_table(META)?.insert("format", format)?;
    Ok(())
}

/// `None` removes the row.
pub fn set_row(
    rows: &mut Table<&'static [u8], &'static [u8]>,
    key: &[u8],
    value: Option<&[u8]>,
) -> Result<(), StoreError> {
    match value {
        Some(value) => rows.insert(key, &*compress(value, PLAIN_BYTES)?)?,
        None => rows.remove(key)?,
    };
    Ok(())
}
