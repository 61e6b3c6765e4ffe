//! Performs what jobs and schedules ask of git and of users' commands, and tells the core.

mod check;
mod hooks;
mod process;
mod remote_check;

use std::sync::Arc;

use rouse_api::Refusal;
use rouse_core::effect::{JobContext, JobEffect, Obstacle};
use rouse_core::input;
use rouse_workspace::landing::Draft;

pub use self::check::Check;
use crate::daemon::Daemon;

pub fn perform(daemon: &Arc<Daemon>, effect: JobEffect) {
    match effect {
        JobEffect::CancelCheck(operation) => daemon.checks.cancel(operation),
        JobEffect::Check { job, commit, slot, command, timeout_ms } => {
            // It is registered here, not in the task, so that no cancel overtakes it.
            let (operation, cancelled) = (job.operation, daemon.checks.register(job.operation));
            let check = Check { job, commit, slot, command, timeout_ms, cancelled };
            let task = daemon.clone();
            daemon.background.spawn(async move {
                let result = check.run(&task).await;
                task.checks.cancel(operation);
                task.engine.record(input::Checked { operation, result }).await;
            });
        }
        effect => drop(daemon.background.spawn(answer(daemon.clone(), effect))),
    }
}

async fn answer(daemon: Arc<Daemon>, effect: JobEffect) {
    let Daemon { workspaces, engine, .. } = &*daemon;
    match effect {
        JobEffect::MakeCandidate { job, onto, title, summary, with_patch, accept_unmarked } => {
            let onto = onto.as_deref();
            let draft =
                Draft { title: &title, summary: &summary, onto, accept_unmarked, with_patch };
            let result = in_worktree(&daemon, &job, workspaces.candidate(&job, draft)).await;
            engine.record(input::CandidateMade { operation: job.operation, result }).await;
        }
        JobEffect::MergeTarget { job } => {
            let result = in_worktree(&daemon, &job, workspaces.merge_target(&job)).await;
            engine.record(input::TargetMerged { operation: job.operation, result }).await;
        }
        JobEffect::Land { job, candidate } => {
            let result = workspaces.land(&job, &candidate).await.map_err(Obstacle::from);
            engine.record(input::Landed { operation: job.operation, result }).await;
        }
        JobEffect::KeepOnBranch { job, candidate } => {
            let keeping = workspaces.keep_on_branch(&job, &candidate);
            let result = in_worktree(&daemon, &job, keeping).await;
            engine.record(input::Landed { operation: job.operation, result }).await;
        }
        JobEffect::Publish { operation, location, command, job } => {
            let result = hooks::publish(&location, &command, &job).await;
            engine.record(input::Published { operation, result }).await;
        }
        JobEffect::RunSchedule { no, name, location, condition, import } => {
            let result = hooks::fire(&name, &location, condition, import).await;
            engine.record(input::ScheduleRan { no, result }).await;
        }
        JobEffect::Check { .. } | JobEffect::CancelCheck(_) => unreachable!("`perform` has these"),
    }
}

/// Does `work` once the job's worktree exists. One that was archived or removed is made again.
async fn in_worktree<T>(
    daemon: &Daemon,
    job: &JobContext,
    work: impl Future<Output = Result<T, Refusal>>,
) -> Result<T, Obstacle> {
    daemon.ensure_worktree(&job.location).await?;
    Ok(work.await?)
}
