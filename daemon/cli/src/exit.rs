//! Exit statuses, and the status and hint for each error.

use std::io;
use std::process::ExitCode;

use rouse_api::{Refusal, RefusalCode, RpcError};
use rouse_client::Error as ClientError;
use rouse_client::service::ServiceError;
use rouse_web::Error as WebError;

use crate::output::out::{self, BAD, paint};
use crate::output::text::clean;

pub const RESTART_HINT: &str = "restart it with `rouse daemon restart`";
pub const DOCTOR_HINT: &str = "`rouse doctor` looks for the cause";
pub const LOG_HINT: &str = "`rouse daemon log` shows what it is doing";

/// What each command returns. [`classify`] gives an error its status.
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
    pub fn because(self, message: impl Into<String>) -> CliError {
        CliError { exit: self, message: message.into(), hint: None }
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
pub struct CliError {
    pub exit: Exit,
    pub message: String,
    pub hint: Option<String>,
}

impl CliError {
    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// Whether the reader of standard output has closed it, as `head` does.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// The exit status and the hint for an error.
pub fn classify(error: &anyhow::Error) -> (Exit, Option<String>) {
    if let Some(error) = error.downcast_ref::<CliError>() {
        (error.exit, error.hint.clone())
    } else if let Some(error) = error.downcast_ref::<ClientError>() {
        classify_client_error(error)
    } else if let Some(refusal) = error.downcast_ref::<Refusal>() {
        classify_refusal(refusal)
    } else if let Some(error) = error.downcast_ref::<WebError>() {
        let is_usage = matches!(error, WebError::NeedsTls(_) | WebError::NeedsUrl(_));
        (if is_usage { Exit::Usage } else { Exit::Failed }, error.hint().map(String::from))
    } else if let Some(ServiceError::Register(_)) = error.downcast_ref() {
        let hint =
            "with no service manager, run `rouse daemon start` at boot, as with cron's @reboot";
        (Exit::Failed, Some(hint.into()))
    } else {
        (Exit::Failed, None)
    }
}

fn classify_client_error(error: &ClientError) -> (Exit, Option<String>) {
    let unreachable = |hint: &str| (Exit::Unreachable, Some(hint.into()));
    match error {
        ClientError::Refused(refusal) => classify_refusal(refusal),
        ClientError::Rpc(_) => (Exit::Usage, None),
        ClientError::DeadlineExceeded => (Exit::TimedOut, None),
        ClientError::Io(_) => (Exit::Failed, None),
        ClientError::Disconnected { .. }
        | ClientError::NoResponse { .. }
        | ClientError::Unreachable { .. } => unreachable(DOCTOR_HINT),
        ClientError::BadResponse(_) => unreachable(RESTART_HINT),
        ClientError::Stopped => unreachable("the work goes on after `rouse daemon start`"),
        ClientError::StartFailed { hint, .. } => (Exit::Unreachable, hint.clone()),
        ClientError::StartTimedOut { .. } => unreachable(LOG_HINT),
        ClientError::StopTimedOut { pid: Some(pid), .. } => {
            unreachable(&format!("`kill -9 {pid}` ends it, and loses nothing acknowledged"))
        }
        ClientError::StopTimedOut { pid: None, lock } => {
            unreachable(&format!("end the process that holds {}", lock.display()))
        }
    }
}

fn classify_refusal(refusal: &Refusal) -> (Exit, Option<String>) {
    let exit = match refusal.code {
        // The command may have been applied, as when the connection is lost.
        RefusalCode::OutcomeUnknown => Exit::Unreachable,
        _ => Exit::Refused,
    };
    (exit, refusal.hint.clone())
}

/// An error and its hint on one line.
pub fn describe_error(error: &anyhow::Error) -> String {
    match classify(error) {
        (_, Some(hint)) => format!("{error:#} ({hint})"),
        (_, None) => format!("{error:#}"),
    }
}

/// The JSON-RPC error object that an error stands for, if any.
fn rpc_error(error: &anyhow::Error) -> Option<RpcError> {
    match error.downcast_ref() {
        Some(ClientError::Rpc(error)) => Some(error.clone()),
        Some(ClientError::Refused(refusal)) => Some(refusal.clone().into()),
        _ => error.downcast_ref::<Refusal>().cloned().map(RpcError::from),
    }
}

/// Prints an error on standard error. With `--json`, its JSON-RPC error object is the result.
pub fn report(error: &anyhow::Error, json: bool) -> Exit {
    if is_closed_pipe(error) {
        return Exit::Done;
    }
    let (exit, hint) = classify(error);
    out::note(format_args!("{} {}", paint(BAD, "error:"), clean(&format!("{error:#}"))));
    out::hint(hint.as_deref());
    if json && let Some(error) = rpc_error(error) {
        // If this fails, the cause is on standard error already.
        let _ = out::json(&serde_json::json!({ "error": error }));
    }
    exit
}
