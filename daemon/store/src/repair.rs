//! Makes a store usable again after damage to its log, or the loss of its tree.
//!
//! The commits after the damage are dropped even if they are intact, since each builds on the ones
//! before it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use redb::StorageBackend;
use rouse_core::Tables;
use rouse_core::rows::{FORMAT, Overlay};

use crate::cow::CowBackend;
use crate::error::{OpenError, StoreError, catch_panic};
use crate::open::{is_empty, private_file, read_only_tree, verify, wal_path};
use crate::record;

/// What a repair would drop. Making one changes no file.
#[derive(Debug)]
pub struct Repair {
    /// The rows from before the log are gone too, so the store starts empty.
    pub is_tree_lost: bool,
    /// How many of the dropped commits can still be read.
    pub readable_commits: usize,
    /// The events of those commits, each as a JSON object.
    pub events: Vec<Vec<u8>>,
    wal: PathBuf,
    bytes: Vec<u8>,
    /// The length of the log that is kept.
    kept: usize,
}

impl Repair {
    /// Returns `None` if the store is sound, and an error if a repair would not help.
    pub fn plan(path: &Path) -> Result<Option<Self>, OpenError> {
        catch_panic(|| plan(path)).map_err(|cause| OpenError {
            path: path.into(),
            cause,
            is_new: false,
        })
    }

    /// Cuts the log, once a copy of it and the dropped events are safe in the folder `salvage`.
    /// No daemon may be running.
    pub fn apply(&self, salvage: &Path) -> io::Result<()> {
        rouse_os::home::private_dir(salvage)?;
        let lines =
            Vec::from_iter(self.events.iter().flat_map(|it| it.iter().chain(b"\n")).copied());
        for (name, bytes) in [("journal", &self.bytes), ("events.jsonl", &lines)] {
            let mut file = private_file(&salvage.join(name))?;
            file.write_all(bytes)?;
            file.sync_all()?;
        }
        salvage.ancestors().take(2).try_for_each(|dir| File::open(dir)?.sync_all())?;
        let wal = private_file(&self.wal)?;
        wal.set_len(self.kept as u64)?;
        wal.sync_all()
    }
}

fn plan(path: &Path) -> Result<Option<Repair>, StoreError> {
    let wal = wal_path(path);
    let bytes = if is_empty(&wal) { Vec::new() } else { fs::read(&wal)? };
    let (epoch, kept) = if is_empty(path) {
        (None, (!bytes.is_empty()).then_some(0))
    } else {
        let tree = read_only_tree(path, FORMAT)?;
        let (_, epoch) = tree.latest()?;
        let kept = match record::replay(&bytes, epoch) {
            Err(StoreError::WalDamaged { offset }) => Some(offset),
            _ => None,
        };
        let repaired = CowBackend::new(private_file(&wal)?)?;
        repaired.set_len(kept.unwrap_or(bytes.len()) as u64)?;
        verify(tree, repaired, FORMAT)?;
        (Some(epoch), kept)
    };
    let Some(kept) = kept else { return Ok(None) };

    let dropped = record::find_all(&bytes, epoch).filter(|(range, _)| range.start >= kept);
    let dropped = Vec::from_iter(dropped.filter_map(|(_, body)| record::decode(body).ok()));
    let readable_commits = dropped.len();
    let changes = dropped.into_iter().flatten().collect();
    let rows = Overlay { changes: &changes, below: &BTreeMap::new() };
    let mut events = Vec::new();
    for chunk in Tables::new(&rows).log_after(0) {
        events.extend(chunk.entries().map(|entry| entry.json.to_vec()));
    }
    Ok(Some(Repair { is_tree_lost: epoch.is_none(), readable_commits, events, wal, bytes, kept }))
}
