//! The redb file: the rows as of the last fold, the format's version and the journal's epoch.

use anyhow::{Context, bail};
use redb::{Database, ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition};
use rouse_core::rows::{Changes, FORMAT};

const ROWS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("rows");
const EPOCH: TableDefinition<(), u128> = TableDefinition::new("epoch");
/// Holds `format`. Every version of Rouse must be able to read this table.
const META: TableDefinition<&str, u32> = TableDefinition::new("meta");

pub type Table = ReadOnlyTable<&'static [u8], &'static [u8]>;

pub struct Tree(Database);

#[derive(Debug, thiserror::Error)]
#[error("a newer Rouse wrote it, in format {0}, and this one reads up to format {FORMAT}")]
pub struct TooNew(u32);

impl Tree {
    /// An empty database is made a store.
    pub fn new(database: Database) -> anyhow::Result<Self> {
        let (transaction, tree) = (database.begin_read()?, Self(database));
        if transaction.list_tables()?.next().is_none() {
            return tree.fold([]).map(|()| tree);
        }
        let meta = transaction.open_table(META).context("it is not a store of Rouse's")?;
        match meta.get("format")?.map(|format| format.value()) {
            Some(FORMAT) => Ok(tree),
            Some(newer) if newer > FORMAT => bail!(TooNew(newer)),
            _ => bail!("it has no format version"),
        }
    }

    /// Commits `changes`, in order, and begins a new epoch.
    pub fn fold<'a>(&self, changes: impl IntoIterator<Item = &'a Changes>) -> anyhow::Result<()> {
        let mut transaction = self.0.begin_write()?;
        // Without this, opening after a crash would read the whole file.
        transaction.set_quick_repair(true);
        transaction.open_table(META)?.insert("format", FORMAT)?;
        transaction.open_table(EPOCH)?.insert((), u128::from_ne_bytes(rouse_os::random()))?;
        let mut rows = transaction.open_table(ROWS)?;
        for (key, value) in changes.into_iter().flatten() {
            match value {
                Some(value) => rows.insert(&key[..], &value[..])?,
                None => rows.remove(&key[..])?,
            };
        }
        drop(rows);
        Ok(transaction.commit()?)
    }

    /// The rows, and the epoch of the journal that follows them.
    pub fn latest(&self) -> anyhow::Result<(Table, u128)> {
        let transaction = self.0.begin_read()?;
        let epoch = transaction.open_table(EPOCH)?.get(())?.context("it has no epoch")?.value();
        Ok((transaction.open_table(ROWS)?, epoch))
    }
}
