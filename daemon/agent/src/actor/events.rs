//! Feeds an actor's plugin, and acts on the events and tool calls that come out.
//!
//! An `Err(outcome)` in this file kills the agent, and ends its turn with that outcome.

use std::sync::atomic::{AtomicU64, Ordering};

use rouse_api::FailureClass;
use rouse_core::effect::Turn;
use rouse_core::report::{Outcome, Report};
use rouse_link::bounds::{SESSION_BYTES, TURN_BYTES};
use rouse_wasm::wit;
use tokio::time::Instant;
use tracing::debug;

use super::Actor;
use crate::error::{AgentError, PluginFault};
use crate::extensions::{LIMIT_WINDOW, TERMINAL};
use crate::session::SessionOutput;
use crate::translate::{self, LABEL_BYTES, truncate};

/// The most calls of Rouse's tools that a plugin may have open.
const MAX_TOOL_CALLS: usize = 64;
/// The most inputs that a plugin's own output may cause before the actor next waits. Without this
/// limit, a plugin that asks again after each cancelled request would never let it wait.
const MAX_REPLIES: usize = 1024;

impl Actor {
    /// Queues a line, an exit, a timer or a tool's result for the plugin.
    pub(super) fn on_input(&mut self, input: wit::Input) {
        if let (
            wit::Input::Line(_) | wit::Input::OverlongLine(_) | wit::Input::Other(_),
            Some(turn),
        ) = (&input, &mut self.turn)
        {
            turn.last_activity = Instant::now();
        }
        if matches!(input, wit::Input::OverlongLine(_)) {
            self.notice("The agent sent a line of over 16 MiB, which was skipped.".into());
        }
        self.inputs.push_back(input);
    }

    pub(super) async fn feed(&mut self, input: wit::Input) {
        let Err(outcome) = self.try_feed(input).await else { return };
        if let Outcome::Failed(why) | Outcome::ExitedEarly(why) = &outcome
            && (self.turn.is_some() || self.pending.is_some() || why.class == FailureClass::Plugin)
        {
            tracing::info!("the agent has ended: {:?}", why.message);
        }
        self.kill_agent(outcome).await;
    }

    async fn try_feed(&mut self, input: wit::Input) -> Result<(), Outcome> {
        let Some(agent) = &mut self.agent else { return Ok(()) };
        for output in agent.session.feed(input).await? {
            let queued = self.inputs.len();
            match output {
                SessionOutput::Event(event) => self.on_event(event)?,
                SessionOutput::ToolCall(call) => self.call_tool(call).await?,
                SessionOutput::Reply(input) => self.inputs.push_back(input),
            }
            self.replies += self.inputs.len() - queued;
            if self.replies > MAX_REPLIES {
                return Err(self.blame(PluginFault::TooManyRequests));
            }
        }
        match self.agent.as_ref().and_then(|agent| agent.session.exit_error()) {
            None => Ok(()),
            Some(exit) if self.turn.as_ref().is_some_and(|it| it.prompt_taken) => Err(exit.into()),
            Some(exit) => Err(Outcome::ExitedEarly(exit.into())),
        }
    }

    fn on_event(&mut self, event: wit::Event) -> Result<(), Outcome> {
        let Some(agent) = &mut self.agent else { return Ok(()) };
        match event {
            wit::Event::Ready(ready) => {
                debug!(can_steer = ready.steer, "the agent is ready");
                (agent.is_ready, agent.can_steer) = (true, ready.steer);
                agent.capabilities = ready.labels;
            }
            wit::Event::SessionSaved(_) if agent.is_superseded => {}
            wit::Event::SessionSaved(session) if session.len() > SESSION_BYTES => {
                let mib = SESSION_BYTES >> 20;
                return Err(self.blame(PluginFault::SessionTooLarge { mib }));
            }
            wit::Event::SessionSaved(session) => {
                agent.can_resume = true;
                self.outbox.send(Report::Session(Some(session)));
            }
            wit::Event::Other((name, value)) if name == TERMINAL => {
                if let Some(terminal) = translate::terminal(&value).filter(|_| !agent.is_superseded)
                {
                    self.outbox.buffer(Report::Terminal(terminal), value.len());
                }
            }
            wit::Event::Other((name, value)) if name == LIMIT_WINDOW => {
                if let Some(window) = translate::limit_window(&value) {
                    self.outbox.buffer(Report::LimitWindow(window), value.len());
                }
            }
            wit::Event::SessionLost(cause) => {
                (agent.can_resume, agent.is_blank) = (false, true);
                let cause = truncate(agent.session.redact(cause), LABEL_BYTES);
                self.on_session_lost(cause.trim_end_matches('.'))?;
            }
            wit::Event::Background(is_busy) => {
                if std::mem::replace(&mut agent.has_background, is_busy) != is_busy {
                    self.outbox.send(Report::Background(is_busy));
                }
            }
            wit::Event::TurnBegan if agent.is_ready && self.turn.is_none() => {
                static UNPROMPTED_TURNS: AtomicU64 = AtomicU64::new(0);
                self.begin_turn(Turn::Unprompted(UNPROMPTED_TURNS.fetch_add(1, Ordering::Relaxed)));
            }
            wit::Event::TurnEnded(outcome) => match translate::outcome(outcome, &agent.session) {
                outcome if agent.is_ready => self.end_turn(outcome),
                failed @ (Outcome::Failed(_) | Outcome::UsageLimit { .. }) => return Err(failed),
                _ => return Err(self.blame(PluginFault::EndedTurnBeforeReady)),
            },
            event => return self.record(event),
        }
        Ok(())
    }

    /// Handles an event that belongs in a turn's transcript.
    fn record(&mut self, event: wit::Event) -> Result<(), Outcome> {
        let Some(agent) = &self.agent else { return Ok(()) };
        let unanswerable = match (&mut self.turn, event) {
            (Some(turn), event) => turn.record(event, agent.session.cwd(), &mut self.outbox),
            (None, wit::Event::Request(request)) => Some(request.id),
            (None, wit::Event::Notice(text)) => {
                self.notice(text);
                None
            }
            // Other output between turns is dropped, such as the history that a resume replays.
            (None, _) => None,
        };
        self.inputs.extend(unanswerable.map(translate::cancellation));
        if self.turn.as_ref().is_some_and(|turn| turn.is_over_limit()) {
            return Err(AgentError::OutputLimit { mib: TURN_BYTES >> 20 }.into());
        }
        Ok(())
    }

    fn on_session_lost(&mut self, cause: &str) -> Result<(), Outcome> {
        debug!("the agent could not resume its session");
        let start = self.pending.as_ref().map(|pending| &pending.start);
        // The session stays on record, so that the next run finds it lost too, and says so.
        if start.is_some_and(|start| start.continues) {
            return Err(AgentError::NotResumable { cause: cause.into() }.into());
        }
        if start.is_none_or(|start| start.has_history) {
            self.notice_new_session(&format!("The conversation can't be resumed: {cause}"));
        }
        self.outbox.send(Report::Session(None));
        Ok(())
    }

    async fn call_tool(&mut self, call: wit::ToolCall) -> Result<(), Outcome> {
        // The tool must see everything that the plugin has reported so far.
        self.flush().await;
        let Some(agent) = &mut self.agent else { return Ok(()) };
        if agent.tool_calls.len() >= MAX_TOOL_CALLS {
            return Err(self.blame(PluginFault::TooManyToolCalls(MAX_TOOL_CALLS)));
        }
        let owner = self.owner.clone();
        let wit::ToolCall { id, name, json } = call;
        debug!(id, "the plugin called a tool");
        agent.tool_calls.spawn(async move {
            let result = owner.call_tool(name, json).await;
            wit::ToolResult { id, is_error: result.is_error, json: result.content.to_string() }
        });
        Ok(())
    }

    fn blame(&self, fault: PluginFault) -> Outcome {
        self.agent.as_ref().map_or(Outcome::Interrupted, |agent| agent.session.blame(fault).into())
    }
}
