//! The running daemon: its parts, and the work that takes several of them.

mod effects;
mod log;
mod notifier;
pub mod orders;
mod serve;
mod upkeep;

use std::path::Path;
use std::sync::Arc;

use rouse_core::read::Reader;
use rouse_core::{Limits, model};
use rouse_protocol::{Refusal, Timestamp};
use tokio::sync::Notify;

pub use self::serve::serve;
use crate::agent::Agents;
use crate::config::Project;
use crate::engine::Engine;
use crate::home::Home;
use crate::plugin::Plugins;
use crate::store::Store;
use crate::workspace::{Place, Workspaces, Worktree};

pub struct Daemon {
    pub home: Home,
    pub store: Arc<Store>,
    pub engine: Engine,
    pub plugins: Arc<Plugins>,
    pub workspaces: Workspaces,
    pub agents: Agents,
    /// Runs agents and git, so that no flood of theirs delays a client.
    pub background: tokio::runtime::Handle,
    pub started_at: Timestamp,
    /// Ends the daemon.
    pub stop: Notify,
    notifier: notifier::Notifier,
}

impl Daemon {
    pub fn limits(&self) -> Limits {
        self.plugins.config().rules.limits
    }

    /// For a read that is quick whatever the store holds.
    pub fn glance<T>(
        &self,
        read: impl FnOnce(&Reader) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        self.store.read(|rows| read(&Reader::new(rows, Timestamp::now().0)))
    }

    /// For any other read: it runs on a thread of its own.
    pub async fn read<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Reader, &Self) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let daemon = self.clone();
        crate::off_thread(move || daemon.glance(|reader| read(reader, &daemon))).await
    }

    pub fn project(&self, place: &Place) -> Project {
        let dir = place.worktree.as_ref().map_or(&place.cwd, |worktree| &worktree.project);
        self.plugins.config().project(dir)
    }

    /// Makes a thread's worktree, unless it is there.
    pub async fn make_worktree(&self, place: &model::Place) -> Result<(), Refusal> {
        let Some(worktree) = &place.worktree else { return Ok(()) };
        let (no, branch) = (place.thread, self.workspaces.ensure(&place.into()).await?);
        if worktree.branch.as_ref() != Some(&branch) {
            self.engine.tell(move |step| step.set_branch(no, branch)).await;
        }
        Ok(())
    }
}

impl From<&model::Place> for Place {
    fn from(place: &model::Place) -> Self {
        let worktree = place.worktree.as_ref().map(|worktree| Worktree {
            folder: Path::new(&worktree.folder).into(),
            origin: Path::new(&worktree.origin).into(),
            project: Path::new(&worktree.project).into(),
            base: worktree.base.clone(),
        });
        let (key, name, path) = (place.key.clone(), place.name.clone(), place.path.clone());
        Self { key, name, cwd: Path::new(&place.cwd).into(), path, worktree }
    }
}
