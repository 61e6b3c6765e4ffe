//! Recovery policies decide what becomes of a run whose attempt has failed.

use rouse_api::FailureClass;
use serde::{Deserialize, Serialize};

use super::hook::{Hook, InputSize, InvalidAnswer, Verdict};

const MAX_AGENT_BYTES: usize = 1024;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FailedAttempt {
    pub class: FailureClass,
    pub message: String,
    /// 1 for the run's first attempt, and so on.
    pub attempt: u32,
    pub provider: String,
    pub model: Option<String>,
    /// When a usage limit ends, if the agent said so.
    pub resets_at: Option<u64>,
    /// The thread's other agents that could go on now, in order: `PROVIDER` or `PROVIDER:MODEL`.
    pub fallbacks: Vec<String>,
    /// The thread's `--retries`.
    pub retries: u32,
    /// How often the run has been retried on this agent.
    pub retried: u32,
}

/// Asks how a run goes on after a failure.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Recover {
    pub failure: FailedAttempt,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Remedy {
    /// Try the same agent again after this many milliseconds.
    Retry(u64),
    /// Go on with this `PROVIDER` or `PROVIDER:MODEL`, which need not be a fallback.
    SwitchTo(String),
    /// The run fails, or waits for the end of its usage limit.
    GiveUp,
}

impl Hook for Recover {
    type Answer = Remedy;

    fn check(&self, remedy: &Remedy) -> Result<(), InvalidAnswer> {
        let Remedy::SwitchTo(agent) = remedy else { return Ok(()) };
        // A plugin may pass the model on a command line.
        let is_name = |part: &str| !part.is_empty() && !part.starts_with('-');
        let is_plain = agent.len() <= MAX_AGENT_BYTES && !agent.contains(char::is_control);
        if is_plain && agent.splitn(2, ':').all(is_name) {
            return Ok(());
        }
        let agent = format!("{agent:.40}");
        Err(InvalidAnswer(format!("it switches to {agent:?}, not to PROVIDER or PROVIDER:MODEL")))
    }

    fn fallback(&self) -> Verdict<Remedy> {
        Verdict::new(Remedy::GiveUp, "the recovery policy failed")
    }

    fn size(&self) -> InputSize {
        let FailedAttempt { message, fallbacks, .. } = &self.failure;
        InputSize { items: fallbacks.len(), text_bytes: message.len() }
    }
}
