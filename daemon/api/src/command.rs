//! What `orchestration.dispatchCommand` takes and returns. An unknown field is refused, so that a
//! misspelt budget or mode can't pass unnoticed.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AddSchedule, AddedJob, CreateJob, ImportJobs, UpdateJob};
use crate::{Decision, Delivery, DispatchType, Isolation, PluginKind, RuntimeMode, Usd};

/// A change of state. An accepted command is on disk.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all_fields = "camelCase", deny_unknown_fields)]
pub enum Command {
    /// Makes a thread. Returns `threadId`.
    #[serde(rename = "thread.create")]
    CreateThread(Box<CreateThread>),
    /// Adds a job. Returns `name` and `jobs`.
    #[serde(rename = "job.create")]
    CreateJob(Box<CreateJob>),
    /// Adds all of these jobs, or none. Returns `jobs`, in the same order.
    #[serde(rename = "job.import")]
    ImportJobs(Box<ImportJobs>),
    /// Changes a job that has not landed.
    #[serde(rename = "job.update")]
    UpdateJob(Box<UpdateJob>),
    /// Stops a job and keeps its work. Here and below, `jobId` is an id or a name.
    #[serde(rename = "job.cancel")]
    CancelJob { job_id: String },
    /// Goes on with a job that failed, was cancelled or waits for review, with a new allowance of
    /// fixes. If only its `publish` failed, that runs again.
    #[serde(rename = "job.retry")]
    RetryJob { job_id: String },
    /// A person's yes. The check still has to pass. With `ifUpdatedAt`, it is refused unless that
    /// is still the job's `updatedAt`, so the yes is for the work that was shown.
    #[serde(rename = "job.land")]
    LandJob {
        job_id: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        if_updated_at: Option<crate::Timestamp>,
    },
    /// Starts no more jobs in the project that holds this folder. Live work goes on.
    #[serde(rename = "job.pause")]
    PauseJobs { project_id: String },
    /// Lets the jobs of the project that holds this folder start again.
    #[serde(rename = "job.resume")]
    ResumeJobs { project_id: String },
    /// Adds a schedule. Returns `name`.
    #[serde(rename = "schedule.add")]
    AddSchedule(Box<AddSchedule>),
    /// Fires a schedule now, even if it is paused. Its next time stays.
    #[serde(rename = "schedule.run")]
    RunSchedule { name: String },
    /// Keeps a schedule from firing.
    #[serde(rename = "schedule.pause")]
    PauseSchedule { name: String },
    /// Lets a schedule fire again, from its next time on.
    #[serde(rename = "schedule.resume")]
    ResumeSchedule { name: String },
    /// Removes a schedule. The jobs that it added stay.
    #[serde(rename = "schedule.remove")]
    RemoveSchedule { name: String },
    /// Changes a thread from its next turn on. Narrowing the mode narrows descendants too.
    #[serde(rename = "thread.update")]
    UpdateThread(Box<UpdateThread>),
    /// Makes a root thread that knows a conversation up to one run. In a repository it gets a
    /// worktree with the files as they were then. Returns `threadId`.
    #[serde(rename = "thread.fork")]
    Fork(ForkThread),
    /// Holds a thread for as long as some process has a `flock` on `lockFile`, so that a person can
    /// use its session. With `interrupt`, a live turn is ended.
    #[serde(rename = "thread.attach")]
    Attach { thread_id: String, lock_file: String, interrupt: Option<bool> },
    /// Sends a message. Returns `runId` and `delivery`.
    #[serde(rename = "message.dispatch")]
    Dispatch(DispatchMessage),
    /// Takes a message or a wake out of the queue.
    #[serde(rename = "queued-run.cancel")]
    CancelQueued { thread_id: String, run_id: String },
    /// Moves a message before another entry, or to the end. The ordering policy may refuse.
    #[serde(rename = "queued-run.reorder")]
    Reorder { thread_id: String, run_id: String, before_run_id: Option<String> },
    /// Replaces a queued message's text. It keeps its id and place.
    #[serde(rename = "queued-run.edit")]
    EditQueued { thread_id: String, run_id: String, text: String },
    /// Steers the live turn with a queued message. Where that can't be done it stays where it is,
    /// and `delivery` is `queued`.
    #[serde(rename = "queued-message.promote-to-steer")]
    PromoteToSteer { thread_id: String, queued_run_id: String, target_run_id: Option<String> },
    /// Lets nothing start until `queue.resume`. A live turn goes on.
    #[serde(rename = "queue.hold")]
    Hold { thread_id: String },
    /// Lifts every hold but `provider_disabled` and `attached`. On a root, it grants a spent budget again.
    #[serde(rename = "queue.resume")]
    Resume { thread_id: String },
    /// Sends the last run's message again, if that run failed. Returns `runId` and `delivery`.
    #[serde(rename = "run.retry")]
    Retry { thread_id: String },
    /// Ends one turn. Children and the queue go on.
    #[serde(rename = "run.interrupt")]
    Interrupt { thread_id: String, run_id: String },
    /// Interrupts the turn, holds the queue, stops every descendant and withholds their results.
    #[serde(rename = "thread.stop")]
    Stop { thread_id: String },
    /// Marks the work as done: cancels queued wakes and withholds late results.
    #[serde(rename = "thread.settle")]
    Settle { thread_id: String },
    /// Marks a settled thread as active again.
    #[serde(rename = "thread.unsettle")]
    Unsettle { thread_id: String },
    /// Stops the tree, cancels what is queued, ends its agents and refuses new messages.
    #[serde(rename = "thread.archive")]
    Archive { thread_id: String },
    /// Lets an archived tree take messages again.
    #[serde(rename = "thread.unarchive")]
    Unarchive { thread_id: String },
    /// Archives a tree and erases its records. Its events stay, with empty payloads.
    #[serde(rename = "thread.delete")]
    Delete { thread_id: String },
    /// Answers a permission request or a question.
    #[serde(rename = "runtime-request.respond")]
    Respond { thread_id: String, request_id: String, decision: Decision, answers: Option<Answers> },
    /// Starts a task in a child thread. Returns `taskId` and `childThreadId`.
    #[serde(rename = "delegated_task.request")]
    Delegate(Delegate),
    /// Stops a task's child and its descendants, and withholds that result alone.
    #[serde(rename = "delegated_task.cancel")]
    CancelTask { parent_thread_id: String, task_id: String },
    /// Applies a worktree thread's changes to the directory that it came from, uncommitted.
    #[serde(rename = "thread.merge")]
    Merge { thread_id: String },
    /// Reverses what a run and the thread's later runs changed in its files.
    #[serde(rename = "thread.rollback")]
    Rollback { thread_id: String, run_id: String },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CreateThread {
    /// The daemon makes one if this is left out.
    pub thread_id: Option<String>,
    /// An absolute path.
    pub cwd: String,
    pub model_selection: ModelSelection,
    /// The agents to go on with when this one can't, in order. Tasks inherit them.
    pub fallbacks: Option<Vec<ModelSelection>>,
    /// How often a run that fails for a passing cause is tried again. Defaults to 0.
    pub retries: Option<u32>,
    /// Higher gets a slot first. Defaults to 0. Tasks inherit it.
    pub priority: Option<i32>,
    /// A request that nobody has answered for this long is declined. Tasks inherit it.
    pub decline_after_ms: Option<u64>,
    /// Letters, digits, `-` and `_`. Made from the title if left out.
    pub name: Option<String>,
    pub title: Option<String>,
    /// Defaults to the repository's root, else `cwd`.
    pub project_id: Option<String>,
    pub runtime_mode: Option<RuntimeMode>,
    /// Standing instructions, which apply to every turn.
    pub instructions: Option<String>,
    pub isolation: Option<Isolation>,
    /// The revision that a worktree starts from. Defaults to HEAD.
    pub base: Option<String>,
    /// The host that it runs on, in place of its project's. Any but `local` implies a worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The tokens that the whole tree may spend before it is held.
    pub token_budget: Option<u64>,
    /// The US dollars that the whole tree may spend before it is held.
    pub max_cost_usd: Option<Usd>,
    /// A spent budget interrupts the tree's live turns too.
    pub hard_budget: Option<bool>,
    /// The reasoning effort, as `provider.listModels` names it.
    pub effort: Option<String>,
    /// Confines its agent, `setup` and check with bubblewrap. Tasks and forks inherit it, and a
    /// project's `sandbox` applies whatever this says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<bool>,
    /// Replaces the daemon's PATH for this thread's agents.
    pub path: Option<String>,
    pub policies: Option<PolicyChoice>,
}

/// A field that is left out stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct UpdateThread {
    pub thread_id: String,
    pub title: Option<String>,
    pub runtime_mode: Option<RuntimeMode>,
    /// An empty text removes them.
    pub instructions: Option<String>,
    /// 0 removes the budget.
    pub token_budget: Option<u64>,
    /// 0 removes the budget.
    pub max_cost_usd: Option<Usd>,
    pub hard_budget: Option<bool>,
    /// An empty text goes back to the agent's default.
    pub effort: Option<String>,
    /// An empty name goes back to the config's policy of that kind.
    pub policies: Option<PolicyChoice>,
    /// Replaces the thread's PATH, and that of its descendants. An empty text goes back to the
    /// daemon's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// An empty text goes back to the agent's default.
    pub model: Option<String>,
    /// Moves the thread to another agent, which gets a handover if its provider is another.
    pub model_selection: Option<ModelSelection>,
    /// Replaces the fallbacks.
    pub fallbacks: Option<Vec<ModelSelection>>,
    pub retries: Option<u32>,
    pub priority: Option<i32>,
    /// 0 lets requests wait for ever.
    pub decline_after_ms: Option<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct DispatchMessage {
    pub thread_id: String,
    pub text: String,
    pub message_id: Option<String>,
    pub dispatch_mode: Option<DispatchMode>,
    pub created_by: Option<String>,
    pub creation_source: Option<String>,
    /// Must be the thread's own. `thread.update` changes it.
    pub model_selection: Option<ModelSelection>,
    /// Each is `{"path": ABSOLUTE_PATH}`. The file, of at most 10 MiB, is copied into the store.
    pub attachments: Option<Vec<serde_json::Value>>,
    /// The reasoning effort for this message, in place of the thread's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<String>,
    /// The text is one of the agent's own commands, such as `/compact`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ForkThread {
    pub thread_id: String,
    /// The last run that the fork knows. Defaults to the last that has ended.
    pub run_id: Option<String>,
    /// Defaults to the original's.
    pub model_selection: Option<ModelSelection>,
    pub name: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DispatchMode {
    pub r#type: DispatchType,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Delegate {
    pub parent_thread_id: String,
    /// All that the child is told: it gets no history.
    pub task: String,
    pub title: Option<String>,
    /// Defaults to the parent's.
    pub model_selection: Option<ModelSelection>,
    /// Defaults to the parent's, and can't be wider.
    pub runtime_mode: Option<RuntimeMode>,
    pub isolation: Option<Isolation>,
    /// Defaults to the parent's. Another needs a worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ModelSelection {
    /// A provider's name.
    pub instance_id: String,
    pub model: Option<String>,
}

impl ModelSelection {
    /// Reads `PROVIDER` or `PROVIDER:MODEL`. A provider's name has no colon, but a model's may.
    pub fn parse(agent: &str) -> Self {
        let mut parts = agent.splitn(2, ':').map(|part| part.trim().to_owned());
        Self { instance_id: parts.next().unwrap_or_default(), model: parts.next() }
    }
}

impl std::fmt::Display for ModelSelection {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.instance_id)?;
        self.model.iter().try_for_each(|model| write!(f, ":{model}"))
    }
}

/// A thread's own policies. The config names the others.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PolicyChoice {
    pub ordering: Option<String>,
    pub delivery: Option<String>,
    pub approval: Option<String>,
    /// For the thread of a job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gate: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub recovery: Option<String>,
}

impl PolicyChoice {
    /// The chosen policy of a kind.
    pub fn of(&self, kind: PluginKind) -> Option<&str> {
        match kind {
            PluginKind::Ordering => self.ordering.as_deref(),
            PluginKind::Delivery => self.delivery.as_deref(),
            PluginKind::Approval => self.approval.as_deref(),
            PluginKind::Gate => self.gate.as_deref(),
            PluginKind::Recovery => self.recovery.as_deref(),
            PluginKind::Scheduling | PluginKind::Provider | PluginKind::Unknown => None,
        }
    }
}

/// Replies to a request's questions.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "`answers` must be a text, a list of texts, or texts by question id")]
pub enum Answers {
    /// For a request with one question.
    One(String),
    /// One for each question, in order.
    InOrder(Vec<String>),
    /// By each question's id or text. A list picks several options.
    ByQuestion(BTreeMap<String, Answer>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Answer {
    One(String),
    Several(Vec<String>),
}

/// What an accepted command returns, the first time and on every repeat.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Accepted {
    /// The command's last event, or the current sequence if it changed nothing.
    pub sequence: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub thread_id: Option<String>,
    /// The name of the thread that was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub delivery: Option<Delivery>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub child_thread_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub jobs: Option<Vec<AddedJob>>,
    /// The paths that a merge or a rollback changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub files: Option<Vec<String>>,
    /// What the sender should know, though the command was carried out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}
