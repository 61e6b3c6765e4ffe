//! An actor's live agent: its session, and what the plugin has said about it.

use rouse_link::Setup;
use rouse_wasm::wit;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::session::Session;

pub struct Agent {
    pub session: Session,
    /// Of the provider, as it was when the agent started.
    pub fingerprint: String,
    /// The options with which the agent started.
    pub options: wit::Options,
    pub opened_at: Instant,
    /// The plugin has finished its handshake.
    pub is_ready: bool,
    pub can_steer: bool,
    /// What the plugin said that it can take in a prompt.
    pub capabilities: Vec<(String, String)>,
    pub can_resume: bool,
    /// Its session is new, and has had no prompt.
    pub is_blank: bool,
    /// The thread has left its session, so it takes no more turns.
    pub is_superseded: bool,
    /// The agent's own subagents are at work.
    pub has_background: bool,
    /// Its runs take checkpoints.
    pub checkpoints: bool,
    /// The plugin's own calls of Rouse's tools.
    pub tool_calls: JoinSet<wit::ToolResult>,
}

impl Agent {
    /// Waits for the next input for the plugin. This is cancel safe.
    pub async fn next(&mut self) -> wit::Input {
        tokio::select! {
            input = self.session.next() => input,
            Some(Ok(result)) = self.tool_calls.join_next() => wit::Input::ToolResult(result),
        }
    }

    /// Whether the agent can be ended and resumed with no conversation or subagent lost.
    pub fn is_restartable(&self) -> bool {
        self.can_resume && !self.has_background
    }

    /// Whether the agent can take a turn that asks for this provider, environment and options.
    /// One that can't be restarted takes it even if they have changed, but never in another sandbox.
    pub fn can_serve(&self, prepared: &Setup, options: &wit::Options) -> bool {
        let is_current =
            prepared.spec.as_ref().is_ok_and(|spec| self.fingerprint == spec.fingerprint)
                && *self.session.environment() == prepared.environment
                && self.options == *options;
        (is_current || !self.is_restartable())
            && self.session.sandbox() == prepared.sandbox.as_ref()
            && !self.is_superseded
            && !self.session.has_stale_cwd()
    }
}
