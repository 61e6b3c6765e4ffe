//! For tests: a disk in memory, which fails when it is told to and loses what was not synced, and
//! stores as an older Rouse left them.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard};

use redb::{BackendError, Database, StorageBackend};
use rouse_core::rows::{Changes, Row};

use crate::StoreError;
use crate::tree::{ROWS, Tree};
use crate::wal::{self, Wal};

/// Writes a store of `format`, with nothing compressed, as a crash leaves it: every tenth of the
/// small rows is only in the log.
pub fn write_store(
    database: Database,
    wal: Arc<dyn StorageBackend>,
    format: u32,
    rows: impl IntoIterator<Item = Row>,
) -> Result<(), StoreError> {
    let (logged, flushed): (Vec<_>, Vec<_>) =
        rows.into_iter().enumerate().partition(|(n, (_, value))| n % 10 == 0 && value.len() < 4096);
    let tree = Tree::open(database, format)?;
    let transaction = tree.begin_flush([])?;
    for (_, (key, value)) in flushed {
        transaction.open_table(ROWS)?.insert(&*key, &*value)?;
    }
    transaction.commit()?;
    let (mut wal, _) = Wal::open(wal, wal::CAPACITY, tree.latest()?.1)?;
    for (_, (key, value)) in logged {
        assert!(wal.append(&Changes::from([(key, Some(value))]))?, "the log is full");
    }
    Ok(())
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// A write, a sync or a change of length.
    Write,
}

/// A disk with two files. As a backend it is the first, unless it came from [`Disk::second_file`].
#[derive(Debug, Clone, Default)]
pub struct Disk(Arc<Mutex<State>>, usize);

#[derive(Debug, Default)]
struct State {
    files: [File; 2],
    /// The kind of access that will fail, and how many of them succeed first.
    fault: Option<(Access, usize)>,
    has_failed: bool,
}

#[derive(Debug, Default)]
struct File {
    synced: Vec<u8>,
    unsynced: Vec<Change>,
    /// What a read finds: `synced`, with `unsynced` applied.
    cached: Vec<u8>,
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
        self.state().fault = Some((access, count));
    }

    pub fn has_failed(&self) -> bool {
        self.state().has_failed
    }

    pub fn mend(&self) {
        self.state().fault = None;
    }

    /// The disk as a reboot finds it. `survives` is asked about each write that was not synced.
    pub fn after_power_cut(&self, mut survives: impl FnMut() -> bool) -> Self {
        let files = self.state().files.each_ref().map(|file| file.after_power_cut(&mut survives));
        Self(Arc::new(Mutex::new(State { files, ..State::default() })), 0)
    }

    /// Drops the writes that were not synced, except those for which `survives` is true.
    pub fn forget(&self, mut survives: impl FnMut() -> bool) {
        self.state().files.iter_mut().for_each(|file| *file = file.after_power_cut(&mut survives));
    }

    pub fn second_file(&self) -> Self {
        Self(self.0.clone(), 1)
    }

    fn change(&self, change: Change) -> Result<(), BackendError> {
        let mut state = self.state();
        state.attempt(Access::Write)?;
        change.apply(&mut state.files[self.1].cached);
        state.files[self.1].unsynced.push(change);
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        rouse_os::lock(&self.0)
    }
}

impl File {
    fn after_power_cut(&self, mut survives: impl FnMut() -> bool) -> Self {
        let mut synced = self.synced.clone();
        self.unsynced.iter().filter(|_| survives()).for_each(|change| change.apply(&mut synced));
        Self { cached: synced.clone(), synced, unsynced: Vec::new() }
    }
}

impl State {
    fn attempt(&mut self, access: Access) -> io::Result<()> {
        match self.fault.as_mut().filter(|(failing, _)| *failing == access) {
            Some((_, 0)) => {
                self.has_failed = true;
                return Err(io::Error::other("the disk failed"));
            }
            Some((_, count)) => *count -= 1,
            None => {}
        }
        Ok(())
    }
}

impl StorageBackend for Disk {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.state().files[self.1].cached.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let mut state = self.state();
        state.attempt(Access::Read)?;
        let bytes = state.files[self.1].cached.get(offset as usize..offset as usize + out.len());
        out.copy_from_slice(bytes.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))?);
        Ok(())
    }

    fn set_len(&self, len: u64) -> Result<(), BackendError> {
        self.change(Change::Resize(len as usize))
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        let state = &mut *self.state();
        state.attempt(Access::Write)?;
        let file = &mut state.files[self.1];
        file.unsynced.drain(..).for_each(|change| change.apply(&mut file.synced));
        Ok(())
    }

    /// Writes page by page, so that a long write can be torn.
    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        let mut pages = (offset as usize..).step_by(4096).zip(data.chunks(4096));
        pages.try_for_each(|(at, page)| self.change(Change::Write(at, page.into())))
    }
}
