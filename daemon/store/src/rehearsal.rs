//! A file that redb may write to, and that stays as it is. Opening a store after a crash takes
//! writes, and those must wait until the store is known to be sound and ours.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard};

use redb::{BackendError, StorageBackend};

#[derive(Debug)]
pub struct Rehearsal {
    file: File,
    changes: Mutex<Changes>,
}

#[derive(Debug)]
struct Changes {
    len: u64,
    /// How much of the file has not been cut off.
    kept: u64,
    /// By offset, oldest first.
    writes: Vec<(u64, Vec<u8>)>,
}

impl Rehearsal {
    pub fn on(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self { file, changes: Mutex::new(Changes { len, kept: len, writes: Vec::new() }) })
    }

    fn changes(&self) -> MutexGuard<'_, Changes> {
        rouse_os::lock(&self.changes)
    }
}

impl StorageBackend for Rehearsal {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.changes().len)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let changes = self.changes();
        let end = offset.saturating_add(out.len() as u64);
        if end > changes.len {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let (stored, added) = out.split_at_mut((changes.kept.clamp(offset, end) - offset) as usize);
        self.file.read_exact_at(stored, offset)?;
        added.fill(0);
        for (at, bytes) in &changes.writes {
            let (from, to) = (offset.max(*at), end.min(at + bytes.len() as u64));
            if from < to {
                let within = |start: u64| (from - start) as usize..(to - start) as usize;
                out[within(offset)].copy_from_slice(&bytes[within(*at)]);
            }
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        let mut changes = self.changes();
        (changes.len, changes.kept) = (len, changes.kept.min(len));
        for (at, bytes) in &mut changes.writes {
            bytes.truncate(len.saturating_sub(*at).try_into().unwrap_or(usize::MAX));
        }
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.changes().writes.push((offset, data.into()));
        Ok(())
    }
}
