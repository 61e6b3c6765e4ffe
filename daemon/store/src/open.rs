//! Opens the store's files by path, after checking them without a write.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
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
        // What is in the log follows rows that are gone, and a new store would overwrite it.
        let is_new = is_empty(path);
        if is_new && !is_empty(&wal_path(path)) {
            return Err(OpenError {
                path: path.into(),
                cause: StoreError::TreeLost,
                is_new: false,
            });
        }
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

pub(crate) fn is_empty(path: &Path) -> bool {
    path.metadata().map_or_else(|error| error.kind() == ErrorKind::NotFound, |it| it.len() == 0)
}

pub(crate) fn wal_path(tree: &Path) -> PathBuf {
    tree.with_added_extension("journal")
}

fn open_files(
    path: &Path,
    is_new: bool,
    migrations: &'static [Migration],
) -> Result<Store, StoreError> {
    let (tree_path, wal_path) = (path.to_owned(), wal_path(path));
    let (had_wal, newest) = (wal_path.exists(), newest_format(migrations));
    let wal_file = private_file(&wal_path)?;
    if !is_new {
        verify(read_only_tree(path, newest)?, CowBackend::new(wal_file)?, newest)?;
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

/// Opens the tree without changing its file, which redb would do.
pub(crate) fn read_only_tree(path: &Path, newest: u32) -> Result<Tree, StoreError> {
    let (file, mut builder) = (File::open(path)?, builder());
    builder.set_check_integrity_on_open(file.metadata()?.len() <= VERIFIED_BYTES);
    Tree::open(builder.create_with_backend(CowBackend::new(file)?)?, newest)
}

/// Checks that the log can be replayed, and the open work read.
pub(crate) fn verify(tree: Tree, wal: CowBackend, newest: u32) -> Result<(), StoreError> {
    let is_current = tree.format()? == newest;
    let files = Files::recover(tree, Arc::new(wal), wal::CAPACITY)?;
    // The core can't read older rows. Their migration makes this check before it commits.
    if is_current { files.snapshot().check_open_work() } else { Ok(()) }
}

pub(crate) fn private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}
