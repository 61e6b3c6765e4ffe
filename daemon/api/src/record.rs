//! The records that projections and events carry.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    AttemptReason, DecidedBy, Decision, DeliveryState, Disposition, FailureClass, HoldReason,
    Isolation, ModelSelection, NodeKind, PolicyChoice, RequestKind, RequestStatus, Role,
    RuntimeMode, Settled, Status, Timestamp, Usd,
};

/// A conversation with one agent.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Thread {
    pub id: String,
    pub name: String,
    pub title: Option<String>,
    pub cwd: String,
    pub project_id: String,
    pub model_selection: ModelSelection,
    /// The other agents that it may go on with, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fallbacks: Vec<ModelSelection>,
    /// How often a run that fails for a passing cause is tried again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
    /// Higher gets a slot first.
    #[serde(default)]
    pub priority: i32,
    /// A request that nobody has answered for this long is declined.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decline_after_ms: Option<u64>,
    pub runtime_mode: RuntimeMode,
    pub instructions: Option<String>,
    pub policies: PolicyChoice,
    pub isolation: Isolation,
    /// Its agent, `setup` and check are confined with bubblewrap.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sandbox: bool,
    /// The worktree's branch, once it has been made.
    pub branch: Option<String>,
    /// The host that its agent runs on. Left out for a thread that has only this machine, and
    /// while none of several has been chosen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// Its directory on that host. `cwd` has the files as of its last checkpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host_cwd: Option<String>,
    pub parent_thread_id: Option<String>,
    pub settled_override: Option<Settled>,
    pub hold: Option<Hold>,
    /// Its agent's own subagents are at work, which they may be between turns.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub subagents_running: bool,
    /// Spent by this thread and its descendants.
    pub tokens: u64,
    pub token_budget: Option<u64>,
    /// What this thread and its descendants are known to have cost. Null if nothing is known.
    pub cost_usd: Option<Usd>,
    /// Those of `tokens` whose cost is unknown.
    #[serde(default)]
    pub unpriced_tokens: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_cost_usd: Option<Usd>,
    /// A spent budget interrupts live turns too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hard_budget: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    pub created_at: Timestamp,
    pub archived_at: Option<Timestamp>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hold {
    pub reason: HoldReason,
    /// Set if the hold lifts by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<Timestamp>,
}

/// One turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Run {
    pub id: String,
    /// The order of creation in its thread, from 1.
    pub ordinal: u32,
    /// The order of starting in its thread, from 1. Unlike times, it does not depend on the clock.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub start_order: Option<u32>,
    pub user_message_id: String,
    pub status: Status,
    pub queue_position: Option<u32>,
    pub queue_held: bool,
    pub failure: Option<Failure>,
    pub usage: Option<Usage>,
    /// The tasks that this run spawned.
    pub delegated_completion: Option<Cohort>,
    pub created_at: Timestamp,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub class: FailureClass,
    /// The cause, and what to do about it.
    pub message: String,
}

impl Failure {
    pub fn new(class: FailureClass, message: impl Into<String>) -> Self {
        Self { class, message: message.into() }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Usage {
    /// Without what was read from the model's cache.
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Input that was read from the model's cache. Budgets of tokens leave it out.
    #[serde(default)]
    pub cached_tokens: u64,
    /// The agent's own figure, else one from the config's prices. Null if there is neither.
    pub cost_usd: Option<Usd>,
}

impl Usage {
    pub fn new(input_tokens: u64, output_tokens: u64) -> Self {
        Self { input_tokens, output_tokens, ..Self::default() }
    }

    /// The tokens that count against a budget.
    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

/// A file that was sent with a message.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attachment {
    pub name: String,
    pub media_type: String,
    pub bytes: u64,
}

/// The tasks that one run spawned. It has at most one outstanding delivery.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cohort {
    pub disposition: Disposition,
    pub next_generation: u32,
    pub delivery: Option<CohortDelivery>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CohortDelivery {
    pub generation: u32,
    pub message_id: String,
    pub task_ids: Vec<String>,
}

/// One try at a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    pub id: String,
    pub run_id: String,
    pub reason: AttemptReason,
    pub status: Status,
    /// For all but the first: the `index` of the run's last message, node or request before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after_index: Option<u32>,
    pub created_at: Timestamp,
}

/// One entry of a run's tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Node {
    pub id: String,
    pub run_id: String,
    /// Its position in the run, counted together with messages and requests.
    pub index: u32,
    pub kind: NodeKind,
    pub status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// A thought, a plan or a notice.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub input: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    pub created_at: Timestamp,
}

/// A message to an agent, or from one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Message {
    pub id: String,
    pub run_id: String,
    /// Its position in the run, counted together with nodes and requests. The prompt's is 0.
    pub index: u32,
    pub role: Role,
    pub text: String,
    /// How much of the text was cut, under a projection's `maxQueuedBytes`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted_bytes: Option<u64>,
    pub created_by: String,
    pub creation_source: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// Set on a wake.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delegated_completion: Option<Wake>,
    pub created_at: Timestamp,
}

/// Which results a wake carries.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Wake {
    pub parent_run_id: String,
    pub generation: u32,
    pub task_ids: Vec<String>,
}

/// Work that a thread handed to a child.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Task {
    pub id: String,
    /// The run that spawned it.
    pub run_id: String,
    pub child_thread_id: String,
    pub title: Option<String>,
    pub status: Status,
    pub result: Option<String>,
    pub completion_delivery: Option<CompletionDelivery>,
    pub created_at: Timestamp,
    pub completed_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CompletionDelivery {
    pub state: DeliveryState,
    /// The run that read the result, when it is `acknowledged`.
    pub observed_by_run_id: Option<String>,
}

/// An agent asks for a permission, or asks a question.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RuntimeRequest {
    pub id: String,
    pub thread_id: String,
    pub run_id: String,
    /// Its position in the run, counted together with messages and nodes.
    pub index: u32,
    pub kind: RequestKind,
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// Where the command would run, unless that is the thread's directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cwd: Option<String>,
    /// Absolute, with links resolved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub questions: Vec<Question>,
    pub status: RequestStatus,
    pub decision: Option<Decision>,
    pub decided_by: Option<DecidedBy>,
    /// Why the policy or the mode decided so.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub created_at: Timestamp,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Question {
    pub id: String,
    pub text: String,
    /// Suggested answers. Any text is accepted.
    pub options: Vec<String>,
}
