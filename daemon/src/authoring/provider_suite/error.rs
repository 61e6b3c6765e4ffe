//! Why a provider fails a check.

use std::io;

use rouse_agent::{AgentError, PluginFault};

/// Each message is a clause, in which "it" is the plugin.
#[derive(Debug, thiserror::Error)]
pub enum SuiteError {
    #[error("it needs a command: give the agent's command after `--`")]
    NoCommand,
    #[error("`{0}` is not found: give the agent's command after `--`")]
    NotFound(String),
    #[error("the check can't be set up: {0}")]
    Setup(io::Error),
    #[error("{0}")]
    Plugin(PluginFault),
    #[error("{0}")]
    Agent(AgentError),
    #[error("its handshake failed: {0}")]
    HandshakeFailed(String),
    #[error("the turn failed: {0}")]
    TurnFailed(String),
    #[error("the turn ended, but not as `completed`")]
    NotCompleted,
    #[error("the turn completed with no text")]
    NoText,
    #[error("it ended a turn when none was live")]
    NoLiveTurn,
    #[error("it wrote to an agent that it had not launched")]
    WroteBeforeLaunch,
    #[error("it made too many requests at once")]
    TooManyRequests,
    #[error("it would wait forever: it has no process and no timer")]
    Stuck,
    #[error("it reported no `{event}` in {seconds} seconds")]
    TimedOut { event: &'static str, seconds: u64 },
    #[error("the agent exited {when}{}{stderr}", if stderr.is_empty() { "" } else { ": " })]
    Exited { when: &'static str, stderr: String },
    #[error("it reported `completed` for a turn whose agent was killed")]
    CompletedAfterCrash,
    #[error("it ended the turn")]
    EndedOnJunk,
    #[error("in the next turn, {0}")]
    InNextTurn(Box<Self>),
    #[error("{0}\n      The last traffic:{1}")]
    After(Box<Self>, String),
    #[error("given {input}, {cause}")]
    OnInput { input: String, cause: Box<Self> },
}

impl From<AgentError> for SuiteError {
    fn from(error: AgentError) -> Self {
        match error {
            // The full message points to the daemon's log, and no daemon runs here.
            AgentError::Plugin { fault, .. } => Self::Plugin(fault),
            other => Self::Agent(other),
        }
    }
}
