//! Why a job is where it is, as far as its own record says.

use super::excerpt;
use crate::model::{Job, Publish, Stage, Wait};

/// The sentence, and the command that would move the job. `branch` is that of its worktree.
pub(crate) fn job_sentence(job: &Job, branch: Option<&str>) -> (String, Option<String>) {
    let Job { name, base, .. } = job;
    let (target, commit) = (&base.target, job.commit().map_or("", String::as_str));
    let retry = Some(format!("rouse job retry {name}"));
    let (rest, hint) = match &job.stage {
        Stage::Pending => ("has not started.".into(), None),
        Stage::Working { .. } => ("is working.".into(), None),
        Stage::Queued => ("waits in the merge queue for its check.".into(), None),
        Stage::Making => ("is being made into a commit.".into(), None),
        Stage::Checking => ("is being checked.".into(), None),
        Stage::Passed => ("has passed, and waits for the jobs ahead of it to land.".into(), None),
        Stage::Behind { failed: false, .. } => (
            "conflicts with a job ahead of it in the merge queue, and waits for that.".into(),
            None,
        ),
        Stage::Behind { failed: true, .. } => {
            ("failed its check on top of a job ahead of it, and waits for that.".into(), None)
        }
        Stage::Returning(_) => ("is being sent back to its agent.".into(), None),
        Stage::Landing { .. } => ("is landing.".into(), None),
        Stage::Reviewing => ("is with its reviewer.".into(), None),
        Stage::Waiting { why, detail } => {
            let (rest, hint) = waiting(name, *why, detail);
            (rest, Some(hint))
        }
        Stage::Landed => (format!("landed on {target} as {commit:.10}."), None),
        Stage::Done if commit.is_empty() => ("is done, and changed nothing.".into(), None),
        Stage::Done => {
            (format!("is ready on {} as {commit:.10}.", branch.unwrap_or("its branch")), None)
        }
        Stage::Failed { cause } => (format!("failed: {}", excerpt(cause)), retry.clone()),
        Stage::Cancelled => ("was cancelled.".into(), retry.clone()),
    };
    match &job.publish {
        Some(Publish::Failed(cause)) => {
            (format!("{name} {rest} It was not published: {}", excerpt(cause)), retry)
        }
        _ => (format!("{name} {rest}"), hint),
    }
}

fn waiting(name: &str, why: Wait, detail: &str) -> (String, String) {
    let (land, retry) = (format!("rouse job land {name}"), format!("rouse job retry {name}"));
    let said = || if detail.is_empty() { String::new() } else { format!(" It said: {detail}") };
    match why {
        Wait::Ask => (format!("waits for your yes. `rouse diff {name}` shows its work."), land),
        Wait::Gate => (format!("waits for your yes, because the gate asks: {detail}"), land),
        Wait::NoVerdict => (format!("got no verdict from its reviewer.{}", said()), land),
        Wait::Empty => (format!("changed nothing.{}", said()), format!("rouse send {name} TEXT")),
        Wait::Stopped => ("was stopped.".into(), retry),
        Wait::Unresolved => (
            format!("has a conflict with no markers that its agent left untouched: {detail}."),
            land,
        ),
        // A retry is no yes, so the reviewer and the gate still have their say.
        Wait::Obstacle => (format!("can't go on. {detail}"), retry),
    }
}
