//! Brings a store of an older format up to date.
//!
//! All the steps run in one redb transaction, which also takes in the write-ahead log. So after a
//! crash or a failed step the store is whole, in either its old format or the newest.

use redb::{ReadableTable, Table, TableDefinition, WriteTransaction};
use rouse_core::Rows;
use rouse_core::rows::{Direction, FORMAT};

use crate::error::StoreError;
use crate::snapshot::Snapshot;
use crate::tree::{self, ROWS};

/// The first goes from format 1 to format 2, and so on. The array's length makes a higher
/// [`FORMAT`] a compile error until it has its migration.
pub const MIGRATIONS: [Migration; FORMAT as usize - 1] = [order_receipts];

/// Reads the rows of one format, and edits them into the next. It does not see its own edits. It
/// reports a row that it can't parse with [`Rows::poison`].
pub type Migration = fn(&dyn Rows, &mut Edits) -> Result<(), StoreError>;

/// Holds one step's edits, so that their size is not bounded by memory. It is never committed.
const EDITS: TableDefinition<&[u8], Option<&[u8]>> = TableDefinition::new("migration");

pub struct Edits<'a>(Table<'a, &'static [u8], Option<&'static [u8]>>);

impl Edits<'_> {
    /// Gives `key` a new value. `None` removes its row.
    pub fn set(&mut self, key: &[u8], value: Option<&[u8]>) -> Result<(), StoreError> {
        self.0.insert(key, value)?;
        Ok(())
    }
}

/// The format that the last of `migrations` leads to.
pub fn newest_format(migrations: &[Migration]) -> u32 {
    migrations.len() as u32 + 1
}

/// Migrates the rows in `transaction` from format `from`, and checks that the core can load them.
pub fn run(
    transaction: &WriteTransaction,
    from: u32,
    migrations: &[Migration],
) -> Result<(), StoreError> {
    for (format, migration) in (1..).zip(migrations).skip_while(|(format, _)| *format < from) {
        tracing::info!("migrating the store from format {format} to format {}", format + 1);
        step(transaction, *migration)?;
    }
    Snapshot::of_table(transaction.open_table(ROWS)?).check_open_work()?;
    tree::set_format(transaction, newest_format(migrations))
}

fn step(transaction: &WriteTransaction, migration: Migration) -> Result<(), StoreError> {
    let mut edits = Edits(transaction.open_table(EDITS)?);
    Snapshot::of_table(transaction.open_table(ROWS)?)
        .checked(|old| migration(old, &mut edits))??;
    let mut rows = transaction.open_table(ROWS)?;
    for edit in edits.0.iter()? {
        let (key, value) = edit?;
        tree::set_row(&mut rows, key.value(), value.value())?;
    }
    transaction.delete_table(edits.0)?;
    Ok(())
}

/// From format 1, which kept each receipt under its command's id. Values need no change, since a
/// plain one is still valid.
fn order_receipts(old: &dyn Rows, edits: &mut Edits) -> Result<(), StoreError> {
    #[derive(serde::Deserialize)]
    struct Receipt {
        at: u64,
    }
    for (key, row) in old.scan(b"c".into()..b"d".into(), Direction::Forwards) {
        // Damage to an old receipt must not lock the user out. It could never be read anyway.
        let at = serde_json::from_slice(&row).map_or(0, |it: Receipt| it.at).to_be_bytes();
        let hash = blake3::hash(&key[1..]);
        let hash = &hash.as_bytes()[..16];
        edits.set(&[b"r", &at[..], hash].concat(), Some(&row))?;
        edits.set(&[b"h", hash].concat(), Some(&at))?;
        edits.set(&key, None)?;
    }
    Ok(())
}
