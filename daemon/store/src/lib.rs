//! The store: an ordered map of bytes in redb, behind a write-ahead log. The core decides what the
//! rows mean. `docs/store-format.md` describes the files.

mod backup;
mod compress;
mod cow;
mod error;
mod files;
mod migrate;
mod open;
pub mod record;
mod repair;
mod snapshot;
pub mod testing;
#[cfg(test)]
mod tests;
mod tree;
mod wal;

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};

use rouse_api::{Refusal, RefusalCode};
use rouse_core::rows::Changes;

pub use self::backup::remove_drafts;
use self::error::catch_panic;
pub use self::error::{OpenError, StoreError};
pub use self::files::Files;
pub use self::migrate::{Edits, Migration};
pub use self::repair::Repair;
pub use self::snapshot::Snapshot;

type Opener = dyn Fn() -> Result<Files, StoreError> + Send + Sync;

pub struct Store {
    opener: Box<Opener>,
    state: RwLock<State>,
}

enum State {
    Open(Box<Files>),
    ReopenFailed(Arc<StoreError>),
    Closed,
}

impl State {
    fn files(&self) -> Result<&Files, StoreError> {
        match self {
            Self::Open(files) => Ok(files),
            Self::ReopenFailed(cause) => Err(StoreError::ReopenFailed(cause.clone())),
            Self::Closed => Err(StoreError::Closed),
        }
    }

    fn needs_reopen(&self) -> bool {
        match self {
            Self::Open(files) => files.needs_reopen(),
            Self::ReopenFailed(_) => true,
            Self::Closed => false,
        }
    }
}

impl Store {
    /// A store on any backend. `opener` is called again after each failure.
    pub fn with(
        opener: impl Fn() -> Result<Files, StoreError> + Send + Sync + 'static,
    ) -> Result<Self, StoreError> {
        let state = RwLock::new(State::Open(opener()?.into()));
        Ok(Self { opener: Box::new(opener), state })
    }

    /// Returns once `changes` are on disk. On an error they may or may not have been written, and
    /// the store must be reopened.
    pub fn commit(&self, changes: &Changes) -> Result<(), StoreError> {
        catch_panic(|| self.state().files()?.commit(changes))
    }

    pub fn reopen(&self) {
        self.reopen_if(|_| true);
    }

    fn reopen_if(&self, is_needed: fn(&State) -> bool) {
        let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
        if matches!(*state, State::Closed) || !is_needed(&state) {
            return;
        }
        // The old handle holds the file's lock, so it is dropped first.
        *state = State::Closed;
        let reopened = catch_panic(&self.opener);
        tracing::debug!(error = ?reopened.as_ref().err(), "reopened the store");
        *state = match reopened {
            Ok(files) => State::Open(files.into()),
            Err(cause) => State::ReopenFailed(cause.into()),
        };
    }

    pub fn close(&self) {
        let mut state = self.state.write().unwrap_or_else(PoisonError::into_inner);
        if let State::Open(files) = std::mem::replace(&mut *state, State::Closed)
            && let Err(cause) = catch_panic(|| files.close())
        {
            tracing::warn!("the latest commits stay in the store's journal: {cause}");
        }
    }

    fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The rows as of the latest commit. If the disk has failed a read, this reopens the store.
    pub fn snapshot(&self) -> Result<Snapshot, Refusal> {
        if self.state().needs_reopen() {
            self.reopen_if(State::needs_reopen);
        }
        self.state().files().map(Files::snapshot).map_err(unavailable)
    }

    /// Runs `read` on a snapshot. If the disk fails meanwhile, its result is discarded.
    pub fn read<T>(
        &self,
        read: impl FnOnce(&Snapshot) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let snapshot = self.snapshot()?;
        snapshot.checked(read).map_err(unavailable)?
    }
}

fn unavailable(cause: StoreError) -> Refusal {
    Refusal::new(RefusalCode::StoreUnavailable, format!("The store can't be read: {cause}."))
        .hint("try again; `rouse doctor` checks the disk and the store")
}
