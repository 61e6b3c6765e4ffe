//! A copy-on-write backend: redb's writes go to memory, and the file stays as it is. Opening a store
//! after a crash takes writes, and those must wait until the store is known to be intact and ours.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard};

use redb::{BackendError, StorageBackend};

#[derive(Debug)]
pub struct CowBackend {
    file: File,
    overlay: Mutex<Overlay>,
}

#[derive(Debug)]
struct Overlay {
    len: u64,
    /// The length of the part of the file that has never been truncated.
    kept: u64,
    /// Each write's offset and bytes, oldest first.
    writes: Vec<(u64, Vec<u8>)>,
}

impl CowBackend {
    pub fn new(file: File) -> io::Result<Self> {
        let len = file.metadata()?.len();
        Ok(Self { file, overlay: Mutex::new(Overlay { len, kept: len, writes: Vec::new() }) })
    }

    fn overlay(&self) -> MutexGuard<'_, Overlay> {
        rouse_os::lock(&self.overlay)
    }
}

impl StorageBackend for CowBackend {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.overlay().len)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let overlay = self.overlay();
        let end = offset.saturating_add(out.len() as u64);
        if end > overlay.len {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let (stored, added) = out.split_at_mut((overlay.kept.clamp(offset, end) - offset) as usize);
        self.file.read_exact_at(stored, offset)?;
        added.fill(0);
        for (at, bytes) in &overlay.writes {
            let (from, to) = (offset.max(*at), end.min(at + bytes.len() as u64));
            if from < to {
                let within = |start: u64| (from - start) as usize..(to - start) as usize;
                out[within(offset)].copy_from_slice(&bytes[within(*at)]);
            }
        }
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        let mut overlay = self.overlay();
        (overlay.len, overlay.kept) = (len, overlay.kept.min(len));
        for (at, bytes) in &mut overlay.writes {
            bytes.truncate(len.saturating_sub(*at).try_into().unwrap_or(usize::MAX));
        }
        Ok(())
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        Ok(())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.overlay().writes.push((offset, data.into()));
        Ok(())
    }
}
