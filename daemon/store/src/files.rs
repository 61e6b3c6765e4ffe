//! An open store: commits go to the journal while they fit, and else into the tree with all of it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use redb::{Database, StorageBackend};
use rouse_core::rows::Changes;

use super::journal::Journal;
use super::snapshot::{Snapshot, View};
use super::tree::Tree;
use rouse_os::lock;

pub struct Files {
    /// First, so that it lets go of the tree before that closes.
    view: Mutex<View>,
    /// Locked for the whole of a commit.
    journal: Mutex<Journal>,
    tree: Tree,
    /// The disk has failed a read, after which redb refuses all others.
    is_broken: Arc<AtomicBool>,
}

impl Files {
    pub fn open(
        database: Database,
        journal: Arc<dyn StorageBackend>,
        capacity: usize,
    ) -> anyhow::Result<Self> {
        let tree = Tree::new(database)?;
        let (table, epoch) = tree.latest()?;
        let (journal, recent) = Journal::open(journal, capacity, epoch)?;
        let view = Mutex::new(View { table: Arc::new(table), layers: vec![Arc::new(recent)] });
        Ok(Self { view, journal: Mutex::new(journal), tree, is_broken: Arc::default() })
    }

    pub fn commit(&self, changes: &Changes) -> anyhow::Result<()> {
        let mut journal = lock(&self.journal);
        if journal.append(changes)? {
            lock(&self.view).add(changes);
            Ok(())
        } else {
            self.fold(&mut journal, changes)
        }
    }

    fn fold(&self, journal: &mut Journal, more: &Changes) -> anyhow::Result<()> {
        let layers = lock(&self.view).layers.clone();
        self.tree.fold(layers.iter().map(Arc::as_ref).chain([more]))?;
        let (table, epoch) = self.tree.latest()?;
        journal.restart(epoch);
        *lock(&self.view) = View { table: Arc::new(table), layers: Vec::new() };
        Ok(())
    }

    /// Leaves all in the tree, so that a stopped daemon's store is that one file.
    pub fn close(self) -> anyhow::Result<()> {
        let mut journal = lock(&self.journal);
        self.fold(&mut journal, &Changes::new())?;
        journal.discard()
    }

    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(lock(&self.view).clone(), self.is_broken.clone())
    }

    pub fn is_broken(&self) -> bool {
        self.is_broken.load(Ordering::Relaxed)
    }
}
