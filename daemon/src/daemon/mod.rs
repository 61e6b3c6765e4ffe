//! The running daemon: its parts, and the work that takes several of them.

mod effects;
mod host;
mod log;
mod maintenance;
mod notifier;
mod serve;

use std::sync::Arc;

use rouse_core::read::Reader;
use rouse_core::{Limits, model};
use rouse_protocol::{Refusal, Timestamp};
use tokio::sync::Notify;

pub use self::serve::serve;
use crate::engine::Engine;
use rouse_agent::Agents;
use rouse_config::Project;
use rouse_os::home::Home;
use rouse_store::Store;
use rouse_wasm::Plugins;
use rouse_workspace::{Place, Workspaces};

pub struct Daemon {
    pub home: Home,
    pub store: Arc<Store>,
    pub engine: Engine,
    pub plugins: Arc<Plugins>,
    pub workspaces: Workspaces,
    pub agents: Arc<Agents>,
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
        rouse_os::unblock(move || daemon.glance(|reader| read(reader, &daemon))).await
    }

    pub fn project(&self, place: &Place) -> Project {
        let dir = place.worktree.as_ref().map_or(&place.cwd, |worktree| &worktree.project);
        self.plugins.config().project(dir)
    }

    /// Makes a thread's worktree, unless it is there.
    pub async fn make_worktree(&self, place: &model::Location) -> Result<(), Refusal> {
        let Some(worktree) = &place.worktree else { return Ok(()) };
        let (no, branch) = (place.thread, self.workspaces.ensure(&place.into()).await?);
        if worktree.branch.as_ref() != Some(&branch) {
            self.engine.tell(move |step| step.set_branch(no, branch)).await;
        }
        Ok(())
    }
}
