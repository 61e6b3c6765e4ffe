//! The two files of an open store. A commit is appended to the write-ahead log if it fits there.
//! Otherwise it is flushed to the tree, together with all that the log holds.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use redb::{Database, StorageBackend, WriteTransaction};
use rouse_core::rows::Changes;
use rouse_os::lock;

use crate::error::StoreError;
use crate::migrate::{self, MIGRATIONS, Migration, newest_format};
use crate::snapshot::{Snapshot, View};
use crate::tree::Tree;
use crate::wal::Wal;

pub struct Files {
    /// Declared first, so that its read transaction ends before the tree closes.
    view: Mutex<View>,
    /// Stays locked for the whole of a commit.
    wal: Mutex<Wal>,
    tree: Tree,
    /// Set when the disk fails a read, after which redb refuses all others.
    needs_reopen: Arc<AtomicBool>,
}

impl Files {
    /// Replays the log in `wal`, and migrates a store of an older format.
    pub fn open(
        database: Database,
        wal: Arc<dyn StorageBackend>,
        wal_capacity: usize,
    ) -> Result<Self, StoreError> {
        let tree = Tree::open(database, newest_format(&MIGRATIONS))?;
        Self::recover(tree, wal, wal_capacity)?.migrated(&MIGRATIONS)
    }

    /// Replays the log in `wal`, and leaves the rows in the format that they have.
    pub(crate) fn recover(
        tree: Tree,
        wal: Arc<dyn StorageBackend>,
        wal_capacity: usize,
    ) -> Result<Self, StoreError> {
        let (table, epoch) = tree.latest()?;
        let (wal, replayed) = Wal::open(wal, wal_capacity, epoch)?;
        let view = Mutex::new(View { table: Arc::new(table), layers: vec![Arc::new(replayed)] });
        Ok(Self { view, wal: Mutex::new(wal), tree, needs_reopen: Arc::default() })
    }

    pub(crate) fn migrated(self, migrations: &[Migration]) -> Result<Self, StoreError> {
        let (from, to) = (self.tree.format()?, newest_format(migrations));
        if from < to {
            let migrate = |transaction: &_| migrate::run(transaction, from, migrations);
            self.flush(&mut lock(&self.wal), &Changes::new(), migrate)
                .map_err(|cause| StoreError::Migration { from, to, cause: cause.into() })?;
        }
        Ok(self)
    }

    pub(crate) fn commit(&self, changes: &Changes) -> Result<(), StoreError> {
        let mut wal = lock(&self.wal);
        if wal.append(changes)? {
            lock(&self.view).add(changes);
            Ok(())
        } else {
            self.flush(&mut wal, changes, |_| Ok(()))
        }
    }

    /// Moves the log's changes, and then `more`, into the tree in one transaction.
    fn flush(
        &self,
        wal: &mut Wal,
        more: &Changes,
        before_commit: impl FnOnce(&WriteTransaction) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        let began = Instant::now();
        let layers = lock(&self.view).layers.clone();
        let changes = layers.iter().map(Arc::as_ref).chain([more]);
        let transaction = self.tree.begin_flush(changes.clone())?;
        before_commit(&transaction)?;
        transaction.commit()?;
        let (table, epoch) = self.tree.latest()?;
        wal.restart(epoch);
        *lock(&self.view) = View { table: Arc::new(table), layers: Vec::new() };
        let rows: usize = changes.map(Changes::len).sum();
        tracing::debug!(rows, elapsed = ?began.elapsed(), "flushed the write-ahead log");
        Ok(())
    }

    /// Flushes and empties the log, so that a stopped daemon's store is one file.
    pub(crate) fn close(self) -> Result<(), StoreError> {
        let mut wal = lock(&self.wal);
        self.flush(&mut wal, &Changes::new(), |_| Ok(()))?;
        wal.truncate()
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        Snapshot::new(lock(&self.view).clone(), self.needs_reopen.clone())
    }

    pub(crate) fn needs_reopen(&self) -> bool {
        self.needs_reopen.load(Ordering::Relaxed)
    }
}
