//! Looks up what a fork inherits: a conversation, and the files as they were.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rouse_api::{ForkThread, Refusal, RefusalCode};
use rouse_core::Resolved;
use rouse_core::model::Thread;

use super::resolve::{directory, paths};
use crate::daemon::Daemon;

pub async fn resolve(daemon: &Arc<Daemon>, fork: &ForkThread) -> Result<Resolved, Refusal> {
    // The original's last commands may still be in the inbox.
    daemon.engine.barrier().await?;
    let (thread_id, run_id) = (fork.thread_id.clone(), fork.run_id.clone());
    let read = daemon.spawn_read(move |reader, _| {
        let thread = reader.tables.thread_by_id(&thread_id)?;
        let run = match run_id {
            Some(id) => Some(reader.run(&thread, &id)?),
            None => thread.last_ended.and_then(|run| reader.tables.run(thread.no, run)),
        };
        if let Some(run) = run.as_ref().filter(|run| run.turn == 0 || !run.status.is_finished()) {
            let message = format!("Turn {} of {} is {}.", run.no, thread.name, run.status);
            return Err(Refusal::new(RefusalCode::InvalidValue, message)
                .hint("fork at a turn that has run and ended"));
        }
        Ok((reader.inheritance(thread.no, run.as_ref()), run.map(|run| run.no), thread))
    });
    let (past, run, thread) = read.await?;
    if let Some(agent) = &fork.model_selection {
        let (path, is_remote) = (thread.search_path.as_deref(), !thread.hosts.is_empty());
        daemon.plugins.provider_for(&agent.instance_id, path, is_remote).await?;
    }
    let mut resolved = Resolved { past, fork_run: run, ..paths(daemon, &origin_of(&thread)?)? };
    if resolved.repository.is_some() {
        let (location, is_latest) = (thread.location(), run == thread.last_ended);
        let point = daemon.workspaces.fork_point(&location, run, is_latest).await?;
        (resolved.base, resolved.fork_files) = (Some(point.base), point.files);
    }
    Ok(resolved)
}

/// The directory that a fork is a worktree of: the one that the original came from.
fn origin_of(thread: &Thread) -> Result<PathBuf, Refusal> {
    let Some(worktree) = &thread.worktree else { return directory(&thread.cwd) };
    let top = directory(&worktree.origin).or_else(|_| directory(&worktree.project))?;
    let subfolder = Path::new(&thread.cwd).strip_prefix(&worktree.folder).unwrap_or(Path::new(""));
    Ok(top.join(subfolder).canonicalize().unwrap_or(top))
}
