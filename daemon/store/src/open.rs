//! Opens the store's files by path, after checking them without a write.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Arc;

use redb::backends::FileBackend;

use crate::cow::CowBackend;
use crate::error::{OpenError, StoreError, catch_panic};
use crate::migrate::{MIGRATIONS, Migration, newest_format};
use crate::tree::{Tree, builder};
use crate::{Files, Store, wal};

/// Every page of a store up to this size is verified at start-up. Of a larger one only the open
/// work is read, so that start-up does not grow with history.
const VERIFIED_BYTES: u64 = 8 << 20;

impl Store {
    /// Opens the store, or creates it. One of an older format is migrated. One that is damaged or
    /// too new is refused, and left as it is.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        Self::open_with(path, &MIGRATIONS)
    }

    pub(crate) fn open_with(
        path: &Path,
        migrations: &'static [Migration],
    ) -> Result<Self, OpenError> {
        let is_new = (path.metadata())
            .map_or_else(|error| error.kind() == ErrorKind::NotFound, |found| found.len() == 0);
        tracing::debug!(path = %path.display(), is_new, "opening the store");
        catch_panic(|| open_files(path, is_new, migrations)).map_err(|cause| {
            if is_new {
                // The next start would take a half-made file for a damaged store.
                let _ = std::fs::remove_file(path);
            }
            OpenError { path: path.into(), cause, is_new }
        })
    }
}

fn open_files(
    path: &Path,
    is_new: bool,
    migrations: &'static [Migration],
) -> Result<Store, StoreError> {
    let (tree_path, wal_path) = (path.to_owned(), path.with_added_extension("journal"));
    let (had_wal, newest) = (wal_path.exists(), newest_format(migrations));
    let wal_file = private_file(&wal_path)?;
    if !is_new {
        verify(File::open(path)?, wal_file, newest)?;
    }
    let store = Store::with(move || {
        let database =
            builder().create_with_backend(FileBackend::new(private_file(&tree_path)?))?;
        let wal = Arc::new(FileBackend::new(private_file(&wal_path)?));
        Files::recover(Tree::open(database, newest)?, wal, wal::CAPACITY)?.migrated(migrations)
    })?;
    if let Some(folder) = path.parent().filter(|_| is_new || !had_wal) {
        File::open(folder)?.sync_all()?;
    }
    Ok(store)
}

/// Checks a store without changing its files, which opening it would do.
fn verify(tree: File, wal: File, newest: u32) -> Result<(), StoreError> {
    let mut builder = builder();
    builder.set_check_integrity_on_open(tree.metadata()?.len() <= VERIFIED_BYTES);
    let tree = Tree::open(builder.create_with_backend(CowBackend::new(tree)?)?, newest)?;
    let is_current = tree.format()? == newest;
    let files = Files::recover(tree, Arc::new(CowBackend::new(wal)?), wal::CAPACITY)?;
    // The core can't read older rows. Their migration makes this check before it commits.
    if is_current { files.snapshot().check_open_work() } else { Ok(()) }
}

fn private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}
