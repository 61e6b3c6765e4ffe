//! Submits the commands of clients and tools: resolves what the core can't look up, hands the
//! command to the engine, and does git's part.

mod archive;
mod defaults;
mod files;
mod fork;
mod idempotency;
mod jobs;
mod request;
mod resolve;
mod warnings;

use std::sync::Arc;

use rouse_api::{Command, Isolation};

use self::files::FileChange;
pub use self::idempotency::idempotency_key;
pub use self::jobs::project_at;
pub use self::request::{CommandRequest, Submitted};
use self::resolve::resolve;
use crate::daemon::Daemon;

/// Submits a command. Once this returns, no later command can overtake it.
pub async fn submit(daemon: &Arc<Daemon>, mut request: CommandRequest) -> Submitted {
    defaults::apply(daemon, &mut request.command);
    let warnings = warnings::of(daemon, &request.command);
    let submitted = route(daemon, request).await;
    if warnings.is_empty() { submitted } else { Submitted::Warned(submitted.into(), warnings) }
}

async fn route(daemon: &Arc<Daemon>, request: CommandRequest) -> Submitted {
    let isolated = Some(Isolation::Worktree);
    match &request.command {
        Command::Merge { thread_id } => {
            submit_file_change(daemon, thread_id.clone(), FileChange::Merge, request).await
        }
        Command::Rollback { thread_id, run_id } => {
            let change = FileChange::Rollback { run_id: run_id.clone() };
            submit_file_change(daemon, thread_id.clone(), change, request).await
        }
        Command::CreateThread(create) if create.isolation == isolated => {
            submit_with_worktree(daemon, None, request).await
        }
        Command::Fork(_) => submit_with_worktree(daemon, None, request).await,
        Command::Delegate(task) if task.isolation == isolated => {
            submit_with_worktree(daemon, None, request).await
        }
        Command::Archive { thread_id } => archive::submit(daemon, thread_id.clone(), request).await,
        Command::Unarchive { thread_id } => {
            submit_with_worktree(daemon, Some(thread_id.clone()), request).await
        }
        Command::Delete { thread_id } => {
            let result = archive::submit(daemon, thread_id.clone(), request).await.result().await;
            // The answer promises that the thread's text is gone.
            crate::maintenance::purge(daemon.clone()).await;
            Submitted::Done(result)
        }
        _ => resolve_and_enqueue(daemon, request).await,
    }
}

async fn resolve_and_enqueue(daemon: &Arc<Daemon>, request: CommandRequest) -> Submitted {
    let resolved = resolve(daemon, &request.command, request.env.as_deref()).await;
    request.enqueue(&daemon.engine, resolved).await
}

/// Waits for the command, then makes the worktree of the thread that it made, or of `unarchived`.
async fn submit_with_worktree(
    daemon: &Arc<Daemon>,
    unarchived: Option<String>,
    request: CommandRequest,
) -> Submitted {
    let result = resolve_and_enqueue(daemon, request).await.result().await;
    if let Ok(made) = &result
        && let Some(id) =
            made.child_thread_id.as_ref().or(made.thread_id.as_ref()).or(unarchived.as_ref())
        && let Ok(thread) = daemon.read(|reader| reader.tables.thread_by_id(id))
        && thread.archived_at.is_none()
        && let Err(refusal) = daemon.ensure_worktree(&thread.location()).await
    {
        // The first run tries again, and fails with the cause.
        tracing::debug!(thread = %thread.no, code = %refusal.code, "can't make the worktree yet");
    }
    Submitted::Done(result)
}

/// Runs the change in a task of its own, which goes on even if the caller is dropped.
async fn submit_file_change(
    daemon: &Arc<Daemon>,
    thread_id: String,
    change: FileChange,
    request: CommandRequest,
) -> Submitted {
    let task = files::change_files(daemon.clone(), thread_id, change, request);
    let joined = daemon.background.spawn(task).await;
    Submitted::Done(joined.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
}
