//! What agents do in the simulation: they work, dawdle, delegate, and fail in every way.

use rouse_protocol::{Failure, FailureClass, RequestKind, Status, Usage};
use serde_json::json;

use super::Simulation;
use crate::ThreadNo;
use crate::effect::Turn;
use crate::report::{Activity, Outcome, Report, Request, Stream, ToolCall};

impl Simulation {
    pub(super) fn agents_move(&mut self) {
        let no = self.some_thread();
        let agent = self.world.agent(no);
        let (has_mail, has_turn, has_next) =
            (!agent.mail.is_empty(), agent.turn.is_some(), agent.next.is_some());
        // Mostly prompt, but an agent can be slow, and then what it does crosses its mail.
        if self.dice.u8(..5) > 0 && (self.world.do_chore() || has_mail) {
            self.world.read_mail(no);
        } else if has_turn {
            self.work(no);
        } else if self.dice.u8(..25) == 0 {
            self.marks += 1;
            let turn = Turn::Own(self.marks.into());
            self.world.agent(no).turn = Some(turn);
            self.world.report(no, Report::Began { turn, can_steer: true, checkpoints: false });
        } else if has_next && self.dice.u8(..12) == 0 {
            let outcome = self.mishap(no);
            self.world.give_up(no, outcome);
        } else if self.world.begin_turn(no, self.dice.bool(), self.dice.u8(..4) == 0) {
            let session = (self.dice.u8(..8) > 0).then(|| "session".into());
            self.world.report(no, Report::Session(session));
        }
    }

    fn work(&mut self, no: ThreadNo) {
        let id = self.dice.u8(..3).to_string();
        let activity = match self.dice.u8(..40) {
            _ if self.world.agent(no).is_interrupted && self.dice.bool() => {
                return self.world.end_turn(no, Outcome::Interrupted);
            }
            0..11 => return self.world.end_turn(no, Outcome::Completed),
            11..14 => {
                let outcome = self.mishap(no);
                return self.world.end_turn(no, outcome);
            }
            14..21 => return self.delegate(no),
            21..24 => return self.read_a_task(no),
            24..29 => return self.world.take_steer(no),
            29 => return self.world.report(no, Report::Background(self.dice.u8(..3) == 0)),
            30..32 => match self.world.agent(no).steers.pop_front() {
                Some((steer, _)) => Activity::SteerMissed(steer),
                None => Activity::Usage(Usage { input_tokens: 100, output_tokens: 10 }),
            },
            32..36 => {
                let streams =
                    [Stream::Message, Stream::Message, Stream::Reasoning, Stream::ToolOutput];
                let text = "word ".repeat(self.dice.choice([0, 1, 1, 1, 2000]).unwrap());
                Activity::Text { stream: self.dice.choice(streams).unwrap(), id, text }
            }
            36 => {
                let status = self.dice.bool().then_some(Status::Completed);
                Activity::Tool(ToolCall { id, status, ..ToolCall::default() })
            }
            37 => Activity::Withdrawn { id },
            _ => Activity::Request(Request {
                id,
                kind: self.dice.choice([RequestKind::Command, RequestKind::Edit]).unwrap(),
                title: "May I?".into(),
                command: None,
                paths: Vec::new(),
                diff: None,
                questions: Vec::new(),
            }),
        };
        self.world.act(no, activity);
    }

    fn mishap(&mut self, no: ThreadNo) -> Outcome {
        let failure = Failure::new(FailureClass::Crashed, "It exited.");
        match self.dice.u8(..4) {
            0 => {
                let resets_at = self.dice.bool().then(|| self.world.now + 50_000);
                Outcome::UsageLimit { resets_at, message: "Limit.".into() }
            }
            1 | 2 if !self.world.agent(no).has_shown_a_sign => Outcome::Vanished(failure),
            _ => Outcome::Failed(failure),
        }
    }

    fn delegate(&mut self, no: ThreadNo) {
        let (task, provider) = (self.marked(), self.provider());
        let mut order = self.world.order(json!({
            "type": "delegated_task.request", "parentThreadId": format!("th{no}"),
            "task": task, "modelSelection": provider,
        }));
        order.agent = Some(no);
        order.facts.as_mut().unwrap().wait_ms = (self.dice.u8(..5) == 0).then_some(25_000);
        self.world.agent(no).has_shown_a_sign = true;
        self.give_order(order);
    }

    fn read_a_task(&mut self, no: ThreadNo) {
        let id = self.some_task(no);
        self.world.agent(no).has_shown_a_sign = true;
        if self.world.step(|step| step.read_task(no, &id, None)).is_ok_and(|it| it.result.is_some())
        {
            self.world.witness.read(&id);
        }
    }
}
