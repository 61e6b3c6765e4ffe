//! The least that a durable write costs on this disk.

use std::os::unix::fs::FileExt;
use std::time::Duration;

use redb::{Database, TableDefinition};

use crate::drive::TEXT;
use crate::measure::timed;

/// Overwrites 4 KiB, and waits for the disk.
pub fn sync_probe() -> impl FnMut() -> Duration {
    let file = tempfile::tempfile().unwrap();
    move || timed(|| file.write_all_at(&[1; 4096], 0).and_then(|()| file.sync_data()).unwrap())
}

/// Commits one new row to redb, with its default settings, which are durable.
pub fn commit_probe() -> impl FnMut() -> Duration {
    const ROWS: TableDefinition<u64, &str> = TableDefinition::new("rows");
    // The file is unlinked at once, and stays open.
    let database = Database::create(tempfile::NamedTempFile::new().unwrap()).unwrap();
    let mut key = 0;
    move || {
        key += 1;
        timed(|| {
            let transaction = database.begin_write().unwrap();
            transaction.open_table(ROWS).unwrap().insert(key, TEXT).unwrap();
            transaction.commit().unwrap();
        })
    }
}
