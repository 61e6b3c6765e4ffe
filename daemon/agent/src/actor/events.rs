//! What an actor does about each thing that its plugin says.

use std::sync::atomic::{AtomicU64, Ordering};

use rouse_core::effect::Turn;
use rouse_core::report::{Outcome, Report};
use rouse_protocol::{Failure, FailureClass};

use super::{Actor, not_resumable};
use crate::session::Signal;
use crate::translate::{self, LABEL_BYTES, cut};
use crate::turn::MAX_TURN_BYTES;
use rouse_wasm::wit;

const MAX_SESSION_BYTES: usize = 1 << 20;
/// Of Rouse's tools, by the plugin itself, at one time.
const MAX_CALLS: usize = 64;
/// What a plugin may answer to its own doings before it must wait for something to happen.
const MAX_INPUTS: usize = 1024;

impl Actor {
    pub(super) async fn feed(&mut self, input: wit::Input) {
        let Some(agent) = &mut self.agent else { return };
        let handled = match agent.session.feed(input).await {
            Ok(signals) => self.take_all(signals).await,
            Err(failure) => Err(Outcome::Failed(failure)),
        };
        let crash = self.agent.as_ref().and_then(|agent| agent.session.crash());
        let outcome = match (handled, crash) {
            (Err(outcome), _) => outcome,
            (Ok(()), Some(crash)) if self.turn.as_ref().is_some_and(|turn| turn.is_taken) => {
                Outcome::Failed(crash)
            }
            (Ok(()), Some(crash)) => Outcome::Vanished(crash),
            (Ok(()), None) => return,
        };
        if let Outcome::Failed(why) | Outcome::Vanished(why) = &outcome
            && (self.turn.is_some() || self.next.is_some() || why.class == FailureClass::Plugin)
        {
            tracing::info!("the agent of thread {} has ended: {:?}", self.no, why.message);
        }
        self.fail(outcome).await;
    }

    /// An error ends the agent, and its turn with that outcome.
    async fn take_all(&mut self, signals: Vec<Signal>) -> Result<(), Outcome> {
        for signal in signals {
            match signal {
                Signal::Event(event) => self.take(event)?,
                Signal::Call(call) => self.call(call).await?,
            }
            if self.inputs.len() > MAX_INPUTS {
                return Err(self.misbehaved("it made too many requests that can't be answered"));
            }
        }
        Ok(())
    }

    fn take(&mut self, event: wit::Event) -> Result<(), Outcome> {
        let Some(agent) = &mut self.agent else { return Ok(()) };
        let is_ready = agent.can_steer.is_some();
        match event {
            wit::Event::Ready(ready) => agent.can_steer = Some(ready.steer),
            wit::Event::SessionSaved(session) if session.len() > MAX_SESSION_BYTES => {
                return Err(self.misbehaved("it saved a session of over 1 MiB"));
            }
            wit::Event::SessionSaved(session) => {
                agent.can_resume = true;
                self.outbox.send(Report::Session(Some(session)));
            }
            wit::Event::SessionLost(cause) => {
                agent.can_resume = false;
                let cause = cut(agent.session.redact(cause), LABEL_BYTES);
                self.session_lost(cause.trim_end_matches('.'))?;
            }
            wit::Event::Background(is_busy) => {
                if std::mem::replace(&mut agent.has_background, is_busy) != is_busy {
                    self.outbox.send(Report::Background(is_busy));
                }
            }
            wit::Event::Other((name, value)) if name == "keep-warm" => {
                agent.keeps_warm = value == "true";
            }
            wit::Event::TurnBegan if is_ready && self.turn.is_none() => {
                static OWN_TURNS: AtomicU64 = AtomicU64::new(0);
                self.begin(Turn::Own(OWN_TURNS.fetch_add(1, Ordering::Relaxed)));
            }
            wit::Event::TurnEnded(outcome) => match translate::outcome(outcome, &agent.session) {
                outcome if is_ready => self.end_turn(outcome),
                failed @ (Outcome::Failed(_) | Outcome::UsageLimit { .. }) => return Err(failed),
                _ => return Err(self.misbehaved("it ended a turn before it was ready")),
            },
            event => return self.record(event),
        }
        Ok(())
    }

    fn record(&mut self, event: wit::Event) -> Result<(), Outcome> {
        let Some(agent) = &self.agent else { return Ok(()) };
        let unanswered = match (&mut self.turn, event) {
            (Some(turn), event) => turn.record(event, agent.session.cwd(), &mut self.outbox),
            (None, wit::Event::Request(request)) => Some(request.id),
            (None, wit::Event::Notice(text)) => {
                self.notice(text);
                None
            }
            // Such as the history that an agent replays when it resumes.
            (None, _) => None,
        };
        self.inputs.extend(unanswered.map(translate::dismissal));
        if self.turn.as_ref().is_some_and(|turn| turn.is_flooding()) {
            let message = format!(
                "The agent put out over {} MiB in one turn, and was stopped. Send a message to go on.",
                MAX_TURN_BYTES >> 20
            );
            return Err(Outcome::Failed(Failure::new(FailureClass::Agent, message)));
        }
        Ok(())
    }

    fn session_lost(&mut self, cause: &str) -> Result<(), Outcome> {
        let start = self.next.as_ref().map(|next| &next.start);
        // The session stays on record, so that the next run finds it lost too, and says so.
        if start.is_some_and(|start| start.continues) {
            return Err(Outcome::Failed(not_resumable(cause)));
        }
        if start.is_none_or(|start| start.has_history) {
            self.notice(new_conversation(&format!("The conversation can't be resumed: {cause}")));
        }
        self.outbox.send(Report::Session(None));
        Ok(())
    }

    async fn call(
        &mut self,
        wit::ToolCall { id, name, json }: wit::ToolCall,
    ) -> Result<(), Outcome> {
        // The tool must find the turn as far along as the plugin has it.
        self.flush().await;
        let Some(agent) = &mut self.agent else { return Ok(()) };
        if agent.calls.len() >= MAX_CALLS {
            return Err(self.misbehaved(&format!("it made over {MAX_CALLS} tool calls at once")));
        }
        let (host, no) = (self.host.clone(), self.no);
        agent.calls.spawn(async move {
            let arguments = serde_json::from_str(&json).unwrap_or(serde_json::Value::String(json));
            let result = host.call_tool(no, name, arguments).await;
            wit::ToolResult { id, is_error: result.is_error, json: result.content.to_string() }
        });
        Ok(())
    }

    fn misbehaved(&self, cause: &str) -> Outcome {
        self.agent
            .as_ref()
            .map_or(Outcome::Interrupted, |it| Outcome::Failed(it.session.misbehaved(cause)))
    }
}

pub fn new_conversation(cause: &str) -> String {
    format!("{cause}. This turn begins a new session, without the earlier ones.")
}
