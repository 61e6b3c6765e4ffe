//! `delegate_task`, `task_status`, `task_cancel` and `task_merge`.

use std::time::Duration;

use rouse_agent::Cancelled;
use rouse_api::method::Diff;
use rouse_api::tools::{DelegateMode, DelegateTask, MAX_WAIT_MS, TaskRef};
use rouse_api::{
    self as api, Command, Delegate, ModelSelection, Refusal, RefusalCode, RuntimeMode, Status,
};
use rouse_core::model::{Task, Thread};
use rouse_core::read::task_not_found;
use rouse_core::{IdempotencyKey, ThreadNo, ids, input};
use serde_json::{Value, json};

use super::call::{Result, ToolCall};

/// The core withholds a result this much longer than the call waits, in case the call is lost.
const WAIT_MARGIN_MS: u64 = 2_000;
/// How much of a worktree's changes an agent is shown. It can read the rest there.
const MAX_PATCH_BYTES: usize = 16_000;
const MAX_FILES: usize = 200;
const DIFF_TIME_LIMIT: Duration = Duration::from_secs(10);

impl ToolCall<'_> {
    pub(super) async fn delegate_task(&self, cancelled: impl Future<Output = Cancelled>) -> Result {
        let args: DelegateTask = self.parse()?;
        let provider = args.provider.filter(|name| !name.is_empty());
        let model = args.model.filter(|name| !name.is_empty());
        let model_selection = (provider.is_some() || model.is_some()).then(|| ModelSelection {
            instance_id: provider.unwrap_or_else(|| self.caller.provider.clone()),
            model,
        });
        let command = Command::Delegate(Delegate {
            parent_thread_id: self.caller.id.clone(),
            task: args.task,
            title: args.title,
            model_selection,
            runtime_mode: args.runtime_mode,
            isolation: args.isolation,
            host: args.host,
        });
        let wait_ms = (args.mode == Some(DelegateMode::Wait))
            .then(|| args.timeout_ms.unwrap_or(MAX_WAIT_MS).min(MAX_WAIT_MS));
        let key = self.idempotency_key(args.client_request_id)?;
        let lookup = |key: &IdempotencyKey| self.daemon.read(|reader| key.lookup(reader.tables));
        let is_repeat = key.as_ref().map(lookup).transpose()?.flatten().is_some();
        let mut cancelled = std::pin::pin!(cancelled);
        if !is_repeat {
            self.await_approval("delegate_task", cancelled.as_mut()).await?;
        }
        let accepted =
            self.submit_with(command, key, wait_ms.map(|ms| ms + WAIT_MARGIN_MS)).await?;
        let id = accepted.task_id.unwrap_or_default();
        let (owner, task) = self.task(&id)?;
        // The result is left out here. Only `read_task` returns one, and removes it from its wake.
        let mut started = task_output(Task { finish: None, ..task.clone() }.view(owner.no, None));
        self.add_hold(task.child, &mut started)?;
        let wait_ms = match wait_ms {
            Some(wait_ms) => wait_ms,
            None if is_repeat => return self.read_task(id, self.caller.active).await,
            None => return Ok(started),
        };

        let has_finished = tokio::select! {
            finished = self.await_finish(&id) => finished.map(|()| true),
            () = tokio::time::sleep(Duration::from_millis(wait_ms)) => Ok(false),
            _ = cancelled => Ok(false),
        };
        if has_finished? {
            return self.read_task(id, self.caller.active).await;
        }
        self.daemon.engine.record(input::StopWaiting { thread: owner.no, task: task.no }).await;
        let mut output = started;
        output["waitTimedOut"] = true.into();
        Ok(output)
    }

    /// Says so if a usage limit holds the new task's agent, since the caller may prefer another.
    fn add_hold(&self, child: ThreadNo, output: &mut Value) -> Result<()> {
        let held = self.daemon.read(|reader| {
            let child = reader.tables.thread(child);
            Ok(child.and_then(|child| Some((reader.usage_hold(&child)?, child.agent()))))
        })?;
        if let Some((hold, agent)) = held {
            let until = hold.until.map_or("the user resumes it".into(), |until| until.in_words());
            (output["held"], output["heldUntil"]) = (json!(hold.reason), json!(hold.until));
            output["note"] = json!(format!(
                "{agent} is held at its usage limit until {until}, and the task starts then. End \
                 your turn to wait for it, or cancel it and delegate to another provider."
            ));
        }
        Ok(())
    }

    async fn await_finish(&self, id: &str) -> Result<()> {
        let mut committed = self.daemon.engine.committed();
        while self.task(id)?.1.finish.is_none() && committed.changed().await.is_ok() {}
        Ok(())
    }

    pub(super) async fn task_status(&self) -> Result {
        self.read_task(self.parse::<TaskRef>()?.task_id, self.caller.active).await
    }

    /// Returns the task with its result, which then no longer wakes the caller. `during` is the
    /// run that reads it.
    async fn read_task(&self, task_id: String, during: Option<u32>) -> Result {
        let reader = self.caller.no;
        let task =
            self.daemon.engine.execute(input::ReadTask { reader, task_id, during }).await??;
        let worktree = self.worktree_of(&task).await;
        let mut output = task_output(task);
        if let Some(worktree) = worktree {
            output["worktree"] = worktree;
        }
        Ok(output)
    }

    /// Where a finished task with a worktree of its own has its changes, and what they are.
    async fn worktree_of(&self, task: &api::Task) -> Option<Value> {
        let location = self.thread_in_tree(&task.child_thread_id).ok()?.location();
        let worktree = location.worktree.as_ref().filter(|_| task.status.is_finished())?;
        let mut summary = json!({"path": worktree.folder, "branch": worktree.branch});
        // The result matters more than this, so a slow git is not waited for.
        let diff =
            tokio::time::timeout(DIFF_TIME_LIMIT, self.daemon.workspaces.diff(&location, None));
        if let Ok(Ok(Diff { mut files, patch, .. })) = diff.await {
            let shown = patch.floor_char_boundary(MAX_PATCH_BYTES);
            summary["truncated"] = (shown < patch.len() || files.len() > MAX_FILES).into();
            files.truncate(MAX_FILES);
            (summary["files"], summary["patch"]) = (files.into(), patch[..shown].into());
        }
        Some(summary)
    }

    pub(super) async fn task_cancel(&self) -> Result {
        let TaskRef { task_id, .. } = self.parse()?;
        let parent_thread_id = self.task(&task_id)?.0.id;
        self.submit(Command::CancelTask { parent_thread_id, task_id: task_id.clone() }).await?;
        let mut output = self.read_task(task_id, None).await?;
        output["note"] = "The task is cancelled. You will not be woken with it.".into();
        Ok(output)
    }

    pub(super) async fn task_merge(&self, cancelled: impl Future<Output = Cancelled>) -> Result {
        let TaskRef { task_id, .. } = self.parse()?;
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
        self.await_approval("task_merge", cancelled).await?;
        let merged = self.submit(Command::Merge { thread_id: task.child_id }).await?;
        let mut output =
            json!({"taskId": task_id, "sequence": merged.sequence, "files": merged.files});
        if !merged.warnings.is_empty() {
            output["warnings"] = merged.warnings.into();
        }
        Ok(output)
    }

    /// A task of the caller or of a descendant, with the thread that owns it.
    fn task(&self, id: &str) -> Result<(Thread, Task)> {
        let (no, number): (Option<ThreadNo>, _) = ids::parse_task(id).unzip();
        let found = self.numbered_in_tree(no)?.zip(number);
        let (owner, number) = found.ok_or_else(|| task_not_found(id))?;
        let task = self
            .daemon
            .read(|it| it.tables.task(owner.no, number).ok_or_else(|| task_not_found(id)))?;
        Ok((owner, task))
    }
}

fn task_output(task: api::Task) -> Value {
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
