//! Tasks: opening one, finishing it, reading it and cancelling it.

use rouse_api::{
    self as api, Accepted, Delegate, Disposition, Isolation, NodeUpdate, Payload, Refusal,
    RefusalCode, Role, Settled, Status,
};

use super::wakes::WAKE_BYTES;
use crate::decide::thread::agents::inherit_agents;
use crate::decide::thread::settings::{check_settings, isolate};
use crate::decide::{Result, check_text, nonempty};
use crate::model::{Cohort, Finish, Item, Message, Origin, ResultState, Task, Thread};
use crate::refusals::task_not_found;
use crate::rows::key::{self, Owned};
use crate::{Resolved, Step, ThreadNo, ids};

impl Step<'_> {
    pub(crate) fn delegate(
        &mut self,
        no: ThreadNo,
        delegate: Delegate,
        resolved: Resolved,
    ) -> Result<Accepted> {
        let selection = delegate.model_selection;
        check_text("task", &delegate.task)?;
        check_settings(&delegate.title, &selection.as_ref().and_then(|s| s.model.clone()), &None)?;
        self.check_parent(no)?;
        self.check_mode(no, delegate.runtime_mode)?;

        let parent = self.thread(no).clone();
        let (provider, model) = match selection {
            Some(other) if other.instance_id != parent.provider => (other.instance_id, other.model),
            same => (parent.provider, same.and_then(|same| same.model).or(parent.model)),
        };
        let name = format!("{}/{}", parent.name, parent.children_made + 1);
        let mut child = Thread {
            title: nonempty(delegate.title),
            model: nonempty(model),
            mode: delegate.runtime_mode.unwrap_or(parent.mode),
            search_path: parent.search_path,
            env: parent.env,
            sandbox: parent.sandbox,
            policies: parent.policies,
            priority: parent.priority,
            decline_after_ms: parent.decline_after_ms,
            ancestors: [parent.ancestors, vec![no]].concat(),
            ..self.draft(None, name, parent.cwd, parent.project, provider)
        };
        inherit_agents(&mut child, self.thread(no));
        let (wait_ms, hosts) = (resolved.wait_ms, resolved.hosts.clone());
        if delegate.isolation == Some(Isolation::Worktree) {
            self.thread(no).check_trusted(&resolved)?;
            isolate(&mut child, resolved)?;
        }
        self.place_task(&mut child, no, delegate.host, &hosts)?;

        let (child_no, child_id, name) = (child.no, child.id.clone(), child.name.clone());
        self.thread_mut(no).children_made += 1;
        self.register(child);
        let task = self.open_task(no, child_no);
        let until = wait_ms.map(|wait| self.env.now.saturating_add(wait));
        self.loaded(no).awaited.extend(until.map(|until| (task, until)));
        let message = Message::new(Role::User, delegate.task, self.env.now);
        let run =
            self.enqueue(child_no, Message { origin: Origin::agent("task"), ..message }, None);
        Ok(Accepted {
            task_id: Some(no.task_id(task)),
            child_thread_id: Some(child_id),
            run_id: Some(child_no.run_id(run)),
            name: Some(name),
            ..Accepted::default()
        })
    }

    fn check_parent(&mut self, no: ThreadNo) -> Result {
        let max_depth = self.core.config.limits.max_depth;
        let loaded = self.loaded(no);
        let (name, root) = (&loaded.thread.name, loaded.thread.root());
        let is_stopped = loaded.thread.halted.is_some();
        if loaded.active().is_none_or(|run| run.phase.is_stopped()) || is_stopped {
            let message = format!("{name} has no turn under way that could delegate.");
            return Err(Refusal::new(RefusalCode::ParentNotActive, message)
                .hint("send it a message first, or start a thread of its own for the task"));
        }
        if loaded.thread.ancestors.len() >= max_depth as usize {
            let message = format!("{name} is at the limit of {max_depth} levels of delegation.");
            return Err(Refusal::new(RefusalCode::LimitExceeded, message)
                .hint("do the work in this thread, or raise limits.max_depth"));
        }
        self.check_task_room(root)
    }

    pub(crate) fn check_task_room(&self, root: ThreadNo) -> Result {
        let limit = self.core.config.limits.max_open_tasks;
        let threads = self.core.threads.values().map(|loaded| &loaded.thread);
        if threads.filter(|t| t.task.is_some() && t.root() == root).count() < limit as usize {
            return Ok(());
        }
        let message = format!("This tree is at its limit of {limit} unfinished tasks.");
        Err(Refusal::new(RefusalCode::LimitExceeded, message)
            .hint("wait for a task to finish, cancel one, or raise limits.max_open_tasks"))
    }

    /// Adds a task for `child` to the cohort of its parent's latest started run.
    fn open_task(&mut self, no: ThreadNo, child: ThreadNo) -> u32 {
        let parent = self.thread_mut(no);
        parent.tasks_made += 1;
        let (number, run) = (parent.tasks_made, parent.latest_started().expect("it delegated"));
        let is_wanted = parent.settled != Some(Settled::Settled) && parent.archived_at.is_none();
        let child = self.thread_mut(child);
        (child.task, child.task_had_run) = (Some(number), false);
        let (child, child_id, title) = (child.no, child.id.clone(), child.title.clone());

        if self.run(no, run).cohort.is_none() {
            let disposition = if is_wanted { Disposition::Open } else { Disposition::Disposed };
            self.run_mut(no, run).cohort = Some(Cohort::new(disposition, 1));
            self.emit_run(no, run);
        } else if is_wanted {
            self.set_disposition(no, run, Disposition::Open);
        }
        let item = self.add_item(no, run, Item::Task(number));
        let task = Task {
            title,
            delivery: (!is_wanted).then_some(ResultState::Disposed),
            ..Task::new(number, run, item, child, child_id, self.env.now)
        };
        self.loaded(no).tasks.insert(number, task);
        self.task_mut(no, number);
        self.emit_task_and_node(no, number, None);
        number
    }

    /// Opens or finishes a child's task, so that one is open exactly while the child has work.
    pub(crate) fn report_to_parent(&mut self, no: ThreadNo) {
        let loaded = self.loaded(no);
        let Some(parent) = loaded.thread.parent() else { return };
        let is_active = loaded.thread.active.is_some();
        let is_halted = loaded.thread.halted.is_some() && !loaded.queue.is_empty();
        match loaded.thread.task {
            None if is_active || !(is_halted || loaded.queue.is_empty()) => {
                self.open_task(parent, no);
            }
            Some(_) if !is_active && (is_halted || !loaded.has_work()) => {
                let (status, result) = self.outcome_of(no);
                self.finish_task(no, status, &result);
            }
            _ => {}
        }
    }

    /// Finishes a cancelled task whose turn is still ending, so that new work gets a task of its
    /// own and its result is delivered.
    pub(crate) fn abandon_cancelled_task(&mut self, no: ThreadNo) {
        let thread = self.thread(no);
        if let Some((parent, task)) = thread.parent().zip(thread.task)
            && !self.task(parent, task).is_expected()
        {
            self.finish_task(no, Status::Interrupted, "It was stopped before it gave an answer.");
        }
    }

    fn outcome_of(&mut self, no: ThreadNo) -> (Status, String) {
        let thread = self.thread(no);
        let Some(run) = thread.last_ended.filter(|_| thread.task_had_run) else {
            return (Status::Cancelled, "It was cancelled before it began.".into());
        };
        let run = self.run(no, run).clone();
        let answer = run.answer.map(|item| self.tables().message_text(no, &run, item));
        let result = match (run.failure, answer) {
            (Some(why), Some(answer)) => format!("{}\n\nIts last message:\n{answer}", why.message),
            (Some(why), None) => why.message,
            (None, answer) => answer.unwrap_or_else(|| "It gave no answer.".into()),
        };
        (run.status, result)
    }

    fn finish_task(&mut self, child: ThreadNo, status: Status, result: &str) {
        let thread = self.thread_mut(child);
        let (no, number) = thread.parent().zip(thread.task.take()).expect("it has a task");
        let footer = thread.worktree.as_ref().map(|worktree| {
            let folder = thread.host_cwd.as_ref().unwrap_or(&worktree.folder);
            let task = no.task_id(number);
            format!(
                "(Its changes are in the worktree {folder}, not in your directory. Use task_merge \
                 with taskId {task} to bring them in.)"
            )
        });
        let text = self.store_text(result, key::owned(no, Owned::ResultTail, &[number]));
        let finish = Finish { footer, ..Finish::new(status, text, self.env.now) };
        let task = self.task_mut(no, number);
        task.finish = Some(finish);
        task.delivery.get_or_insert(ResultState::Pending);
        self.emit_task_and_node(no, number, Some(result.into()));
    }

    fn emit_task_and_node(&mut self, no: ThreadNo, task: u32, result: Option<String>) {
        let task = self.task(no, task);
        let (node, task) = (task.node(no), task.view(no, result));
        self.emit(no, &Payload::TaskUpdated(task));
        self.emit(no, &Payload::NodeUpdated(NodeUpdate::Whole(node)));
    }

    pub(crate) fn set_delivery(&mut self, no: ThreadNo, number: u32, delivery: ResultState) {
        let before = self.task_mut(no, number).delivery.replace(delivery);
        if matches!((before, delivery), (Some(ResultState::Read(_)), ResultState::Acknowledged(_)))
        {
            return;
        }
        let task = &self.core.threads[&no].tasks[&number];
        // A long result is in one event only: the one that finished the task.
        let is_short =
            task.finish.as_ref().is_some_and(|finish| finish.result.tail_bytes < WAKE_BYTES);
        let result = is_short.then(|| self.tables().result(no, task)).flatten();
        self.emit(no, &Payload::TaskUpdated(task.view(no, result)));
    }

    fn find_task(&mut self, no: ThreadNo, id: &str) -> Result<Task> {
        let number = ids::parse_task(id).filter(|&(thread, _)| thread == no).map(|(_, task)| task);
        let task = number.and_then(|number| self.tables().task(no, number));
        task.ok_or_else(|| task_not_found(id))
    }

    pub(crate) fn cancel_task(&mut self, no: ThreadNo, id: &str) -> Result {
        let task = self.find_task(no, id)?;
        if task.is_open() {
            self.withhold(no, task.no);
        }
        // The child is left alone if it has moved on to a later task.
        if self.exists(task.child) && self.thread(task.child).task.is_none_or(|t| t == task.no) {
            self.stop(task.child);
        }
        Ok(())
    }

    pub(crate) fn read_task(
        &mut self,
        reader: ThreadNo,
        id: String,
        during: Option<u32>,
    ) -> Result<api::Task> {
        let id = id.as_str();
        let owner = ids::parse_task(id).map(|(owner, _)| owner);
        let owner = owner.filter(|&no| self.exists(no) && self.thread(no).is_within(reader));
        let no = owner.ok_or_else(|| task_not_found(id))?;
        let mut task = self.find_task(no, id)?;
        let loaded = self.loaded(no);
        let is_live = loaded.live.is_some()
            && loaded.active().is_some_and(|run| {
                run.is_under_way() && run.restart.is_empty() && during.is_none_or(|no| no == run.no)
            });
        if no == reader
            && is_live
            && (task.is_owed() || task.delivery == Some(ResultState::Delivered))
        {
            let (run, number) = (self.active(no), task.no);
            // A result that has been delivered is never delivered again, however this run ends.
            let read = if task.is_owed() {
                ResultState::Read(run)
            } else {
                ResultState::Acknowledged(run)
            };
            self.loaded(no).tasks.insert(number, task);
            self.leave_queued_wake(no, number);
            self.set_delivery(no, number, read);
            task = self.task(no, number).clone();
        }
        Ok(task.view(no, self.tables().result(no, &task)))
    }

    pub(crate) fn stop_waiting(&mut self, no: ThreadNo, task: u32) {
        if self
            .core
            .threads
            .get_mut(&no)
            .is_some_and(|loaded| loaded.awaited.remove(&task).is_some())
        {
            self.needs_reconcile.insert(no);
        }
    }
}
