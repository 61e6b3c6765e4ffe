//! Why the store can't be opened, read or written.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::sync::Arc;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Backend(#[from] redb::BackendError),
    #[error(transparent)]
    Database(redb::Error),
    #[error("it is not a store of Rouse's: {0}")]
    Foreign(redb::TableError),
    #[error("it has no format version")]
    NoFormat,
    #[error("it has no epoch")]
    NoEpoch,
    #[error("a newer Rouse wrote it, in format {found}, and this one reads up to format {newest}")]
    TooNew { found: u32, newest: u32 },
    #[error("it can't be migrated from format {from} to format {to}: {cause}")]
    Migration { from: u32, to: u32, cause: Box<Self> },
    #[error("its journal is damaged at byte {offset}")]
    WalDamaged { offset: usize },
    #[error("it is empty or missing, though its journal is not")]
    TreeLost,
    /// A row could not be read or parsed. The text is what the snapshot was poisoned with.
    #[error("{0}")]
    Poisoned(String),
    #[error("its content is not as it should be ({0})")]
    Panicked(String),
    #[error(transparent)]
    ReopenFailed(Arc<Self>),
    #[error("the daemon is stopping")]
    Closed,
}

macro_rules! from_redb {
    ($($error:ident),*) => {$(
        impl From<redb::$error> for StoreError {
            fn from(error: redb::$error) -> Self {
                Self::Database(error.into())
            }
        }
    )*};
}

from_redb!(CommitError, DatabaseError, StorageError, TableError, TransactionError);

/// Why the daemon can't start on the store at `path`.
#[derive(Debug, thiserror::Error)]
#[error("can't open the store {}: {cause}\nhint: {}", path.display(), self.hint())]
pub struct OpenError {
    pub path: PathBuf,
    pub cause: StoreError,
    /// There was no store yet.
    pub is_new: bool,
}

impl OpenError {
    pub fn hint(&self) -> &'static str {
        match self.cause {
            StoreError::TooNew { .. } => "upgrade Rouse, or set ROUSE_HOME to another folder",
            StoreError::Migration { .. } => {
                "nothing is lost: check the disk's free space and start again, or go back to the \
                 Rouse that wrote it"
            }
            StoreError::WalDamaged { .. } | StoreError::TreeLost => {
                "`rouse daemon repair` keeps what it can and says what is lost, or put a backup in \
                 its place"
            }
            _ if self.is_new => "check the folder's permissions and the disk's free space",
            _ => {
                "if it is damaged, move it and its .journal away, and put a backup in its place or \
                 start afresh"
            }
        }
    }
}

/// Turns a panic into an error. redb trusts its file, and may panic on one that is damaged.
pub fn catch_panic<T>(work: impl FnOnce() -> Result<T, StoreError>) -> Result<T, StoreError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
        Err(StoreError::Panicked(text.unwrap_or("no cause was given").into()))
    })
}
