//! Why a thread is or isn't moving.

use rouse_api::method::Explanation;
use rouse_api::{Hold, HoldReason, Refusal, RequestKind, Settled, Status, ThreadState};

use super::Reader;
use crate::ThreadNo;
use crate::model::{Item, Phase, Run, RuntimeRequest, Task, Thread};
use crate::rows::key::{self, Owned};
use crate::summary::{excerpt, hold_sentence};

/// What a thread's state depends on.
pub(super) struct ThreadSnapshot {
    pub thread: Thread,
    pub active: Option<Run>,
    pub queued: u32,
    pub tasks: Vec<Task>,
    pub hold: Option<Hold>,
}

/// A state, with its summary and the command that would change it.
pub(super) struct Diagnosis {
    pub state: ThreadState,
    pub summary: String,
    pub hint: Option<String>,
    pub hold: Option<Hold>,
}

impl ThreadSnapshot {
    fn is_parked(&self) -> bool {
        self.active.as_ref().is_some_and(Run::is_parked)
    }

    fn is_running(&self) -> bool {
        self.active.is_some() && !self.is_parked()
    }

    fn is_waiting(&self) -> bool {
        self.queued > 0 || self.is_parked()
    }

    /// Its hold, if that is what blocks it.
    fn blocking_hold(&self) -> Option<Hold> {
        self.hold.filter(|_| self.is_waiting() && !self.is_running())
    }
}

impl Reader<'_> {
    pub fn explain(&self, thread_id: &str) -> Result<Explanation, Refusal> {
        let snapshot = self.snapshot(self.tables.thread_by_id(thread_id)?);
        let thread = &snapshot.thread;
        let last = self.last_run(thread);
        let Diagnosis { state, summary, hint, hold } =
            self.diagnosis(&snapshot, &self.open_tree(thread.root()), last.as_ref());
        let last = last.filter(|_| state == ThreadState::Idle);
        let result = last.as_ref().and_then(|run| match &run.failure {
            Some(failure) => Some(failure.message.clone()),
            None => Some(self.tables.message_text(thread.no, run, run.answer?)),
        });
        let (sequence, outcome) = (self.tables.sequence(), last.map(|run| run.status));
        let session_id = thread.terminal.as_ref().map(|it| it.session_id.clone());
        Ok(Explanation { sequence, state, summary, hint, hold, outcome, result, session_id })
    }

    pub(super) fn snapshot(&self, thread: Thread) -> ThreadSnapshot {
        let no = thread.no;
        let active = thread.active.and_then(|run| self.tables.run(no, run));
        let unfinished = self.tables.scan(key::under(key::owned(no, Owned::OpenRun, &[]))).count();
        let queued = (unfinished as u32).saturating_sub(active.is_some().into());
        let tasks = self.tables.every(no, Owned::OpenTask).collect();
        let mut snapshot = ThreadSnapshot { thread, active, queued, tasks, hold: None };
        snapshot.hold = self.hold(&snapshot.thread, snapshot.is_waiting());
        snapshot
    }

    /// The descendants of `root` that have open work.
    pub(super) fn open_tree(&self, root: ThreadNo) -> Vec<ThreadSnapshot> {
        let loaded = self.tables.listed(key::numbered(key::OPEN, &[root.0]));
        let threads = loaded.filter(|&no| no != root).filter_map(|no| self.tables.thread(no));
        threads.map(|thread| self.snapshot(thread)).collect()
    }

    pub(super) fn last_run(&self, thread: &Thread) -> Option<Run> {
        self.tables.run(thread.no, thread.last_ended?)
    }

    pub(super) fn requests_of(&self, no: ThreadNo, run: &Run) -> Vec<(u32, RuntimeRequest)> {
        let request = |&item: &u32| match self.tables.item(no, run.no, item)? {
            Item::Request(request) => Some((item, request)),
            _ => None,
        };
        run.pending_requests.iter().filter_map(request).collect()
    }

    pub(super) fn diagnosis(
        &self,
        own: &ThreadSnapshot,
        tree: &[ThreadSnapshot],
        last: Option<&Run>,
    ) -> Diagnosis {
        let Thread { no, name, .. } = &own.thread;
        let below = || tree.iter().filter(|other| other.thread.ancestors.contains(no));
        let diagnosis = |state, summary, hint| Diagnosis { state, summary, hint, hold: None };

        for ThreadSnapshot { thread, active, .. } in [own].into_iter().chain(below()) {
            let requests = active.iter().flat_map(|run| self.requests_of(thread.no, run));
            if let Some((_, request)) = { requests }.next() {
                let answer =
                    if request.kind == RequestKind::Question { " --answer TEXT" } else { "" };
                let hint = format!("rouse approve {}{answer}", thread.name);
                let summary = request.sentence(&thread.name);
                return diagnosis(ThreadState::WaitingForApproval, summary, Some(hint));
            }
        }
        if let Some(run) = own.active.as_ref().filter(|run| !run.is_parked()) {
            let doing = match (&run.phase, run.attempt().status) {
                (Phase::Checkpointing { .. }, _) => "is taking a checkpoint after",
                (Phase::Stopping, _) => "is stopping",
                (_, Status::Starting) => "is starting its agent for",
                _ => "is working on",
            };
            let summary = format!("{name} {doing} turn {}{}.", run.no, also_queued(own.queued));
            let Some(why) = self.slots.and_then(|slots| slots.outage(&own.thread)) else {
                return diagnosis(ThreadState::Running, summary, None);
            };
            let host = own.thread.host();
            let summary =
                format!("{summary} Its host {host} is away, and Rouse is reconnecting: {why}");
            return diagnosis(
                ThreadState::Running,
                summary,
                Some(format!("rouse host check {host}")),
            );
        }
        if let Some((held, hold)) = blocker(own, tree) {
            let (thread, last) = (&held.thread, self.last_run(&held.thread));
            let root = self.tables.thread(thread.root());
            let failure = last.as_ref().and_then(|run| run.failure.as_ref());
            let (summary, hint) =
                hold_sentence(thread, root.as_ref().unwrap_or(thread), hold, failure);
            return Diagnosis {
                hold: Some(hold),
                ..diagnosis(ThreadState::Held, summary, Some(hint))
            };
        }
        if own.is_waiting() {
            let (summary, hint) = match self.slots.and_then(|slots| slots.explain(&own.thread)) {
                Some(why) => (format!("{name} waits for a slot: {}.", why.cause), why.hint),
                None => (format!("{name} waits for a slot."), "wait".into()),
            };
            return diagnosis(ThreadState::WaitingForSlot, summary, Some(hint));
        }
        let unfinished = own.tasks.iter().filter(|task| task.finish.is_none()).count();
        let awaited = if unfinished > 0 {
            format!(
                "waits for {unfinished} delegated task{}",
                if unfinished > 1 { "s" } else { "" }
            )
        } else if !own.tasks.is_empty() {
            "has results that its delivery policy keeps waiting".into()
        } else if own.thread.background {
            "waits for its agent's own subagents".into()
        } else if let Some(worker) = below().find(|other| other.is_running()) {
            format!("waits for {}", worker.thread.name)
        } else {
            let (summary, hint) = idle_sentence(&own.thread, last);
            return diagnosis(ThreadState::Idle, summary, Some(hint));
        };
        diagnosis(ThreadState::WaitingForChildren, format!("{name} {awaited}."), None)
    }
}

/// The thread whose hold blocks `own`: itself, or a descendant that it waits for. A hold that only
/// a person can lift comes first.
fn blocker<'a>(
    own: &'a ThreadSnapshot,
    tree: &'a [ThreadSnapshot],
) -> Option<(&'a ThreadSnapshot, Hold)> {
    let manual = own.hold.filter(|hold| hold.reason == HoldReason::Manual);
    let mut holds = Vec::from_iter(own.blocking_hold().or(manual).map(|hold| (own, hold)));
    let mut waiters = vec![own];
    while let Some(waiter) = waiters.pop() {
        for task in waiter.tasks.iter().filter(|task| task.finish.is_none()) {
            let Some(child) = tree.iter().find(|other| other.thread.no == task.child) else {
                continue;
            };
            holds.extend(child.blocking_hold().map(|hold| (child, hold)));
            waiters.push(child);
        }
    }
    holds.into_iter().min_by_key(|(_, hold)| hold.until.is_some())
}

fn also_queued(count: u32) -> String {
    if count == 0 { String::new() } else { format!(", with {count} more queued") }
}

fn idle_sentence(thread: &Thread, last: Option<&Run>) -> (String, String) {
    let name = &thread.name;
    if thread.archived_at.is_some() {
        return (format!("{name} is archived."), format!("rouse unarchive {}", thread.id));
    }
    let summary = match last.map(|run| (run.status, &run.failure)) {
        _ if thread.settled == Some(Settled::Settled) => format!("{name} is settled."),
        None => format!("{name} has had no turn yet."),
        Some((_, Some(why))) => {
            format!("{name} is idle: its last turn failed: {}", excerpt(&why.message))
        }
        Some((Status::Completed, _)) => format!("{name} is idle: its last turn completed."),
        Some((status, _)) => format!("{name} is idle: its last turn was {status}."),
    };
    (summary, format!("rouse send {name} TEXT"))
}
