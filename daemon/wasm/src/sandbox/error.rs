//! Why a plugin could not be compiled or called.
//!
//! Each message is a clause about the plugin, such as "it ran out of fuel", so that a caller can
//! put the plugin's name before it.

use super::bindings::NEWEST;

/// The longest log line, reason or error that is kept from a plugin, in bytes.
const MAX_TEXT_BYTES: usize = 2048;

/// A component could not be compiled or linked.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum CodeError {
    #[error("Wasm can't run on this machine: {0}")]
    NoEngine(String),
    #[error("it is not a valid component: {0}")]
    Invalid(String),
    #[error("the compiler could not be run: {0}")]
    CompilerNotRun(String),
    /// Holds the message that the child process printed.
    #[error("{0}")]
    CompilerFailed(String),
    #[error("the compiler ended with {status}. {stderr}")]
    CompilerCrashed { status: std::process::ExitStatus, stderr: String },
    #[error("its compiled code can't be loaded: {0}")]
    Unloadable(String),
    #[error(
        "it needs version {version} of the plugin interface, which is newer than this daemon's \
         {major}.{minor}: upgrade Rouse, or rebuild the plugin for {major}.{minor}",
        major = NEWEST.0,
        minor = NEWEST.1
    )]
    TooNew { version: String },
    #[error(
        "it imports `{0:.100}`, which the host does not provide: a plugin has no files, network, \
         clock or environment, so build it for wasm32-unknown-unknown, without WASI"
    )]
    UnknownImport(String),
    #[error("it does not fit the plugin interface, so rebuild it on an unchanged WIT: {0}")]
    Link(String),
}

impl CodeError {
    /// For a component that uses the interface's names with other types.
    pub(super) fn link(error: wasmtime::Error) -> Self {
        Self::Link(sanitize(&format!("{error:#}")))
    }
}

/// A call into a plugin gave no usable answer.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum CallError {
    #[error(transparent)]
    Code(#[from] CodeError),
    #[error("it is a provider, not a policy")]
    NotAPolicy,
    #[error("it is a policy, not a provider")]
    NotAProvider,

    #[error("it ran out of fuel, probably in an endless loop")]
    OutOfFuel,
    #[error("it overflowed its stack")]
    StackOverflow,
    #[error("it ran out of memory: the limit is {} MiB", .limit >> 20)]
    OutOfMemory { limit: usize },
    #[error("its tables outgrew {limit} elements")]
    TablesTooLarge { limit: usize },
    #[error("it emitted more than {} MiB in one call", .limit >> 20)]
    OutputTooLarge { limit: usize },
    #[error("it emitted {count} actions in one call, and the limit is {limit}")]
    TooManyActions { count: usize, limit: usize },
    #[error("it flooded the log")]
    LogFlood,

    /// Holds the panic's message, which starts with "panicked".
    #[error("it {0}")]
    Panicked(String),
    #[error("it crashed with a {0}")]
    Trapped(String),
    /// Any other error of the runtime.
    #[error("{0}")]
    Runtime(String),
    #[error("an earlier call to it failed or was cancelled")]
    Poisoned,

    /// The plugin returned this error itself.
    #[error("{0}")]
    Reported(String),
    #[error("{0}")]
    InvalidAnswer(String),
    #[error("it answered `{0:.40}`, which this version of Rouse does not know")]
    UnknownAnswer(String),
    #[error(r#"its plugin needs a command: add command = ["program", "argument"]"#)]
    NeedsCommand,
}

impl CallError {
    pub(crate) fn reported(message: String) -> Self {
        Self::Reported(sanitize(&message))
    }

    pub(crate) fn invalid_answer(cause: impl ToString) -> Self {
        Self::InvalidAnswer(sanitize(&cause.to_string()))
    }

    pub(crate) fn unknown_answer(name: &str) -> Self {
        Self::UnknownAnswer(sanitize(name))
    }
}

/// Turns a plugin's text into one bounded line with no terminal codes.
pub fn sanitize(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
    let ellipsis = if kept.len() < text.len() { "…" } else { "" };
    [kept, ellipsis].concat().trim().replace(char::is_control, " ")
}
