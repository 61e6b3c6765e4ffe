//! The parts of the running daemon. The modules above share them through this one struct.

use std::path::Path;
use std::sync::Arc;

use rouse_agent::Agents;
use rouse_api::method::Provider;
use rouse_api::{Refusal, Timestamp};
use rouse_config::Project;
use rouse_core::model::{Location, Thread};
use rouse_core::policy::Policies;
use rouse_core::read::Reader;
use rouse_core::{Limits, Tables, input};
use rouse_os::env::{Callers, Environment};
use rouse_os::home::Home;
use rouse_store::Store;
use rouse_wasm::{Plugins, ProviderSpec};
use rouse_workspace::{LocationExt, Workspaces};

use crate::checks::Checks;
use crate::engine::Engine;
use crate::notifier::Notifier;
use crate::shutdown::Shutdown;

pub struct Daemon {
    pub home: Home,
    pub store: Arc<Store>,
    pub engine: Engine,
    pub plugins: Arc<Plugins>,
    pub workspaces: Workspaces,
    pub agents: Arc<Agents>,
    pub links: rouse_hosts::Links,
    pub checks: Checks,
    pub notifier: Notifier,
    pub callers: &'static Callers,
    /// The runtime for agents and git, so that their load never delays a client.
    pub background: tokio::runtime::Handle,
    pub started_at: Timestamp,
    pub shutdown: Shutdown,
}

impl Daemon {
    pub fn limits(&self) -> Limits {
        self.plugins.config().core.limits
    }

    /// Reads a snapshot on this thread. The read must be quick, however much the store holds.
    pub fn read<T>(&self, read: impl FnOnce(&Reader) -> Result<T, Refusal>) -> Result<T, Refusal> {
        let slots = self.engine.run_slots();
        self.store.read(|rows| read(&Reader::new(rows, Timestamp::now().0).with_slots(&slots)))
    }

    /// Reads a snapshot on a blocking thread, for a read that may take long.
    pub async fn spawn_read<T: Send + 'static>(
        self: &Arc<Self>,
        read: impl FnOnce(&Reader, &Self) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        let daemon = self.clone();
        rouse_os::unblock(move || daemon.read(|reader| read(reader, &daemon))).await
    }

    /// The providers on offer, each with the usage limits that hold it.
    pub async fn providers(&self, search_path: Option<&str>) -> Result<Vec<Provider>, Refusal> {
        let providers = self.plugins.providers(search_path).await;
        self.read(|reader| {
            let with_holds =
                |it: Provider| Provider { holds: reader.provider_holds(&it.name), ..it };
            Ok(providers.into_iter().map(with_holds).collect())
        })
    }

    /// The config of the project that a thread works in.
    pub fn project(&self, location: &Location) -> Project {
        let dir = location.worktree.as_ref().map_or(&location.cwd, |worktree| &worktree.project);
        self.plugins.config().project(Path::new(dir))
    }

    /// Finds a provider for a thread, with the environment in which its agent runs. If an upgrade
    /// has taken the program off the thread's PATH, more recent ones are searched too.
    pub async fn provider(
        &self,
        name: &str,
        location: &Location,
    ) -> (Result<ProviderSpec, Refusal>, Environment) {
        if location.placement.is_some() {
            // The caller's environment stays on this machine, and the default is the host's own.
            return (self.plugins.provider_for(name, None, true).await, Environment::default());
        }
        let find = async |environment: Environment| {
            let path = environment.path();
            let spec = self.plugins.provider(name, path.as_deref()).await;
            let is_found = |program| which::which_in(program, path.as_ref(), &location.cwd).is_ok();
            let can_run = spec.as_ref().is_ok_and(|spec| spec.command.first().is_none_or(is_found));
            (can_run, (spec, environment))
        };
        let (can_run, own) = find(location.environment()).await;
        if !can_run
            && let Some(wider) = own.1.with_recent_dirs()
            && let (true, found) = find(wider).await
        {
            return found;
        }
        own
    }

    /// Waits until the thread's policies have loaded, so that the writer never has to.
    pub async fn await_policies(&self, thread: impl FnOnce(Tables) -> Option<Thread>) {
        let loading = self.plugins.decider().loading();
        if !loading.is_empty()
            && let Ok(Some(thread)) = self.read(|reader| Ok(thread(reader.tables)))
        {
            let config = self.plugins.config();
            for name in loading.iter().filter(|name| thread.uses_policy(name, &config.core)) {
                self.plugins.await_policy(name).await;
            }
        }
    }

    /// Makes a thread's worktree unless it exists, and records its branch.
    pub async fn ensure_worktree(&self, location: &Location) -> Result<(), Refusal> {
        if location.worktree.is_some() {
            self.record_branch(location, self.workspaces.ensure(location).await?).await;
        }
        Ok(())
    }

    pub async fn record_branch(&self, location: &Location, branch: String) {
        if location.worktree.as_ref().is_some_and(|it| it.branch.as_ref() != Some(&branch)) {
            self.engine.record(input::SetBranch { thread: location.thread, branch }).await;
        }
    }
}
