//! Why a turn ended, and what the user can do about it.

use rouse_sdk::provider::jsonrpc::Error;
use rouse_sdk::provider::{Failure, FailureClass, Outcome};
use serde_json::Value;

use crate::known::Agent;

pub const AUTH_REQUIRED: i64 = -32000;

const MAX_CAUSE_BYTES: usize = 1000;

/// Reads the reply to a prompt. A turn that was cut short counts as failed.
pub fn outcome(reply: &Value, agent: Agent) -> Outcome {
    Outcome::Failed(match reply["stopReason"].as_str().unwrap_or_default() {
        "cancelled" => return Outcome::Interrupted,
        "max_tokens" if agent == Agent::Gemini => {
            Failure::explained(FailureClass::ContextFull, "The model's context is full", "")
        }
        "max_tokens" => {
            Failure::other("The model ran out of tokens. Ask it to continue in smaller steps.")
        }
        "max_turn_requests" => Failure::other(
            "The agent reached its step limit, or detected a loop. Ask it to continue.",
        ),
        "refusal" => Failure::other("The model refused to continue. Reword the request."),
        _ => return Outcome::Completed,
    })
}

pub fn of(error: &Error, agent: Agent, now: u64) -> Failure {
    let cause = cause(error);
    // Gemini's code is the model's HTTP status.
    let status = u16::try_from(error.code).ok().filter(|code| (400..600).contains(code));
    let class = match FailureClass::of(status, &format!("{cause} {}", error.data), now) {
        // The code is also JSON-RPC's first for any server error, so the message decides first.
        FailureClass::Other(_) if error.code == AUTH_REQUIRED => FailureClass::NotLoggedIn,
        class => class,
    };
    match (class, agent.login_command()) {
        (class @ FailureClass::NotLoggedIn, None) => {
            let hint = "Log in with the agent's own program, then send the message again.";
            Failure::new(class, format!("{cause}. {hint}"))
        }
        (class, login) => Failure::explained(class, &cause, login.unwrap_or_default()),
    }
}

/// The agent's message, which may be in the details or in a model's response that it quotes.
pub fn cause(error: &Error) -> String {
    let quoted: Value = serde_json::from_str(&error.message).unwrap_or_default();
    let message = quoted["error"]["message"].as_str().unwrap_or(&error.message);
    let data = &error.data;
    let details = data["details"].as_str().or(data["message"].as_str()).or(data.as_str());
    let cause = match details.filter(|details| !message.contains(details)) {
        Some(details) => &format!("{message}: {details}"),
        None => message,
    };
    let cause = cause.strip_prefix("Internal error: ").unwrap_or(cause);
    match cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)].trim().trim_end_matches('.') {
        "" => format!("The agent failed with the code {}", error.code),
        cause => cause.into(),
    }
}
