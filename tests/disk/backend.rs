//! A disk in memory, which fails when it is told to and forgets what was not synced.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use redb::{BackendError, StorageBackend};

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// A write, a sync or a change of length.
    Write,
}

#[derive(Debug, Clone, Default)]
pub struct Disk(Arc<Mutex<State>>);

#[derive(Debug, Default)]
struct State {
    synced: Vec<u8>,
    unsynced: Vec<Change>,
    /// What a read finds: `synced`, with `unsynced` applied.
    cached: Vec<u8>,
    /// How many more such accesses work.
    fuse: Option<(Access, usize)>,
    has_failed: bool,
}

#[derive(Debug)]
enum Change {
    Write(usize, Vec<u8>),
    Resize(usize),
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Write(at, bytes) => {
                file.resize(file.len().max(at + bytes.len()), 0);
                file[*at..][..bytes.len()].copy_from_slice(bytes);
            }
            Self::Resize(len) => file.resize(*len, 0),
        }
    }
}

impl Disk {
    /// After `count` more such accesses, each one fails.
    pub fn fail_after(&self, access: Access, count: usize) {
        self.state().fuse = Some((access, count));
    }

    pub fn has_failed(&self) -> bool {
        self.state().has_failed
    }

    pub fn mend(&self) {
        self.state().fuse = None;
    }

    /// The disk as a reboot finds it. `survives` is asked about each write that was not synced.
    pub fn after_power_cut(&self, survives: impl FnMut() -> bool) -> Self {
        let synced = self.state().remains(survives);
        Self(Arc::new(Mutex::new(State { cached: synced.clone(), synced, ..State::default() })))
    }

    /// Drops the writes that were not synced, but for those that `survives`.
    pub fn forget(&self, survives: impl FnMut() -> bool) {
        let mut state = self.state();
        state.synced = state.remains(survives);
        state.cached = state.synced.clone();
        state.unsynced.clear();
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap()
    }
}

impl State {
    fn remains(&self, mut survives: impl FnMut() -> bool) -> Vec<u8> {
        let mut file = self.synced.clone();
        self.unsynced.iter().filter(|_| survives()).for_each(|change| change.apply(&mut file));
        file
    }

    fn attempt(&mut self, access: Access) -> io::Result<()> {
        match self.fuse.as_mut().filter(|(failing, _)| *failing == access) {
            Some((_, 0)) => {
                self.has_failed = true;
                return Err(io::Error::other("the disk failed"));
            }
            Some((_, count)) => *count -= 1,
            None => {}
        }
        Ok(())
    }

    fn change(&mut self, change: Change) -> Result<(), BackendError> {
        self.attempt(Access::Write)?;
        change.apply(&mut self.cached);
        self.unsynced.push(change);
        Ok(())
    }
}

impl StorageBackend for Disk {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.state().cached.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let mut state = self.state();
        state.attempt(Access::Read)?;
        let bytes = state.cached.get(offset as usize..offset as usize + out.len());
        out.copy_from_slice(bytes.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))?);
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.state().change(Change::Resize(len as usize))
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        let state = &mut *self.state();
        state.attempt(Access::Write)?;
        state.unsynced.drain(..).for_each(|change| change.apply(&mut state.synced));
        Ok(())
    }

    /// Page by page, so that a long write can be torn.
    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let mut pages = (offset as usize..).step_by(4096).zip(data.chunks(4096));
        pages.try_for_each(|(at, page)| self.state().change(Change::Write(at, page.into())))
    }
}
