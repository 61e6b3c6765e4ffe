//! A [`World`] for scenario tests: agents act at once, and do what the test says.

use std::ops::{Deref, DerefMut};

use rouse_api::method::{GetThreadProjection, Projection};
use rouse_api::{
    self as api, Accepted, DeliveryState, Disposition, Failure, FailureClass, HoldReason, Refusal,
    Status, ThreadState,
};
use serde_json::{Value, json};

use super::world::World;
use crate::report::{Activity, Outcome, Report, Stream};
use crate::{CoreConfig, ThreadNo, ids, input};

pub struct Story {
    world: World,
    pub can_steer: bool,
}

pub struct Task {
    pub id: String,
    pub child: ThreadNo,
}

/// A lead whose first run delegated A and B. A later run is busy, and A's wake is queued.
pub struct QueuedWake {
    pub lead: ThreadNo,
    pub origin: String,
    pub wake: String,
    pub a: Task,
    pub b: Task,
}

impl Deref for Story {
    type Target = World;

    fn deref(&self) -> &World {
        &self.world
    }
}

impl DerefMut for Story {
    fn deref_mut(&mut self) -> &mut World {
        &mut self.world
    }
}

impl Story {
    pub fn new() -> Self {
        Self::with(|_| ())
    }

    pub fn with(configure: impl FnOnce(&mut CoreConfig)) -> Self {
        let mut config = CoreConfig::default();
        configure(&mut config);
        Self { world: World::new(config, 0), can_steer: false }
    }

    /// Every agent takes its prompt, or obeys its interrupt.
    pub fn catch_up(&mut self) {
        let (can_steer, mut is_moving) = (self.can_steer, true);
        while std::mem::take(&mut is_moving) {
            for no in Vec::from_iter(self.agents.keys().copied()) {
                while self.handle_instruction(no) {}
                if self.agent(no).is_interrupted {
                    self.end_turn(no, Outcome::Interrupted);
                }
                if self.begin_turn(no, can_steer, false) {
                    self.report(no, Report::Session(Some("session".into())));
                }
            }
            is_moving = self.finish_effect()
                || self.agents.values().any(|agent| !agent.instructions.is_empty());
        }
    }

    /// Submits a command, and lets no agent act.
    pub fn submit_only(
        &mut self,
        no: ThreadNo,
        kind: &str,
        mut fields: Value,
    ) -> Result<Accepted, Refusal> {
        let key = if kind.starts_with("delegated_task") { "parentThreadId" } else { "threadId" };
        (fields["type"], fields[key]) = (kind.into(), id(no).into());
        let request = self.resolve(fields);
        self.submit(request)
    }

    #[track_caller]
    pub fn command(&mut self, no: ThreadNo, kind: &str, fields: Value) -> Accepted {
        let accepted = self.submit_only(no, kind, fields).unwrap();
        self.catch_up();
        accepted
    }

    /// Submits a command that has no fields but its thread.
    pub fn tell(&mut self, no: ThreadNo, kind: &str) {
        self.command(no, kind, json!({}));
    }

    pub fn thread(&mut self) -> ThreadNo {
        self.thread_with(json!({}))
    }

    pub fn thread_with(&mut self, mut fields: Value) -> ThreadNo {
        let no = ThreadNo(self.core.globals.threads_made + 1);
        (fields["cwd"], fields["modelSelection"]) =
            ("/work".into(), json!({"instanceId": "agent"}));
        self.command(no, "thread.create", fields);
        no
    }

    pub fn send(&mut self, no: ThreadNo, text: &str) -> String {
        self.send_as("queue_after_active", no, text).run_id.unwrap()
    }

    pub fn send_as(&mut self, mode: &str, no: ThreadNo, text: &str) -> Accepted {
        self.command(no, "message.dispatch", json!({"text": text, "dispatchMode": {"type": mode}}))
    }

    pub fn delegate(&mut self, no: ThreadNo, title: &str) -> Task {
        let made =
            self.command(no, "delegated_task.request", json!({"task": "work", "title": title}));
        let (child, _) = ids::parse_run(&made.run_id.unwrap()).unwrap();
        Task { id: made.task_id.unwrap(), child }
    }

    pub fn finish(&mut self, no: ThreadNo, answer: &str) {
        self.act(
            no,
            Activity::Text { stream: Stream::Message, id: "1".into(), text: answer.into() },
        );
        self.end(no, Outcome::Completed);
    }

    pub fn fail(&mut self, no: ThreadNo) {
        self.end(no, Outcome::Failed(Failure::new(FailureClass::Overloaded, "Overloaded.")));
    }

    #[track_caller]
    pub fn end(&mut self, no: ThreadNo, outcome: Outcome) {
        assert!(self.agent(no).turn.is_some(), "thread {no} has no turn to end");
        self.end_turn(no, outcome);
        self.catch_up();
    }

    pub fn read(&mut self, no: ThreadNo, task: &Task) -> api::Task {
        self.history.read(&task.id);
        self.apply(input::ReadTask { reader: no, task_id: task.id.clone(), during: None }).unwrap()
    }

    pub fn restart(&mut self) {
        self.crash();
        self.catch_up();
    }

    pub fn wait(&mut self, ms: u64) {
        self.advance(ms);
        self.catch_up();
    }

    pub fn queued_wake(&mut self) -> QueuedWake {
        let lead = self.thread();
        let origin = self.send(lead, "origin");
        let (a, b) = (self.delegate(lead, "A"), self.delegate(lead, "B"));
        self.finish(lead, "delegated");
        self.send(lead, "busy");
        self.finish(a.child, "result of A");
        let [wake] = self.queue(lead).try_into().unwrap();
        QueuedWake { lead, origin, wake, a, b }
    }

    pub fn received(&self, no: ThreadNo) -> &[String] {
        &self.agents[&no].received
    }

    pub fn last_received(&self, no: ThreadNo) -> &str {
        self.received(no).last().unwrap()
    }

    pub fn view(&self, no: ThreadNo) -> Projection {
        let params = GetThreadProjection {
            thread_id: id(no),
            limit: Some(1000),
            cursor: None,
            max_queued_bytes: None,
        };
        self.reader().projection(&params, &self.policies, &self.core.config).unwrap()
    }

    pub fn queue(&self, no: ThreadNo) -> Vec<String> {
        self.view(no).delivery_order
    }

    pub fn hold(&self, no: ThreadNo) -> Option<HoldReason> {
        self.view(no).thread.hold.map(|hold| hold.reason)
    }

    pub fn state(&self, no: ThreadNo) -> ThreadState {
        self.reader().explain(&id(no)).unwrap().state
    }

    pub fn run(&self, run: &str) -> api::Run {
        let view = self.view(ids::parse_run(run).unwrap().0);
        view.runs.into_iter().find(|it| it.id == run).unwrap()
    }

    pub fn status(&self, run: &str) -> Status {
        self.run(run).status
    }

    pub fn task(&self, task: &Task) -> api::Task {
        let view = self.view(ids::parse_task(&task.id).unwrap().0);
        view.tasks.into_iter().find(|it| it.id == task.id).unwrap()
    }

    pub fn delivery(&self, task: &Task) -> Option<DeliveryState> {
        self.task(task).completion_delivery.map(|delivery| delivery.state)
    }

    /// The disposition and next generation of a run's cohort, which must have no outstanding
    /// delivery.
    #[track_caller]
    pub fn cohort(&self, run: &str) -> (Disposition, u32) {
        let cohort = self.run(run).delegated_completion.unwrap();
        assert_eq!(cohort.delivery, None);
        (cohort.disposition, cohort.next_generation)
    }
}

impl Task {
    /// The text that a wake has for this task.
    pub fn block(&self, title: &str, result: &str) -> String {
        format!("Delegated task {} ({title}) [completed]:\n{result}", self.id)
    }
}

fn id(no: ThreadNo) -> String {
    format!("th{no}")
}
