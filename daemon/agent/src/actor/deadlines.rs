//! The time limits on a handshake, an interrupt and a silent turn.

use std::time::Duration;

use rouse_core::report::Outcome;
use tokio::time::Instant;

use super::Actor;
use super::turn::LiveTurn;

impl Actor {
    /// When the agent will have taken too long. There is no limit while a request is open.
    pub(super) fn deadline(&self) -> Option<Instant> {
        let (agent, limits) = (self.agent.as_ref()?, self.owner.limits());
        let (since, ms) = match &self.turn {
            _ if !agent.is_ready => (agent.opened_at, limits.start_timeout_ms),
            Some(LiveTurn { interrupted_at: Some(at), .. }) => (*at, limits.interrupt_grace_ms),
            Some(turn) if turn.requests.is_empty() => (turn.last_activity, limits.max_silence_ms),
            _ => return None,
        };
        since.checked_add(Duration::from_millis(ms))
    }

    pub(super) async fn time_out(&mut self) {
        let (Some(agent), limits) = (&self.agent, self.owner.limits()) else { return };
        tracing::debug!("the agent missed its deadline");
        let outcome = match &self.turn {
            Some(turn) if turn.interrupted_at.is_some() => Outcome::Interrupted,
            Some(_) => agent.session.silence_timeout(limits.max_silence_ms).into(),
            None => agent.session.start_timeout(limits.start_timeout_ms).into(),
        };
        self.kill_agent(outcome).await;
    }
}
