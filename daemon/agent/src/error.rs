//! The failures that the host detects itself, as opposed to those that a plugin reports.

use std::io;
use std::path::PathBuf;

use rouse_api::{Failure, FailureClass, Refusal, RefusalCode};

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// Why an agent can't start or go on. Users read the message as their run's failure.
#[derive(Debug, thiserror::Error)]
pub enum AgentError {
    #[error("The provider plugin `{plugin}` failed: {fault}. `rouse daemon log` may say more.")]
    Plugin { plugin: String, fault: PluginFault },
    #[error("The provider {provider} can't be started: {cause}.")]
    Env { provider: String, cause: Cause },
    #[error("The provider has no command. Give it one in the config.")]
    NoCommand,
    #[error(
        "The agent's command `{program}` {lookup}. Install it, or give its full path as the \
         provider's `command` in the config."
    )]
    NotFound { program: String, lookup: Lookup },
    #[error("`{program}` could not be started: {cause}.")]
    Spawn { program: String, cause: io::Error },
    #[error("Can't write to {}: {cause}. Check the disk.", dir.display())]
    PrivateDir { dir: PathBuf, cause: io::Error },
    #[error("There is no free port on this machine for the agent: {0}.")]
    NoPort(io::Error),
    #[error("The agent has stopped reading its input. Send the message again.")]
    InputFull,
    #[error(
        "The agent {provider} {}. Check it with `rouse doctor`, or send the message again.{}",
        describe_exit(*code),
        quote_stderr(stderr)
    )]
    Exited { provider: String, code: Option<i32>, stderr: String },
    #[error(
        "The agent {provider} did not finish its handshake within {ms} ms. Try again, or raise \
         limits.start_timeout_ms.{}",
        quote_stderr(stderr)
    )]
    StartTimeout { provider: String, ms: u64, stderr: String },
    #[error(
        "The agent {provider} gave no output within {ms} ms. Try again, or raise \
         limits.max_silence_ms.{}",
        quote_stderr(stderr)
    )]
    SilenceTimeout { provider: String, ms: u64, stderr: String },
    #[error("The agent's supervisor can't be started: {0}.")]
    SupervisorStart(io::Error),
    #[error(
        "The agent's supervisor speaks protocol {0}, and this daemon {oldest} to {newest}. Install \
         the same Rouse on both machines, and run `rouse daemon restart`.",
        oldest = rouse_link::OLDEST_PROTOCOL,
        newest = rouse_link::PROTOCOL
    )]
    SupervisorProtocol(u32),
    #[error(
        "The agent's supervisor was lost: {0}. `rouse daemon log` may say more. Send the message \
         again."
    )]
    SupervisorFailed(String),
    #[error("The provider plugin ended the handshake without giving a cause.")]
    HandshakeAbandoned,
    #[error(
        "The agent's output exceeded {mib} MiB in one turn, so it was stopped. Send a message to \
         continue."
    )]
    OutputLimit { mib: usize },
    #[error(
        "A restart of Rouse interrupted this turn, and its conversation can't be resumed: \
         {cause}. Send the message again to continue in a new conversation."
    )]
    NotResumable { cause: String },
}

/// What a provider plugin did wrong, as a clause about it.
#[derive(Debug, thiserror::Error)]
pub enum PluginFault {
    /// The sandbox refused or ended a call.
    #[error("{0}")]
    Call(Cause),
    #[error("it set more than {0} timers")]
    TooManyTimers(usize),
    #[error("it launched its agent more than {0} times in one turn or handshake")]
    TooManyLaunches(u32),
    #[error("it made more than {0} tool calls at once")]
    TooManyToolCalls(usize),
    #[error("it made too many requests that can't be answered")]
    TooManyRequests,
    #[error("it named a file outside its private folder: {:?}", format!("{:.80}", .0))]
    FileOutsidePrivateDir(String),
    #[error("it saved a session of over {mib} MiB")]
    SessionTooLarge { mib: usize },
    #[error("it wrote to its agent when none was running")]
    WroteWithNoProcess,
    #[error("it sent a malformed `{0}` action")]
    MalformedAction(&'static str),
    #[error("it ended a turn before it was ready")]
    EndedTurnBeforeReady,
    #[error("it ended the turn with the unknown outcome {:?}", format!("{:.40}", .0))]
    UnknownOutcome(String),
}

/// Where an agent's program was looked for.
#[derive(Debug, thiserror::Error)]
pub enum Lookup {
    #[error("is not an executable file")]
    File,
    /// The PATH is not shown, since a value of the provider's `env` must never be stored.
    #[error("is not on the PATH that the provider's env sets")]
    ProviderPath,
    #[error("is not on the PATH ({0})")]
    Path(String),
    #[error("can't be found without a PATH")]
    NoPath,
}

impl AgentError {
    fn class(&self) -> FailureClass {
        match self {
            Self::Plugin { .. } => FailureClass::Plugin,
            Self::Env { .. } | Self::NoCommand | Self::NotFound { .. } => {
                FailureClass::NotInstalled
            }
            // A shell, `env` and the shim all exit with 127 when a program is missing.
            Self::Exited { code: Some(127), .. } => FailureClass::NotInstalled,
            Self::Spawn { .. } | Self::NoPort(_) | Self::InputFull | Self::Exited { .. } => {
                FailureClass::Crashed
            }
            Self::SupervisorStart(_) | Self::SupervisorFailed(_) => FailureClass::Crashed,
            Self::SupervisorProtocol(_) => FailureClass::NotInstalled,
            Self::PrivateDir { .. } => FailureClass::Workspace,
            Self::StartTimeout { .. } | Self::SilenceTimeout { .. } => FailureClass::TimedOut,
            Self::HandshakeAbandoned | Self::OutputLimit { .. } => FailureClass::Agent,
            Self::NotResumable { .. } => FailureClass::NotResumable,
        }
    }
}

impl From<AgentError> for Failure {
    fn from(error: AgentError) -> Self {
        Self::new(error.class(), error.to_string())
    }
}

impl From<AgentError> for rouse_core::report::Outcome {
    fn from(error: AgentError) -> Self {
        Self::Failed(error.into())
    }
}

/// The refusal for a tool call whose token is unknown.
pub fn unauthorized() -> Refusal {
    Refusal::new(RefusalCode::Unauthorized, "That token belongs to no live agent.")
        .hint("Rouse's tools work only for an agent that the running daemon started")
}

fn describe_exit(code: Option<i32>) -> String {
    code.map_or("was killed".into(), |code| format!("exited with status {code}"))
}

fn quote_stderr(stderr: &str) -> String {
    match stderr {
        "" => String::new(),
        _ => format!("\nIts standard error ended with:\n{stderr}"),
    }
}
