//! Copies a snapshot to a new store, while the writer goes on.

use std::path::Path;

use anyhow::{Context, ensure};
use redb::backends::FileBackend;
use rouse_core::rows::{Changes, Direction};
use rouse_core::{Rows, Tables};
use rouse_protocol::method::BackedUp;
use rouse_protocol::{Refusal, RefusalCode};

use super::tree::Tree;
use super::{Snapshot, Store, builder};

/// In one commit of the copy.
const STRIDE_BYTES: usize = 8 << 20;

impl Store {
    /// The file appears whole, or not at all.
    pub fn back_up(&self, path: &Path) -> Result<BackedUp, Refusal> {
        self.read(|snapshot| {
            copy(snapshot, path).map_err(|cause| {
                let message = format!("Can't write a backup to {}: {cause:#}.", path.display());
                Refusal::new(RefusalCode::InvalidValue, message)
                    .hint("name a new file, in a folder that exists and has room")
            })
        })
    }
}

fn copy(snapshot: &Snapshot, path: &Path) -> anyhow::Result<BackedUp> {
    ensure!(path.is_absolute(), "the path is not absolute");
    ensure!(path.symlink_metadata().is_err(), "there is a file already");
    let folder = path.parent().context("it has no folder")?;
    let draft = tempfile::Builder::new().prefix(".rouse-backup-").tempfile_in(folder)?;
    let copy = Tree::new(builder().create_with_backend(FileBackend::new(draft.reopen()?))?)?;
    snapshot.checked(|rows| {
        let (mut changes, mut bytes) = (Changes::new(), 0);
        for (key, value) in rows.scan(vec![0]..vec![u8::MAX], Direction::Forwards) {
            bytes += key.len() + value.len();
            changes.insert(key, Some(value));
            if bytes > STRIDE_BYTES {
                copy.fold([&std::mem::take(&mut changes)])?;
                bytes = 0;
            }
        }
        copy.fold([&changes])
    })??;
    drop(copy);
    let bytes = draft.persist_noclobber(path)?.metadata()?.len();
    std::fs::File::open(folder)?.sync_all()?;
    Ok(BackedUp { sequence: Tables::new(snapshot).sequence(), bytes })
}
