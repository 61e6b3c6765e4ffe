//! Performs the effects that the core has asked for, once the store has committed its decision.

use std::sync::Arc;

use rouse_core::effect::Effect;
use rouse_core::model::{Cleanup, Location};
use rouse_core::policy::Policies;
use rouse_core::{CoreConfig, input};
use rouse_workspace::When;
use tracing::{debug, instrument, warn};

use crate::daemon::Daemon;
use crate::engine::Runtime;
use crate::hosts::link::Route;
use crate::hosts::upkeep;
use crate::hosts::worktree::{HostError, Stay, refresh};
use crate::{jobs, terminal};

impl Runtime for Arc<Daemon> {
    fn config(&self) -> CoreConfig {
        self.plugins.config().core.clone()
    }

    fn policies(&self) -> impl Policies {
        self.plugins.decider()
    }

    fn perform(&self, effect: Effect) {
        match effect {
            Effect::Agent(no, instruction) => self.agents.instruct(self.clone(), no, instruction),
            Effect::Supervisor(no, number, instruction) => {
                self.agents.instruct_supervisor(self.clone(), no, number, instruction);
            }
            Effect::Reconnect(reconnect) => self.agents.reconnect(self.clone(), reconnect),
            Effect::Unlink(no) => self.agents.unlink(no),
            Effect::DropEnv(id) => self.callers.remove(&id),
            Effect::Purge => {
                self.background.spawn(crate::maintenance::purge(self.clone()));
            }
            Effect::Job(effect) => jobs::perform(self, *effect),
            Effect::Notify(notification) => {
                self.notifier.send(&self.plugins.config(), notification);
            }
            Effect::Checkpoint { location, run, after } => {
                self.background.spawn(checkpoint(self.clone(), location, run, after));
            }
            Effect::AwaitDetach { thread, lock_file } => {
                self.background.spawn(terminal::await_detach(self.clone(), thread, lock_file));
            }
            Effect::LeaveHost { placement, threads } => {
                let (daemon, ended) = (self.clone(), self.agents.end(&threads));
                self.background.spawn(async move {
                    ended.await;
                    upkeep::leave(&daemon, &placement).await;
                });
            }
            Effect::CleanUp(cleanup) => {
                // The agents are told here, not in the task, so that no later start overtakes it.
                let threads = Vec::from_iter(cleanup.locations.iter().map(|it| it.thread));
                let ended = self.agents.end(&threads);
                // An agent whose host is away is let go after the next try to reach that.
                let placements = cleanup.locations.iter().filter_map(|it| it.placement.as_ref());
                let routes = placements.filter_map(|placement| Route::of(self, placement).ok());
                routes.for_each(|route| self.links.retry(&route.place));
                self.background.spawn(clean_up(self.clone(), cleanup, ended));
            }
            Effect::DropCheckpoints { location, runs } => {
                if runs.is_none() {
                    drop(self.agents.end(&[location.thread]));
                }
                let daemon = self.clone();
                self.background
                    .spawn(async move { forget(&daemon, &location, runs.as_deref()).await });
            }
        }
    }

    fn reset(&self) {
        self.checks.cancel_all();
        drop(self.agents.quit_all());
    }
}

#[instrument(level = "debug", skip_all, fields(thread = %location.thread, run = run))]
async fn checkpoint(daemon: Arc<Daemon>, location: Location, run: u32, after: bool) {
    let when = if after { When::After } else { When::Before };
    let remote = location.placement.clone().filter(|_| after);
    if let Some(placement) = remote.clone() {
        match async { Stay::new(&daemon, &placement)?.bring_back().await }.await {
            Ok(()) => {}
            Err(HostError::Lost) => return,
            Err(HostError::Failed(why)) => {
                let result = Err(format!("This turn's changes could not be brought back. {why}"));
                let thread = location.thread;
                return daemon
                    .engine
                    .record(input::FilesReturned { thread, run, placement, result })
                    .await;
            }
        }
    }
    let taken = daemon.workspaces.checkpoint(&location, run, when).await;
    debug!(?when, taken = taken.is_ok(), "checkpoint ended");
    if let Some(branch) = daemon.workspaces.branch(&location).await {
        daemon.record_branch(&location, branch).await;
    }
    let (thread, notice) = (location.thread, taken.err().map(|error| error.to_string()));
    if let Some(placement) = remote {
        let returned = input::FilesReturned { thread, run, placement, result: Ok(notice) };
        return daemon.engine.record(returned).await;
    }
    match notice {
        notice if after => daemon.engine.record(input::Checkpointed { thread, run, notice }).await,
        Some(text) => daemon.engine.record(input::Notice { thread, text }).await,
        None => {}
    }
}

/// Removes the worktrees of an archived or deleted tree, once its agents have ended.
#[instrument(level = "debug", skip_all, fields(id = cleanup.id))]
async fn clean_up(daemon: Arc<Daemon>, cleanup: Cleanup, agents_ended: impl Future<Output = ()>) {
    agents_ended.await;
    debug!(threads = cleanup.locations.len(), "the agents have ended");
    let mut notices = Vec::new();
    for location in &cleanup.locations {
        let placement = location.placement.as_ref().filter(|it| it.owner == location.thread);
        if placement.is_some() {
            refresh(&daemon, location, false).await;
        }
        let (workspaces, user) = (&daemon.workspaces, other_user(&daemon, location).await);
        // If that fails, the job's work is saved on its branch like any other.
        let has_landed =
            user.is_none() && workspaces.retire_landed(location).await.unwrap_or(false);
        let retired = match has_landed {
            true => Ok(()),
            false => workspaces.retire_unless_used(location, user.as_deref()).await,
        };
        if let Some(placement) = placement {
            upkeep::leave(&daemon, placement).await;
        }
        match retired {
            Ok(()) if cleanup.drop_checkpoints => forget(&daemon, location, None).await,
            Ok(()) => {}
            Err(error) => {
                let notice = error.to_string();
                warn!("{}: {notice:?}", location.name);
                notices.push((location.thread, notice));
            }
        }
    }
    daemon.engine.record(input::CleanedUp { id: cleanup.id, notices }).await;
}

/// The name of a live thread that works in the worktree of the archived one at `location`.
async fn other_user(daemon: &Arc<Daemon>, location: &Location) -> Option<String> {
    let (folder, own) = (location.worktree.as_ref()?.folder.clone(), location.thread);
    let users = daemon.spawn_read(move |reader, _| Ok(reader.threads_in(folder.as_ref())));
    // If the tree has been unarchived meanwhile, it waits for this cleanup to end.
    let mut others = users.await.ok()?.into_iter().filter(|thread| !thread.is_within(own));
    others.next().map(|thread| thread.name)
}

/// Drops the checkpoints of `runs`, or all of the thread's refs.
async fn forget(daemon: &Daemon, location: &Location, runs: Option<&[u32]>) {
    // A prune can ask for thousands at once, and each starts git.
    static ONE_AT_A_TIME: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());
    let _guard = ONE_AT_A_TIME.lock().await;
    if runs.is_none() {
        // Most threads have no such folder.
        let _ = std::fs::remove_dir_all(daemon.home.attachments(&location.key));
    }
    if let Err(cause) = daemon.workspaces.forget(location, runs).await {
        warn!("can't remove the checkpoints of {}: {:?}", location.name, cause.message);
    }
}
