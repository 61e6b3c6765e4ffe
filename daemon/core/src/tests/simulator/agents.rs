//! Simulated agents: they work, delay, delegate, and fail in every way.

use rouse_api::{Failure, FailureClass, RequestKind, Status, Usage};
use serde_json::json;

use super::Simulation;
use crate::effect::Turn;
use crate::report::{Activity, AgentRequest, Outcome, Report, Stream, ToolCall};
use crate::{ThreadNo, ids, input};

impl Simulation {
    pub(super) fn step_agent(&mut self) {
        let no = self.some_agent();
        let agent = self.world.agent(no);
        let (has_instructions, has_turn, has_next) =
            (!agent.instructions.is_empty(), agent.turn.is_some(), agent.next.is_some());
        // An agent is sometimes slow, so that its reports race with its instructions.
        if self.rng.u8(..4) == 0 && self.world.finish_effect() {
            return;
        }
        if has_instructions && self.rng.u8(..5) > 0 {
            self.world.handle_instruction(no);
        } else if has_turn {
            self.work(no);
        } else if self.rng.u8(..25) == 0 {
            self.marks += 1;
            let turn = Turn::Unprompted(self.marks.into());
            self.world.agent(no).turn = Some(turn);
            let checkpoints = self.rng.bool();
            self.world.report(no, Report::Began { turn, can_steer: true, checkpoints });
        } else if has_next && self.rng.u8(..40) < self.failure_rate {
            let outcome = self.random_failure(no);
            self.world.end_before_prompt(no, outcome);
        } else if self.world.begin_turn(no, self.rng.u8(..3) > 0, self.rng.u8(..3) == 0) {
            let session = (self.rng.u8(..8) > 0).then(|| "session".into());
            self.world.report(no, Report::Session(session));
        }
    }

    /// Picks an agent: mostly one that has something to do.
    pub(super) fn some_agent(&mut self) -> ThreadNo {
        let busy = (self.world.agents.iter()).filter(|(_, it)| {
            it.turn.is_some() || it.next.is_some() || !it.instructions.is_empty()
        });
        let busy = self.rng.choice(Vec::from_iter(busy.map(|(&no, _)| no)));
        busy.filter(|_| self.rng.u8(..8) > 0).unwrap_or_else(|| self.some_thread())
    }

    fn work(&mut self, no: ThreadNo) {
        let id = self.rng.u8(..3).to_string();
        let agent = self.world.agent(no);
        let (is_interrupted, is_steered) = (agent.is_interrupted, !agent.steers.is_empty());
        // A lead stays in its turn for longer, so that results arrive during it.
        let is_lead = self.world.core.threads.get(&no).is_some_and(|it| !it.tasks.is_empty());
        let activity = match self.rng.u8(..40) {
            // A tool call waits for the link.
            5..9 | 18..29 if self.world.is_cut(no) => return,
            _ if is_interrupted && self.rng.bool() => {
                return self.world.end_turn(no, Outcome::Interrupted);
            }
            _ if is_steered && self.rng.u8(..3) == 0 => return self.handle_steer(no),
            _ if self.rng.u8(..40) < self.failure_rate => {
                let outcome = self.random_failure(no);
                return self.world.end_turn(no, outcome);
            }
            0..5 => return self.world.end_turn(no, Outcome::Completed),
            5..18 if !is_lead => return self.world.end_turn(no, Outcome::Completed),
            5..8 => return self.read_a_task(no),
            8 => return self.stop_waiting(no),
            18..29 => return self.delegate(no),
            29 => return self.world.report(no, Report::Background(self.rng.u8(..3) == 0)),
            30..32 => Activity::Usage(Usage::new(100, 10).into()),
            9..18 | 32..36 => {
                let streams =
                    [Stream::Message, Stream::Message, Stream::Reasoning, Stream::ToolOutput];
                let text = "word ".repeat(self.rng.choice([0, 1, 1, 1, 2000]).unwrap());
                Activity::Text { stream: self.rng.choice(streams).unwrap(), id, text }
            }
            36 => {
                let status = self.rng.bool().then_some(Status::Completed);
                Activity::Tool(ToolCall { id, status, ..ToolCall::default() })
            }
            37 if self.rng.bool() => Activity::ToolOutput { id, text: "redrawn".into() },
            37 => Activity::Withdrawn { id },
            _ => Activity::Request(AgentRequest {
                id,
                kind: self.rng.choice([RequestKind::Command, RequestKind::Edit]).unwrap(),
                title: "May I?".into(),
                command: None,
                cwd: None,
                paths: Vec::new(),
                diff: None,
                questions: Vec::new(),
            }),
        };
        self.world.act(no, activity);
    }

    fn handle_steer(&mut self, no: ThreadNo) {
        let steers = &mut self.world.agent(no).steers;
        let (steer, is_result) = (steers[0].0, steers[0].1.starts_with("Delegated"));
        let is_taken = self.rng.u8(..4) > 0;
        self.coverage.steer(is_result, is_taken);
        if is_taken {
            return self.world.take_steer(no);
        }
        steers.pop_front();
        self.world.act(no, Activity::SteerMissed(steer));
    }

    fn stop_waiting(&mut self, no: ThreadNo) {
        let (_, task) = ids::parse_task(&self.some_task(no)).unwrap();
        self.world.apply(input::StopWaiting { thread: no, task });
    }

    fn random_failure(&mut self, no: ThreadNo) -> Outcome {
        let classes = [FailureClass::Crashed, FailureClass::ContextFull, FailureClass::Agent];
        let failure = Failure::new(self.rng.choice(classes).unwrap(), "It failed.");
        match self.rng.u8(..4) {
            0 => {
                let resets_at = self.rng.bool().then(|| self.world.now + 50_000);
                Outcome::UsageLimit { resets_at, message: "Limit.".into() }
            }
            1 | 2 if !self.world.agent(no).has_output => Outcome::ExitedEarly(failure),
            _ => Outcome::Failed(failure),
        }
    }

    fn delegate(&mut self, no: ThreadNo) {
        let (task, provider) = (self.marked(), self.provider());
        let isolation = (self.has_hosts() && self.rng.bool()).then_some("worktree");
        let host = isolation.and_then(|_| self.rng.choice([None, Some("near"), Some("far")])?);
        let mut request = self.world.resolve(json!({
            "type": "delegated_task.request", "parentThreadId": format!("th{no}"),
            "task": task, "modelSelection": provider, "isolation": isolation, "host": host,
        }));
        request.agent = Some(no);
        request.resolved.as_mut().unwrap().wait_ms = (self.rng.u8(..5) == 0).then_some(25_000);
        self.world.agent(no).has_output = true;
        self.submit_resolved(request);
    }

    fn read_a_task(&mut self, no: ThreadNo) {
        let id = self.some_task(no);
        self.world.agent(no).has_output = true;
        if self
            .world
            .apply(input::ReadTask { reader: no, task_id: id.clone(), during: None })
            .is_ok_and(|it| it.result.is_some())
        {
            self.world.history.read(&id);
        }
    }
}
