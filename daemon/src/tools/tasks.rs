//! `delegate_task`, `task_status`, `task_cancel` and `task_merge`.

use std::time::Duration;

use rouse_core::model::{Task, Thread};
use rouse_core::read::task_not_found;
use rouse_core::{IdempotencyKey, ThreadNo, ids};
use rouse_protocol::method::Diff;
use rouse_protocol::tools::MAX_WAIT_MS;
use rouse_protocol::{
    self as api, Command, Delegate, Isolation, ModelSelection, Refusal, RefusalCode, RuntimeMode,
    Status,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Call, Result};

/// The core keeps a result back this much longer than the call waits, in case the call is lost.
const WAIT_MARGIN_MS: u64 = 2_000;
/// How much of a worktree's changes an agent is shown. It can read the rest there.
const MAX_PATCH_BYTES: usize = 16_000;
const MAX_FILES: usize = 200;
const DIFF_TIME_LIMIT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Delegation {
    task: String,
    title: Option<String>,
    provider: Option<String>,
    model: Option<String>,
    isolation: Option<Isolation>,
    runtime_mode: Option<RuntimeMode>,
    mode: Option<Mode>,
    timeout_ms: Option<u64>,
    client_request_id: Option<String>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Mode {
    Async,
    Wait,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Named {
    task_id: String,
}

impl Call<'_> {
    pub(super) async fn delegate_task(&self, gave_up: impl Future<Output = ()>) -> Result {
        let input: Delegation = self.input()?;
        let provider = input.provider.filter(|name| !name.is_empty());
        let model = input.model.filter(|name| !name.is_empty());
        let model_selection = (provider.is_some() || model.is_some()).then(|| ModelSelection {
            instance_id: provider.unwrap_or_else(|| self.caller.provider.clone()),
            model,
        });
        let command = Command::Delegate(Delegate {
            parent_thread_id: self.caller.id.clone(),
            task: input.task,
            title: input.title,
            model_selection,
            runtime_mode: input.runtime_mode,
            isolation: input.isolation,
        });
        let wait_ms = (input.mode == Some(Mode::Wait))
            .then(|| input.timeout_ms.unwrap_or(MAX_WAIT_MS).min(MAX_WAIT_MS));
        let ticket = self.ticket(input.client_request_id)?;
        let lookup =
            |ticket: &IdempotencyKey| self.daemon.glance(|reader| ticket.lookup(reader.tables));
        let is_repeat = ticket.as_ref().map(lookup).transpose()?.flatten().is_some();
        let made = self.give(command, ticket, wait_ms.map(|ms| ms + WAIT_MARGIN_MS)).await?;
        let id = made.task_id.unwrap_or_default();
        let (owner, task) = self.task(&id)?;
        // As it was made: a result goes out only by a read, which takes it out of its wake.
        let begun = described(Task { finish: None, ..task.clone() }.view(owner.no, None));
        let wait_ms = match wait_ms {
            Some(wait_ms) => wait_ms,
            None if is_repeat => return self.read_task(id, self.caller.active).await,
            None => return Ok(begun),
        };

        let has_finished = tokio::select! {
            finished = self.await_finish(&id) => finished.map(|()| true),
            () = tokio::time::sleep(Duration::from_millis(wait_ms)) => Ok(false),
            () = gave_up => Ok(false),
        };
        if has_finished? {
            return self.read_task(id, self.caller.active).await;
        }
        let (no, number) = (owner.no, task.no);
        self.daemon.engine.tell(move |step| step.stop_waiting(no, number)).await;
        let mut output = begun;
        output["waitTimedOut"] = true.into();
        Ok(output)
    }

    async fn await_finish(&self, id: &str) -> Result<()> {
        let mut committed = self.daemon.engine.committed();
        while self.task(id)?.1.finish.is_none() && committed.changed().await.is_ok() {}
        Ok(())
    }

    pub(super) async fn task_status(&self) -> Result {
        self.read_task(self.input::<Named>()?.task_id, self.caller.active).await
    }

    async fn read_task(&self, id: String, during: Option<u32>) -> Result {
        let reader = self.caller.no;
        let task =
            self.daemon.engine.decide(move |step| step.read_task(reader, &id, during)).await?;
        let worktree = self.worktree_of(&task).await;
        let mut output = described(task);
        if let Some(worktree) = worktree {
            output["worktree"] = worktree;
        }
        Ok(output)
    }

    /// Where a finished task with a worktree of its own has its changes, and what they are.
    async fn worktree_of(&self, task: &api::Task) -> Option<Value> {
        let place = self.reach(&task.child_thread_id).ok()?.place();
        let worktree = place.worktree.as_ref().filter(|_| task.status.is_finished())?;
        let mut about = json!({"path": worktree.folder, "branch": worktree.branch});
        let place = (&place).into();
        // The result matters more than this, so a slow git is not waited for.
        let diff = tokio::time::timeout(DIFF_TIME_LIMIT, self.daemon.workspaces.diff(&place, None));
        if let Ok(Ok(Diff { mut files, patch })) = diff.await {
            let shown = patch.floor_char_boundary(MAX_PATCH_BYTES);
            about["truncated"] = (shown < patch.len() || files.len() > MAX_FILES).into();
            files.truncate(MAX_FILES);
            (about["files"], about["patch"]) = (files.into(), patch[..shown].into());
        }
        Some(about)
    }

    pub(super) async fn task_cancel(&self) -> Result {
        let Named { task_id } = self.input()?;
        let parent_thread_id = self.task(&task_id)?.0.id;
        self.command(Command::CancelTask { parent_thread_id, task_id: task_id.clone() }).await?;
        let mut output = self.read_task(task_id, None).await?;
        output["note"] = "The task is cancelled. You will not be woken with it.".into();
        Ok(output)
    }

    pub(super) async fn task_merge(&self) -> Result {
        let Named { task_id } = self.input()?;
        let (owner, task) = self.task(&task_id)?;
        // Another thread's task would be merged into another directory.
        if owner.no != self.caller.no {
            return Err(task_not_found(&task_id).into());
        }
        if self.mode()? == RuntimeMode::ReadOnly {
            let refusal = Refusal::new(RefusalCode::ModeTooWide, "A read-only thread can't merge.");
            return Err(refusal.hint("tell the user, who can do it with `rouse merge`").into());
        }
        if task.finish.is_none() {
            let message = format!("Task {task_id} has not finished.");
            let refusal = Refusal::new(RefusalCode::TaskNotFinished, message);
            return Err(refusal.hint("end your turn: you will be woken when it has").into());
        }
        let merged = self.command(Command::Merge { thread_id: task.child_id }).await?;
        Ok(json!({"taskId": task_id, "sequence": merged.sequence, "files": merged.files}))
    }

    /// The narrower of the thread's mode and the one that its turn began with.
    pub(super) fn mode(&self) -> Result<RuntimeMode> {
        let Thread { no, active, mode, .. } = self.caller;
        let run =
            self.daemon.glance(|reader| Ok(active.and_then(|run| reader.tables.run(no, run))))?;
        Ok(run.map_or(mode, |run| run.mode.min(mode)))
    }

    /// A task of the caller or of a descendant, and which thread that is.
    fn task(&self, id: &str) -> Result<(Thread, Task)> {
        let (no, number): (Option<ThreadNo>, _) = ids::parse_task(id).unzip();
        let found = self.reach_no(no)?.zip(number);
        let (owner, number) = found.ok_or_else(|| task_not_found(id))?;
        let task = self
            .daemon
            .glance(|it| it.tables.task(owner.no, number).ok_or_else(|| task_not_found(id)))?;
        Ok((owner, task))
    }
}

fn described(task: api::Task) -> Value {
    let mut output = json!({
        "taskId": task.id,
        "childThreadId": task.child_thread_id,
        "status": task.status,
        "result": task.result,
    });
    if task.status == Status::Running {
        output["note"] = "Don't poll. End your turn, and you will be woken with the result.".into();
    }
    output
}
