//! How a turn ends. Some agents answer the prompt before they have sent all of their text, so a
//! completed turn stays open until they have been quiet for a moment.

use rouse_sdk::provider::jsonrpc::Error;
use rouse_sdk::provider::{Context, Outcome};
use serde_json::{Value, json};

use crate::{Acp, QUIET_TIMER, failure, spend, turn};

const QUIET_MS: u64 = 20;
/// The wait for an agent that has been seen to send text late.
const LONG_QUIET_MS: u64 = 500;
/// The most updates that prolong the wait.
const MAX_TRAILING_UPDATES: u32 = 4096;
const MAX_LATE_BYTES: usize = 16 << 10;

impl Acp {
    pub(crate) fn on_prompt_answered(&mut self, reply: Result<Value, Error>, cx: &mut Context) {
        let can_resend = self.turn.as_ref().is_some_and(|turn| !turn.has_output);
        if can_resend && reply.as_ref().is_err_and(|error| self.try_login(error, cx)) {
            return;
        }
        self.cancel_requests(cx);
        let Some(turn) = &mut self.turn else { return };
        let outcome = match reply {
            Ok(reply) => {
                spend::report_turn(&reply, self.meter.model.as_deref(), cx);
                failure::outcome(&reply, self.agent)
            }
            Err(error) => Outcome::Failed(failure::of(&error, self.agent, turn.asked.now)),
        };
        // Agents answer a cancellation with `end_turn` or an error too.
        match turn.outcome.get_or_insert(outcome).clone() {
            Outcome::Completed => self.await_quiet(cx),
            outcome => self.end_turn(outcome, cx),
        }
    }

    fn await_quiet(&mut self, cx: &mut Context) {
        let at_least = if self.sends_late { LONG_QUIET_MS } else { 0 };
        match self.settings.quiet_ms.unwrap_or(QUIET_MS).max(at_least) {
            0 => self.on_quiet(cx),
            ms => cx.set_timer(QUIET_TIMER, ms),
        }
    }

    /// Takes an update that belongs in a transcript.
    pub(crate) fn on_output(&mut self, update: &Value, cx: &mut Context) {
        let is_text = update["sessionUpdate"] == "agent_message_chunk";
        match (&mut self.turn, &mut self.late_text) {
            (Some(turn), _) => {
                turn.update(update, cx);
                if turn.is_completed() && turn.trailing_updates < MAX_TRAILING_UPDATES {
                    turn.trailing_updates += 1;
                    self.sends_late |= is_text;
                    self.await_quiet(cx);
                }
            }
            (None, Some(late)) if is_text && late.len() < MAX_LATE_BYTES => {
                late.push_str(turn::text(&update["content"]).unwrap_or_default());
                self.sends_late = true;
            }
            // Before the first turn, updates are the history that a resumed session replays.
            (None, _) => {}
        }
    }

    pub(crate) fn on_quiet(&mut self, cx: &mut Context) {
        if self.turn.as_ref().is_some_and(|turn| turn.is_completed()) {
            self.end_turn(Outcome::Completed, cx);
            self.late_text = Some(String::new());
        }
    }

    /// Tells the agent to stop. The turn ends with `outcome` once it has.
    pub(crate) fn cancel_turn(&mut self, outcome: Outcome, cx: &mut Context) {
        let Some(turn) = &mut self.turn else { return };
        match turn.outcome {
            Some(_) => self.on_quiet(cx),
            None if turn.awaits_commands => self.end_turn(outcome, cx),
            None => {
                turn.outcome = Some(outcome);
                self.peer.notify(cx, "session/cancel", json!({"sessionId": self.session_id}));
                // An agent that waits for an answer does not notice the cancellation.
                self.cancel_requests(cx);
            }
        }
    }

    pub(crate) fn end_turn(&mut self, outcome: Outcome, cx: &mut Context) {
        self.turn = None;
        cx.end_turn(outcome);
    }
}
