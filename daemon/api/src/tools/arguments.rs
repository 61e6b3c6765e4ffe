//! The arguments of each tool. A field's doc comment is the description that the model reads.
//!
//! An unknown field is refused, so that a misspelt one can't pass unnoticed.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Isolation, RuntimeMode};

/// The longest that `delegate_task` waits. Agents give up on a tool call after a minute.
pub const MAX_WAIT_MS: u64 = 25_000;

macro_rules! arguments {
    ($($item:item)*) => {$(
        #[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
        #[serde(rename_all = "camelCase", deny_unknown_fields)]
        #[non_exhaustive]
        $item
    )*};
}

arguments! {
    /// The arguments of `delegate_task`.
    pub struct DelegateTask {
        /// All that the other agent is told: it sees nothing of your conversation. Say what to do,
        /// where, and what to report.
        pub task: String,
        /// A few words, to tell the results apart.
        pub title: Option<String>,
        /// Which agent. The default is your own; `capabilities` lists the others.
        pub provider: Option<String>,
        /// Leave it out, unless the user named one.
        pub model: Option<String>,
        /// `shared`, the default, works in your directory. `worktree` gives it a copy of your
        /// files, whose changes you bring in with task_merge: use that when tasks edit in parallel.
        pub isolation: Option<Isolation>,
        /// The machine to run it on, if it has a worktree. Leave it out, unless the user named one.
        pub host: Option<String>,
        /// The default is your own. It can't be wider.
        pub runtime_mode: Option<RuntimeMode>,
        /// `async` is the default. `wait` is for a task of a few seconds: it returns the result, or
        /// times out and leaves it to a wake.
        pub mode: Option<DelegateMode>,
        #[schemars(description = format!("For `wait`. At most {MAX_WAIT_MS}, which is the default."))]
        pub timeout_ms: Option<u64>,
        /// Any unique text. Repeating the call with it does nothing twice.
        pub client_request_id: Option<String>,
    }

    /// The arguments of `task_status`, `task_cancel` and `task_merge`.
    pub struct TaskRef {
        /// As delegate_task returned it.
        pub task_id: String,
    }

    /// The arguments of `queue`.
    pub struct Queue {
        /// `promote_to_steer` adds a message to the turn that is under way.
        pub action: QueueAction,
        /// The entry, for all but `list`.
        pub queued_run_id: Option<String>,
        /// For `reorder`: the entry to move it before. Without one, it goes last.
        pub before_run_id: Option<String>,
        /// For `edit`.
        pub text: Option<String>,
        /// For `list`: a descendant, in place of your own thread.
        pub thread_id: Option<String>,
        /// For `list`. The default is 20.
        pub limit: Option<usize>,
        /// For `list`: the nextCursor of the answer before.
        pub cursor: Option<String>,
    }

    /// The arguments of `capabilities`.
    pub struct Capabilities {}

    /// The arguments of `thread_read`.
    pub struct ThreadRead {
        /// A task's childThreadId, or your own.
        pub thread_id: String,
        /// How many turns. The default is 5.
        pub limit: Option<u32>,
        /// The nextCursor of the answer before, for earlier turns.
        pub cursor: Option<String>,
    }

    /// The arguments of `thread_send`.
    pub struct ThreadSend {
        /// A task's childThreadId.
        pub thread_id: String,
        /// The message.
        pub text: String,
        /// Add it to the turn that is under way, where that can be done.
        pub steer: Option<bool>,
        /// Any unique text. Repeating the call with it does nothing twice.
        pub client_request_id: Option<String>,
    }

    /// The arguments of `job_review`.
    pub struct JobReview {
        /// `approve` lets the change go on. `request_changes` sends it back to its author.
        pub verdict: Verdict,
        /// What must change, and where. Its author sees nothing else of your review.
        pub comments: Option<String>,
    }
}

/// A reviewer's answer.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Approve,
    RequestChanges,
}

/// Whether `delegate_task` returns at once, or waits for the result.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DelegateMode {
    Async,
    Wait,
}

/// What `queue` is to do.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum QueueAction {
    List,
    Read,
    Edit,
    Cancel,
    Reorder,
    PromoteToSteer,
}
