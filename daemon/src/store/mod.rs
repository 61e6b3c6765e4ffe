//! The store: an ordered map of bytes in redb. What the rows mean is the core's business.

mod backup;
mod rehearsal;
mod snapshot;

use std::fs::{File, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::OpenOptionsExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use anyhow::{Context, anyhow, bail};
use redb::backends::FileBackend;
use redb::{Builder, Database, DatabaseError, ReadableDatabase, ReadableTable, TableDefinition};
use rouse_core::rows::{Changes, FORMAT};
use rouse_core::{Core, Rules};
use rouse_protocol::{Refusal, RefusalCode};

use self::rehearsal::Rehearsal;
pub use self::snapshot::Snapshot;

const ROWS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("rows");
/// Holds `format`. Every version of Rouse must be able to read this table.
const META: TableDefinition<&str, u32> = TableDefinition::new("meta");

/// The system's page cache does the rest.
const CACHE_BYTES: usize = 2 << 20;
/// Every page of a store up to this size is verified at start-up. Of a larger one only the open
/// work is read, so that start-up does not grow with history.
const VERIFIED_BYTES: u64 = 8 << 20;

type Opener = dyn Fn(&Builder) -> Result<Database, DatabaseError> + Send + Sync;

pub struct Store {
    opener: Box<Opener>,
    state: RwLock<State>,
}

enum State {
    /// With whether the disk has failed a read.
    Open(Database, Arc<AtomicBool>),
    /// Why it could not be reopened.
    Failed(String),
    Closed,
}

impl State {
    fn open(&self) -> anyhow::Result<(&Database, &Arc<AtomicBool>)> {
        match self {
            Self::Open(database, is_broken) => Ok((database, is_broken)),
            Self::Failed(cause) => bail!("{cause}"),
            Self::Closed => bail!("the daemon is stopping"),
        }
    }

    fn is_broken(&self) -> bool {
        match self {
            Self::Open(_, is_broken) => is_broken.load(Ordering::Relaxed),
            Self::Failed(_) => true,
            Self::Closed => false,
        }
    }
}

impl Store {
    /// Opens the file, or makes it. One that is damaged or too new is left as it is.
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let is_new = path
            .metadata()
            .map_or_else(|error| error.kind() == ErrorKind::NotFound, |found| found.len() == 0);
        let owned = path.to_owned();
        let open = || {
            if !is_new {
                inspect(path)?;
            }
            let store = Self::with(move |builder| {
                builder.create_with_backend(FileBackend::new(private_file(&owned)?))
            })?;
            if let Some(folder) = path.parent().filter(|_| is_new) {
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
                "if it is damaged, move it away, and put a backup in its place or start afresh"
            };
            anyhow!("can't open the store {}: {cause:#}\nhint: {cure}", path.display())
        })
    }

    /// A store on any backend. `opener` is called again after each failure.
    pub fn with(
        opener: impl Fn(&Builder) -> Result<Database, DatabaseError> + Send + Sync + 'static,
    ) -> anyhow::Result<Self> {
        let state = RwLock::new(State::Open(open_checked(&opener)?, Arc::default()));
        Ok(Self { opener: Box::new(opener), state })
    }

    /// On an error the rows may or may not have been written, and the store must be reopened.
    pub fn commit(&self, changes: &Changes) -> anyhow::Result<()> {
        let state = self.state();
        let (database, _) = state.open()?;
        unpanicked(|| {
            let mut transaction = database.begin_write()?;
            // Without this, opening after a crash would read the whole file.
            transaction.set_quick_repair(true);
            let mut rows = transaction.open_table(ROWS)?;
            for (key, value) in changes {
                match value {
                    Some(value) => rows.insert(&key[..], &value[..])?,
                    None => rows.remove(&key[..])?,
                };
            }
            drop(rows);
            Ok(transaction.commit()?)
        })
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
        *state = match unpanicked(|| open_checked(&*self.opener)) {
            Ok(database) => State::Open(database, Arc::default()),
            Err(cause) => State::Failed(format!("{cause:#}")),
        };
    }

    pub fn close(&self) {
        *self.state.write().unwrap_or_else(PoisonError::into_inner) = State::Closed;
    }

    fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reopens the store first, if the disk has failed a read: redb would refuse all later ones.
    pub fn snapshot(&self) -> Result<Snapshot, Refusal> {
        if self.state().is_broken() {
            self.reopen_if(State::is_broken);
        }
        let state = self.state();
        let (database, is_broken) = state.open().map_err(unavailable)?;
        unpanicked(|| Snapshot::of(database, is_broken.clone())).map_err(|cause| {
            is_broken.store(true, Ordering::Relaxed);
            unavailable(cause)
        })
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

fn private_file(path: &Path) -> std::io::Result<File> {
    OpenOptions::new().read(true).write(true).create(true).truncate(false).mode(0o600).open(path)
}

/// Looks at a store without writing to it, which opening it would do.
fn inspect(path: &Path) -> anyhow::Result<()> {
    let (file, mut builder) = (File::open(path)?, builder());
    builder.set_check_integrity_on_open(file.metadata()?.len() <= VERIFIED_BYTES);
    let database = builder.create_with_backend(Rehearsal::on(file)?)?;
    if has_format(&database)? {
        let snapshot = Snapshot::of(&database, Arc::default())?;
        snapshot.checked(|rows| drop(Core::load(rows, Rules::default())))?;
    }
    Ok(())
}

fn open_checked(opener: &Opener) -> anyhow::Result<Database> {
    let database = opener(&builder())?;
    if !has_format(&database)? {
        let mut transaction = database.begin_write()?;
        transaction.set_quick_repair(true);
        transaction.open_table(META)?.insert("format", FORMAT)?;
        transaction.open_table(ROWS)?;
        transaction.commit()?;
    }
    Ok(database)
}

#[derive(Debug, thiserror::Error)]
#[error("a newer Rouse wrote it, in format {0}, and this one reads up to format {FORMAT}")]
struct TooNew(u32);

/// False for an empty database.
fn has_format(database: &impl ReadableDatabase) -> anyhow::Result<bool> {
    let transaction = database.begin_read()?;
    if transaction.list_tables()?.next().is_none() {
        return Ok(false);
    }
    let meta = transaction.open_table(META).context("it is not a store of Rouse's")?;
    match meta.get("format")?.map(|format| format.value()) {
        Some(FORMAT) => Ok(true),
        Some(newer) if newer > FORMAT => bail!(TooNew(newer)),
        _ => bail!("it has no format version"),
    }
}

/// redb trusts its file, and may panic on one that is damaged.
fn unpanicked<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        bail!("its content is not as it should be ({})", text.unwrap_or("no cause was given"))
    })
}
