//! The errors that the daemon returns.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::vocabulary::string_enum;

string_enum! {
    /// The cause of a refusal, for a program to act on.
    open RefusalCode {
        ThreadNotFound = "thread_not_found",
        RunNotFound = "run_not_found",
        TaskNotFound = "task_not_found",
        RequestNotFound = "request_not_found",
        ProviderNotFound = "provider_not_found",
        PolicyNotFound = "policy_not_found",
        PluginNotFound = "plugin_not_found",
        DirectoryNotFound = "directory_not_found",
        JobNotFound = "job_not_found",
        ScheduleNotFound = "schedule_not_found",
        DependencyCycle = "dependency_cycle",
        /// The job's state does not allow the command.
        WrongJobState = "wrong_job_state",
        AmbiguousThread = "ambiguous_thread",
        ThreadExists = "thread_exists",
        NameTaken = "name_taken",
        ThreadArchived = "thread_archived",
        ThreadBusy = "thread_busy",
        RunNotQueued = "run_not_queued",
        RunNotActive = "run_not_active",
        RunNotFailed = "run_not_failed",
        RunIsWake = "run_is_wake",
        RequestNotPending = "request_not_pending",
        ParentNotActive = "parent_not_active",
        TaskNotFinished = "task_not_finished",
        ModeTooWide = "mode_too_wide",
        PolicyRefused = "policy_refused",
        /// An approval policy or a person declined an agent's call of a tool.
        Declined = "declined",
        /// A value that is well formed but can't be used, such as an empty message.
        InvalidValue = "invalid_value",
        /// Something that Rouse can't honour, such as a message with a model of its own.
        Unsupported = "unsupported",
        LimitExceeded = "limit_exceeded",
        CommandIdConflict = "command_id_conflict",
        /// The disk failed a commit. Repeat the command under its id.
        OutcomeUnknown = "outcome_unknown",
        StoreUnavailable = "store_unavailable",
        CursorExpired = "cursor_expired",
        Unauthorized = "unauthorized",
        NotARepository = "not_a_repository",
        NotAWorktree = "not_a_worktree",
        CheckpointNotFound = "checkpoint_not_found",
        MergeConflict = "merge_conflict",
        GitFailed = "git_failed",
    }
}

/// The daemon understood a request and said no. Nothing was changed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub code: RefusalCode,
    /// The cause, as a sentence.
    pub message: String,
    /// What the user can do about it.
    pub hint: Option<String>,
    /// With `cursor_expired`: the oldest event that is kept.
    pub oldest_sequence: Option<u64>,
}

impl Refusal {
    /// Names the line of a backlog that it is about.
    #[must_use]
    pub fn at_line(self, line: Option<u32>) -> Self {
        match line {
            Some(line) => Self { message: format!("Line {line}: {}", self.message), ..self },
            None => self,
        }
    }

    pub fn new(code: RefusalCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None, oldest_sequence: None }
    }

    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// A JSON-RPC error object.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct RpcError {
    pub code: i32,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    data: Option<RefusalData>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct RefusalData {
    code: RefusalCode,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    hint: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    oldest_sequence: Option<u64>,
}

impl RpcError {
    pub const PARSE: i32 = -32700;
    pub const INVALID_REQUEST: i32 = -32600;
    pub const UNKNOWN_METHOD: i32 = -32601;
    pub const INVALID_PARAMS: i32 = -32602;
    pub const REFUSED: i32 = -32000;

    pub fn new(code: i32, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), data: None }
    }

    /// The refusal that this error carries, or the error itself if it is one of JSON-RPC's own.
    pub fn into_refusal(self) -> Result<Refusal, Self> {
        match self.data {
            Some(RefusalData { code, hint, oldest_sequence }) => {
                Ok(Refusal { code, message: self.message, hint, oldest_sequence })
            }
            None => Err(self),
        }
    }
}

impl From<Refusal> for RpcError {
    fn from(Refusal { code, message, hint, oldest_sequence }: Refusal) -> Self {
        let data = Some(RefusalData { code, hint, oldest_sequence });
        Self { code: Self::REFUSED, message, data }
    }
}
