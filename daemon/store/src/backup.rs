//! Copies a snapshot to a new store, while the writer goes on.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use redb::backends::FileBackend;
use rouse_api::method::BackedUp;
use rouse_api::{Refusal, RefusalCode};
use rouse_core::rows::{Changes, Direction, FORMAT};
use rouse_core::{Rows, Tables};

use crate::tree::{Tree, builder};
use crate::{Snapshot, Store, StoreError};

/// The copy is committed in batches of this size, which bounds its memory.
const BATCH_BYTES: usize = 8 << 20;
const DRAFT_PREFIX: &str = ".rouse-backup-";

#[derive(Debug, thiserror::Error)]
enum BackupError {
    #[error("the path is not absolute")]
    RelativePath,
    #[error("there is a file already")]
    Exists,
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
}

impl Store {
    /// Writes a backup to `path`. The file appears whole, or not at all. Meanwhile the folder
    /// `drafts` has a link to its draft, for [`remove_drafts`].
    pub fn back_up(&self, path: &Path, drafts: &Path) -> Result<BackedUp, Refusal> {
        self.read(|snapshot| {
            let name = format!("{DRAFT_PREFIX}{:016x}", u64::from_ne_bytes(rouse_os::random()));
            let link = drafts.join(&name);
            // A backup is needed most when the home's disk is full, so it goes on without the link.
            let _ = rouse_os::home::private_dir(drafts)
                .and_then(|()| std::os::unix::fs::symlink(path.with_file_name(&name), &link));
            let written = write_backup(snapshot, path, &name);
            let _ = fs::remove_file(link);
            written.map_err(|cause| {
                let message = format!("Can't write a backup to {}: {cause}.", path.display());
                Refusal::new(RefusalCode::InvalidValue, message)
                    .hint("name a new file, in a folder that exists and has room")
            })
        })
    }
}

/// Removes the drafts of backups that the daemon's end cut short.
pub fn remove_drafts(drafts: &Path) {
    for link in drafts.read_dir().into_iter().flatten().flatten() {
        let is_draft = |path: &std::path::PathBuf| {
            path.file_name().is_some_and(|it| it.to_string_lossy().starts_with(DRAFT_PREFIX))
        };
        if let Some(draft) = link.path().read_link().ok().filter(is_draft) {
            let _ = fs::remove_file(draft);
            let _ = fs::remove_file(link.path());
        }
    }
}

fn write_backup(snapshot: &Snapshot, path: &Path, draft: &str) -> Result<BackedUp, BackupError> {
    if !path.is_absolute() {
        return Err(BackupError::RelativePath);
    }
    // Only `/` has no parent, and that exists.
    let folder = path.parent().filter(|_| path.symlink_metadata().is_err());
    let folder = folder.ok_or(BackupError::Exists)?;
    let temporary = tempfile::Builder::new().prefix(draft).rand_bytes(0).tempfile_in(folder)?;
    let file = temporary.reopen()?;
    snapshot.checked(|rows| copy_rows(rows, file))??;
    let bytes = temporary.persist_noclobber(path).map_err(io::Error::from)?.metadata()?.len();
    File::open(folder)?.sync_all()?;
    tracing::debug!(path = %path.display(), bytes, "wrote a backup");
    Ok(BackedUp { sequence: Tables::new(snapshot).sequence(), bytes })
}

fn copy_rows(rows: &Snapshot, file: File) -> Result<(), StoreError> {
    let copy = Tree::open(builder().create_with_backend(FileBackend::new(file))?, FORMAT)?;
    let (mut batch, mut bytes) = (Changes::new(), 0);
    for (key, value) in rows.scan(vec![0]..vec![u8::MAX], Direction::Forwards) {
        bytes += key.len() + value.len();
        batch.insert(key, Some(value));
        if bytes > BATCH_BYTES {
            copy.begin_flush([&std::mem::take(&mut batch)])?.commit()?;
            bytes = 0;
        }
    }
    Ok(copy.begin_flush([&batch])?.commit()?)
}
