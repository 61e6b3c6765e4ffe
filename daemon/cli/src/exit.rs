//! How a command ends: its exit status and, if it failed, the cause and the cure.

use std::io;
use std::process::ExitCode;

use rouse_protocol::{Refusal, RefusalCode, RpcError};

use super::out::{self, BAD, paint};
use super::text::clean;

/// What each command returns. An error exits as its [`Problem`] or [`Refusal`] says, else with 1.
pub type Outcome = anyhow::Result<Exit>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Refused = 3,
    NeedsPerson = 4,
    Unreachable = 5,
    TimedOut = 124,
    Interrupted = 130,
}

impl Exit {
    /// An error that ends the command with this status.
    pub fn because(self, message: impl Into<String>) -> Problem {
        Problem { exit: self, message: message.into(), hint: None }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// An error with an exit status of its own.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{message}")]
pub struct Problem {
    pub exit: Exit,
    pub message: String,
    pub hint: Option<String>,
}

impl Problem {
    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// Whether the daemon refused with `code`.
pub fn is_refusal(error: &anyhow::Error, code: RefusalCode) -> bool {
    error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.code == code)
}

/// Whether whoever read our output has had enough, as `head` does.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// The exit status that an error calls for, and its cure.
pub fn classify(error: &anyhow::Error) -> (Exit, Option<String>) {
    if let Some(problem) = error.downcast_ref::<Problem>() {
        (problem.exit, problem.hint.clone())
    } else if let Some(refusal) = error.downcast_ref::<Refusal>() {
        let exit = match refusal.code {
            // No "no": the command may have been applied, as when the connection is lost.
            RefusalCode::OutcomeUnknown => Exit::Unreachable,
            _ => Exit::Refused,
        };
        (exit, refusal.hint.clone())
    } else if error.is::<RpcError>() {
        (Exit::Usage, None)
    } else {
        (Exit::Failed, None)
    }
}

/// Tells the user on standard error. With `--json`, the daemon's own error object is the result.
pub fn report(error: &anyhow::Error, json: bool) -> Exit {
    if is_closed_pipe(error) {
        return Exit::Done;
    }
    let (exit, hint) = classify(error);
    out::note(format_args!("{} {}", paint(BAD, "error:"), clean(&format!("{error:#}"))));
    out::hint(hint.as_deref());
    let refusal = error.downcast_ref::<Refusal>().cloned().map(RpcError::from);
    if json && let Some(error) = refusal.as_ref().or(error.downcast_ref()) {
        // The cause is on standard error already.
        let _ = out::json(&serde_json::json!({ "error": error }));
    }
    exit
}
