//! The store: an ordered map of bytes in redb, with a journal in front of it. What the rows mean
//! is the core's business.

mod backup;
mod files;
mod journal;
pub mod record;
mod rehearsal;
mod snapshot;
mod tree;

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::OpenOptionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use anyhow::{anyhow, bail};
use redb::Builder;
use redb::backends::FileBackend;
use rouse_core::rows::Changes;
use rouse_core::{Core, CoreConfig};
use rouse_protocol::{Refusal, RefusalCode};

pub use self::files::Files;
use self::rehearsal::Rehearsal;
pub use self::snapshot::Snapshot;
use self::tree::TooNew;

/// The system's page cache does the rest.
const CACHE_BYTES: usize = 8 << 20;
/// Every page of a store up to this size is verified at start-up. Of a larger one only the open
/// work is read, so that start-up does not grow with history.
const VERIFIED_BYTES: u64 = 8 << 20;

type Opener = dyn Fn() -> anyhow::Result<Files> + Send + Sync;

pub struct Store {
    opener: Box<Opener>,
    state: RwLock<State>,
}

enum State {
    Open(Box<Files>),
    /// Why it could not be reopened.
    Failed(String),
    Closed,
}

impl State {
    fn files(&self) -> anyhow::Result<&Files> {
        match self {
            Self::Open(files) => Ok(files),
            Self::Failed(cause) => bail!("{cause}"),
            Self::Closed => bail!("the daemon is stopping"),
        }
    }

    fn is_broken(&self) -> bool {
        match self {
            Self::Open(files) => files.is_broken(),
            Self::Failed(_) => true,
            Self::Closed => false,
        }
    }
}

impl Store {
    /// Opens the store, or makes it. One that is damaged or too new is left as it is.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let is_new = (path.metadata())
            .map_or_else(|error| error.kind() == ErrorKind::NotFound, |found| found.len() == 0);
        let (tree, journal) = (path.to_owned(), path.with_added_extension("journal"));
        let open = || {
            let has_journal = journal.exists();
            let journal_file = private_file(&journal)?;
            if !is_new {
                inspect(File::open(path)?, journal_file)?;
            }
            let store = Self::with(move || {
                let database =
                    builder().create_with_backend(FileBackend::new(private_file(&tree)?))?;
                Files::open(
                    database,
                    Arc::new(FileBackend::new(private_file(&journal)?)),
                    journal::CAPACITY,
                )
            })?;
            if let Some(folder) = path.parent().filter(|_| is_new || !has_journal) {
                File::open(folder)?.sync_all()?;
            }
            Ok(store)
        };
        unpanicked(open).map_err(|cause| {
            let cure = if cause.is::<TooNew>() {
                "upgrade Rouse, or set ROUSE_HOME to another folder"
            } else if is_new {
                // Half made, it would be taken for a damaged one next time.
                let _ = std::fs::remove_file(path);
                "check the folder's permissions and the disk's free space"
            } else {
                "if it is damaged, move it and its .journal away, and put a backup in its place \
                 or start afresh"
            };
            anyhow!("can't open the store {}: {cause:#}\nhint: {cure}", path.display())
        })
    }

    /// A store on any backend. `opener` is called again after each failure.
    pub fn with(
        opener: impl Fn() -> anyhow::Result<Files> + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let state = RwLock::new(State::Open(opener()?.into()));
        Ok(Self { opener: Box::new(opener), state })
    }

    /// On an error the rows may or may not have been written, and the store must be reopened.
    pub fn commit(&self, changes: &Changes) -> anyhow::Result<()> {
        unpanicked(|| self.state().files()?.commit(changes))
    }

    pub fn reopen(&self) {
        self.reopen_if(|_| true);
    }

    fn reopen_if(&self, is_needed: fn(&State) -> bool) {
        let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
        if matches!(*state, State::Closed) || !is_needed(&state) {
            return;
        }
        // The old one holds the file's lock.
        *state = State::Closed;
        *state = match unpanicked(&self.opener) {
            Ok(files) => State::Open(files.into()),
            Err(cause) => State::Failed(format!("{cause:#}")),
        };
    }

    pub fn close(&self) {
        let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
        if let State::Open(files) = std::mem::replace(&mut *state, State::Closed)
            && let Err(cause) = unpanicked(|| files.close())
        {
            tracing::warn!("the latest commits stay in the store's journal: {cause:#}");
        }
    }

    fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reopens the store first, if the disk has failed a read.
    pub fn snapshot(&self) -> Result<Snapshot, Refusal> {
        if self.state().is_broken() {
            self.reopen_if(State::is_broken);
        }
        self.state().files().map(Files::snapshot).map_err(unavailable)
    }

    /// What `read` finds in the latest commit, unless the disk fails it.
    pub fn read<T>(
        &self,
        read: impl FnOnce(&Snapshot) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let snapshot = self.snapshot()?;
        snapshot.checked(read).map_err(unavailable)?
    }
}

fn unavailable(cause: impl std::fmt::Display) -> Refusal {
    Refusal::new(RefusalCode::StoreUnavailable, format!("The store can't be read: {cause}."))
        .hint("try again; `rouse doctor` checks the disk and the store")
}

fn builder() -> Builder {
    let mut builder = Builder::new();
    builder.set_cache_size(CACHE_BYTES);
    builder
}

fn private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Looks at a store without writing to it, which opening it would do.
fn inspect(tree: File, journal: File) -> anyhow::Result<()> {
    let mut builder = builder();
    builder.set_check_integrity_on_open(tree.metadata()?.len() <= VERIFIED_BYTES);
    let database = builder.create_with_backend(Rehearsal::on(tree)?)?;
    let files = Files::open(database, Arc::new(Rehearsal::on(journal)?), journal::CAPACITY)?;
    files.snapshot().checked(|rows| drop(Core::load(rows, CoreConfig::default())))
}

/// redb trusts its file, and may panic on one that is damaged.
fn unpanicked<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        bail!("its content is not as it should be ({})", text.unwrap_or("no cause was given"))
    })
}
