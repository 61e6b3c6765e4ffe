//! Merges and rollbacks: the commands that change a thread's files before they are committed.
//!
//! If the daemon crashes before the receipt is on disk, repeating the command does no harm.

use std::sync::Arc;

use rouse_api::{Accepted, Refusal, RefusalCode};
use rouse_core::model::{Location, head};
use rouse_core::{Resolved, input};
use rouse_workspace::{Changed, working_tree_root};
use tracing::{debug, instrument};

use super::request::CommandRequest;
use crate::daemon::Daemon;
use crate::hosts::worktree::refresh;

pub enum FileChange {
    Merge,
    Rollback { run_id: String },
}

/// Locks the thread's files, changes them, commits the command and unlocks them.
///
/// The future must run to its end: dropping it would leave the thread locked.
#[instrument(level = "debug", skip_all, fields(thread = head(&thread_id, 100)))]
pub async fn change_files(
    daemon: Arc<Daemon>,
    thread_id: String,
    change: FileChange,
    request: CommandRequest,
) -> Result<Accepted, Refusal> {
    // The thread, or the first try of this command, may still be in the inbox.
    daemon.engine.barrier().await?;
    if let Some(key) = &request.key
        && let Some(first) = daemon.read(|reader| key.lookup(reader.tables))?
    {
        return Ok(first);
    }
    let thread = daemon.read(|reader| reader.tables.thread_no(&thread_id))?;
    let lock = input::LockFiles { thread_id: thread_id.clone() };
    let locked = match daemon.engine.execute(lock).await.flatten() {
        Err(refusal) if refusal.code != RefusalCode::OutcomeUnknown => return Err(refusal),
        // After an unknown outcome the lock may be held, so it is released below.
        locked => locked,
    };
    let result = async {
        let Changed { files, notes } = apply(&daemon, thread_id, &locked?, change).await?;
        debug!(files = files.len(), "changed");
        let resolved = Resolved { files, notes, ..Resolved::default() };
        request.enqueue(&daemon.engine, Ok(resolved)).await.result().await
    }
    .await;
    daemon.engine.record(input::UnlockFiles { thread }).await;
    result
}

/// Has git make the change.
async fn apply(
    daemon: &Arc<Daemon>,
    thread_id: String,
    location: &Location,
    change: FileChange,
) -> Result<Changed, Refusal> {
    match change {
        FileChange::Merge => {
            // A task is merged into its parent's directory, whose agent may be at work on a host.
            let parent = daemon.read(|reader| {
                let parent = reader.tables.thread_by_id(&thread_id)?.parent();
                Ok(parent.and_then(|no| reader.tables.thread(no)).filter(|it| it.active.is_some()))
            })?;
            let Some(parent) = parent.map(|parent| parent.location()) else {
                return daemon.workspaces.merge(location).await;
            };
            refresh(daemon, &parent, false).await;
            let mut merged = daemon.workspaces.merge(location).await?;
            if !refresh(daemon, &parent, true).await {
                merged.notes.push(format!(
                    "These changes reach the host of {} with its next turn.",
                    parent.name
                ));
            }
            Ok(merged)
        }
        FileChange::Rollback { run_id } => {
            let runs = daemon.spawn_read(move |reader, _| {
                let thread = reader.tables.thread_by_id(&thread_id)?;
                let runs = reader.runs_since(&thread, &reader.run(&thread, &run_id)?);
                let top = working_tree_root(&thread.cwd);
                let others = top.map(|top| reader.runs_beside(thread.no, &runs, &top));
                Ok((runs, others.unwrap_or_default()))
            });
            let (runs, others) = runs.await?;
            daemon.workspaces.rollback(location, &runs, &others).await
        }
    }
}
