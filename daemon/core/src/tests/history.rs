//! Checks the promises that only a history can show. It sees what a client and an agent would:
//! commands, events and prompts, and none of the core's own state.

use std::collections::{BTreeMap, BTreeSet};

use rouse_api::{
    self as api, Accepted, Command, DeliveryState, DispatchType, MessageUpdate, Payload,
    RequestStatus, Role, Settled, Status,
};
use serde::Deserialize;

use crate::effect::{Effect, Instruction, Turn};
use crate::rows::{Changes, Overlay};
use crate::{Tables, ThreadNo, ids};

#[derive(Default)]
pub struct HistoryChecker {
    sequence: u64,
    /// The next commit may repeat an interrupt, for a turn that changes supervisors.
    pub repeats_instructions: bool,
    pub threads: BTreeMap<String, api::Thread>,
    /// Each with its thread's id.
    pub runs: BTreeMap<String, (String, api::Run)>,
    pub tasks: BTreeMap<String, (String, api::Task)>,
    /// All that have been committed.
    pub events: Vec<Payload>,
    pub jobs: BTreeMap<String, api::Job>,
    /// The threads of reviewers, which are archived when their jobs no longer wait for them.
    reviewers: BTreeSet<String>,
    /// The cohort and the tasks of each wake's run.
    wakes: BTreeMap<String, api::Wake>,
    /// The commit that is being checked gives up a host.
    loses_a_host: bool,
    /// The commands since the last commit.
    commands: Vec<Command>,
    /// Tasks whose results someone has asked to withhold.
    withheld: BTreeSet<String>,
    /// Results that were read after they had been delivered, and so are never delivered again.
    reread: BTreeSet<String>,
    /// Results, by task id, and messages, by their `<mark>`, that an agent has ever been given.
    ever_received: BTreeSet<String>,
    /// The results and messages that each agent has been given in its live turn.
    received_in_turn: BTreeMap<ThreadNo, Vec<String>>,
    /// Those from a turn that ended well, or that a person restarted.
    consumed: BTreeSet<String>,
    restarted: BTreeSet<String>,
    /// Those that an agent must not be given again, and whether the run that had them is still
    /// active.
    once: BTreeMap<(ThreadNo, String), bool>,
    /// By message id: its `<mark>`, and the run that has it now.
    marks: BTreeMap<String, (String, String)>,
    /// By thread: how the last run that started has ended.
    endings: BTreeMap<String, Status>,
    /// The run of each pending request.
    requests: BTreeMap<String, String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Logged {
    sequence: u64,
    thread_id: Option<String>,
    #[serde(flatten)]
    payload: Option<Payload>,
}

impl HistoryChecker {
    pub fn submitted(&mut self, command: &Command) {
        self.commands.push(command.clone());
    }

    pub fn accepted(&mut self, accepted: &Accepted) {
        if accepted.delivery == Some(api::Delivery::Restarted) {
            self.restarted.extend(accepted.run_id.clone());
        }
    }

    /// Promise 3: nothing is doubled.
    pub fn received(&mut self, no: ThreadNo, text: &str) {
        let results = text.split("Delegated task ").skip(1).filter_map(|it| it.split(' ').next());
        for name in results.chain(marks(text)) {
            self.received_in_turn.entry(no).or_default().push(name.into());
            self.ever_received.insert(name.into());
            let earlier = self.once.insert((no, name.into()), true);
            assert!(earlier.is_none(), "thread {no} was given {name} twice");
        }
    }

    /// The parent was given this result by a tool, which it may ask for at any time.
    pub fn read(&mut self, task: &str) {
        self.ever_received.insert(task.into());
    }

    pub fn turn_ended(&mut self, no: ThreadNo, turn: Turn, went_well: bool) {
        let received = self.received_in_turn.remove(&no).unwrap_or_default();
        let may_be_restarted = match turn {
            Turn::Prompted { run, .. } => self.restarted.contains(&no.run_id(run)),
            Turn::Unprompted(_) => true,
        };
        if went_well || may_be_restarted {
            self.consumed.extend(received);
        }
    }

    /// After a failed turn, what the active run carried may be repeated.
    pub fn turn_failed(&mut self, no: ThreadNo) {
        self.once.retain(|(owner, _), is_active| !(*owner == no && *is_active));
    }

    pub fn crashed(&mut self) {
        self.commands.clear();
    }

    pub fn committed(&mut self, changes: &Changes, effects: &[Effect]) {
        let rows = Overlay { changes, below: &BTreeMap::new() };
        self.loses_a_host = effects.iter().any(|it| matches!(it, Effect::LeaveHost { .. }));
        let mut policy_interrupts = false;
        for chunk in Tables::new(&rows).log_after(self.sequence) {
            for entry in chunk.entries() {
                let Logged { sequence, thread_id, payload } =
                    serde_json::from_slice(entry.json).unwrap();
                assert_eq!(
                    (sequence, entry.sequence),
                    (self.sequence + 1, sequence),
                    "a gap in the log"
                );
                self.sequence = sequence;
                policy_interrupts |=
                    memchr::memmem::find(entry.json, b"A policy ended the turn").is_some();
                match (payload, thread_id) {
                    (Some(payload), Some(thread)) => self.see(thread, payload),
                    (None, Some(deleted)) => self.forget(&deleted),
                    (Some(payload @ Payload::PolicyFailed { .. }), None) => {
                        self.events.push(payload)
                    }
                    (Some(Payload::JobUpdated(job)), None) => self.see_job(*job),
                    (_, None) => {}
                }
            }
        }
        if self.commands.iter().any(|it| !matches!(it, Command::Dispatch(_) | Command::Delegate(_)))
        {
            let unwanted = self.tasks.keys().filter(|id| self.is_unwanted(id));
            self.withheld.extend(Vec::from_iter(unwanted.cloned()));
        }

        // Promise 4: only a person, a parent that cancels, or an approval policy cuts a turn.
        let cuts = |command: &Command| match command {
            Command::Dispatch(it) => {
                it.dispatch_mode.is_some_and(|it| it.r#type == DispatchType::RestartActive)
            }
            other => matches!(
                other,
                Command::Interrupt { .. }
                    | Command::Stop { .. }
                    | Command::CancelTask { .. }
                    | Command::CancelJob { .. }
            ),
        };
        let is_cut = |effect: &Effect| {
            matches!(effect, Effect::Agent(_, it) | Effect::Supervisor(_, _, it)
                if matches!(it, Instruction::Interrupt(_) | Instruction::End))
        };
        assert!(
            std::mem::take(&mut self.repeats_instructions)
                || policy_interrupts
                || self.commands.iter().any(cuts)
                || !effects.iter().any(is_cut),
            "a turn was cut unasked"
        );
        self.commands.clear();
    }

    fn see(&mut self, thread: String, payload: Payload) {
        self.events.push(payload.clone());
        match payload {
            Payload::ThreadCreated(now) | Payload::ThreadUpdated(now) => {
                drop(self.threads.insert(thread, *now))
            }
            Payload::ThreadDeleted {} => self.forget(&thread),
            Payload::RunCreated(run) | Payload::RunUpdated(run) => self.see_run(thread, run),
            Payload::TaskUpdated(task) => self.see_task(thread, task),
            Payload::MessageUpdated(MessageUpdate::Whole(message)) => self.see_message(message),
            Payload::RequestUpdated(request) if request.status == RequestStatus::Pending => {
                self.requests.insert(request.id, request.run_id);
            }
            Payload::RequestUpdated(request) => drop(self.requests.remove(&request.id)),
            _ => {}
        }
    }

    /// Promise 7: nothing follows a landing.
    fn see_job(&mut self, job: api::Job) {
        if let Some(before) = self.jobs.get(&job.id).filter(|it| it.state == api::JobState::Landed)
        {
            assert_eq!((job.state, &job.commit), (before.state, &before.commit), "{}", job.name);
        }
        self.reviewers.extend(job.reviewer_thread_id.clone());
        self.events.push(Payload::JobUpdated(Box::new(job.clone())));
        self.jobs.insert(job.id.clone(), job);
    }

    fn see_message(&mut self, message: api::Message) {
        if let Some(mark) = marks(&message.text).next().filter(|_| message.role == Role::User) {
            self.marks.insert(message.id, (mark.into(), message.run_id.clone()));
        }
        if let Some(wake) = message.delegated_completion.filter(|_| message.index == 0) {
            self.wakes.insert(message.run_id, wake);
        }
    }

    fn forget(&mut self, thread: &str) {
        self.threads.remove(thread);
        self.runs.retain(|_, (owner, _)| owner != thread);
        self.tasks.retain(|_, (owner, _)| owner != thread);
    }

    /// Promise 2: a run starts once, and alone.
    fn see_run(&mut self, thread: String, run: api::Run) {
        use Status::*;
        let before = self.runs.get(&run.id).map(|(_, before)| before.status);
        let is_legal = match (before, run.status) {
            (Some(before), now) if before == now => true,
            (None, Queued | Starting) | (Some(Queued), Starting | Cancelled) => true,
            (Some(Starting), Running) | (Some(Running), Waiting) | (Some(Waiting), Completed) => {
                true
            }
            // Its files were lost with its host.
            (Some(Waiting), Running) => self.loses_a_host,
            (Some(Starting | Running | Waiting), Failed | Interrupted) => true,
            _ => false,
        };
        assert!(is_legal, "run {} went from {before:?} to {}", run.id, run.status);
        if run.status == Starting && before != Some(Starting) {
            let mut others = self.runs.values().filter(|(owner, _)| *owner == thread);
            assert!(
                others.all(|(_, other)| !other.status.is_active()),
                "{thread} has two active runs"
            );
        }
        if run.status.is_finished() && before.is_some_and(Status::is_active) {
            let (no, _) = ids::parse_run(&run.id).unwrap();
            if run.status == Failed {
                self.turn_failed(no);
            }
            self.endings.insert(thread.clone(), run.status);
            assert!(!self.requests.values().any(|it| *it == run.id), "{} left a request", run.id);
            self.once
                .iter_mut()
                .filter(|((owner, _), _)| *owner == no)
                .for_each(|(_, it)| *it = false);
        }
        if let Some((_, before)) = self.runs.get(&run.id) {
            check_generation(before, &run);
        }
        self.runs.insert(run.id.clone(), (thread, run));
    }

    /// Promise 3: nothing is lost, and nothing is withheld unasked.
    fn see_task(&mut self, thread: String, task: api::Task) {
        let state = |task: &api::Task| task.completion_delivery.as_ref().map(|it| it.state);
        let (id, now) = (task.id.clone(), state(&task));
        let ending = self.endings.get(&thread).copied();
        let before = self.tasks.insert(id.clone(), (thread, task)).map(|(_, before)| before);
        if let Some(before) = before.as_ref().filter(|before| before.status.is_finished()) {
            assert_eq!(before.status, self.tasks[&id].1.status, "task {id} finished twice");
        }
        match (before.as_ref().and_then(state), now) {
            (before, now) if before == now => {}
            (Some(DeliveryState::Delivered), Some(DeliveryState::Acknowledged)) => {
                self.reread.insert(id);
            }
            (Some(last @ (DeliveryState::Delivered | DeliveryState::Disposed)), _) => {
                panic!("task {id} was {last}, and is {now:?}");
            }
            (_, Some(DeliveryState::Acknowledged)) => {
                assert!(self.ever_received.contains(&id), "task {id} was never read");
            }
            (_, Some(DeliveryState::Delivered)) => {
                let has_it = match ending {
                    Some(Status::Completed) => self.consumed.contains(&id),
                    Some(Status::Interrupted) => self.ever_received.contains(&id),
                    _ => false,
                };
                assert!(has_it, "task {id} is delivered, and reached no turn that went well");
            }
            (_, Some(DeliveryState::Disposed)) => {
                assert!(
                    self.withheld.contains(&id) || self.is_unwanted(&id),
                    "task {id} was withheld unasked"
                );
            }
            _ => {}
        }
    }

    /// Checks, once all work has ended, that every result and message was delivered.
    pub fn audit(&self) {
        let status = |run: &String| self.runs.get(run).map(|(_, run)| run.status);
        for (id, (_, task)) in &self.tasks {
            let is_settled = task.completion_delivery.as_ref().is_some_and(|it| {
                let reading = it.observed_by_run_id.as_ref().and_then(status);
                !matches!(it.state, DeliveryState::Pending | DeliveryState::Claimed)
                    && (reading != Some(Status::Failed) || self.reread.contains(id))
            });
            let state = &task.completion_delivery;
            assert!(task.status.is_finished() && is_settled, "task {id} is left {state:?}");
        }
        for (mark, run) in self.marks.values() {
            let is_due = status(run) == Some(Status::Completed);
            assert!(!is_due || self.ever_received.contains(mark), "the agent never got {mark}");
        }
    }

    /// Whether one of the latest commands asks to withhold that task.
    fn is_unwanted(&self, id: &str) -> bool {
        let (owner, task) = &self.tasks[id];
        let is_under = |top: &String| {
            let parent = |id: &&String| self.threads.get(*id)?.parent_thread_id.as_ref();
            std::iter::successors(Some(owner), parent).any(|ancestor| ancestor == top)
        };
        let is_settled =
            self.threads.get(owner).is_some_and(|it| it.settled_override == Some(Settled::Settled));
        let asks = |command: &Command| match command {
            Command::Stop { thread_id }
            | Command::Archive { thread_id }
            | Command::Delete { thread_id } => is_under(thread_id),
            Command::CancelJob { job_id } => {
                let mut jobs =
                    self.jobs.values().filter(|it| it.id == *job_id || it.name == *job_id);
                jobs.any(|job| job.thread_id.as_ref().is_some_and(is_under))
            }
            Command::Settle { thread_id } => thread_id == owner,
            Command::CancelTask { task_id, .. } => {
                task_id == id
                    || self.tasks.get(task_id).is_some_and(|(_, it)| is_under(&it.child_thread_id))
            }
            Command::CancelQueued { run_id, .. } => self.wakes.get(run_id).is_some_and(|wake| {
                let policy = self.threads.get(owner).and_then(|it| it.policies.delivery.as_deref());
                let may_close = matches!(policy, Some("close-cohort" | "wild"));
                wake.task_ids.iter().any(|it| it == id)
                    || (may_close && wake.parent_run_id == task.run_id)
            }),
            _ => false,
        };
        is_settled || self.commands.iter().any(asks) || self.reviewers.iter().any(is_under)
    }
}

fn marks(text: &str) -> impl Iterator<Item = &str> {
    text.split('<').skip(1).filter_map(|it| it.split('>').next())
}

/// A cohort's generation grows by one with each new delivery, and at no other time.
fn check_generation(before: &api::Run, now: &api::Run) {
    let (Some(before), Some(cohort)) = (&before.delegated_completion, &now.delegated_completion)
    else {
        return;
    };
    let is_new = before.delivery.is_none() && cohort.delivery.is_some();
    let next = before.next_generation + u32::from(is_new);
    assert_eq!(cohort.next_generation, next, "the cohort of {} miscounts", now.id);
    assert!(cohort.delivery.iter().all(|it| it.generation + 1 == next), "{cohort:?}");
}
