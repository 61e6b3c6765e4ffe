//! Jobs: changes that should end up tested and on a branch.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::vocabulary::string_enum;
use crate::{CreateThread, ModelSelection, Timestamp, Usd};

/// The most jobs in one import.
pub const MAX_IMPORTED_JOBS: usize = 10_000;

string_enum! {
    /// Where a job is on its way to the target branch.
    open JobState {
        /// A job in `after` has not landed and is not done.
        Blocked = "blocked",
        /// It waits for a slot, and has no thread yet.
        Ready = "ready",
        /// Its thread has work somewhere in its tree.
        Working = "working",
        /// It is in the merge queue.
        Checking = "checking",
        /// The reviewer has it.
        Reviewing = "reviewing",
        /// A person must decide.
        WaitingForReview = "waiting_for_review",
        /// It is on the target.
        Landed = "landed",
        /// It needs no landing: its branch is ready, or it rightly changed nothing.
        Done = "done",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

impl JobState {
    /// The states of a job that has not ended.
    pub const UNFINISHED: [Self; 6] = [
        Self::Blocked,
        Self::Ready,
        Self::Working,
        Self::Checking,
        Self::Reviewing,
        Self::WaitingForReview,
    ];

    /// Ended, in any way.
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Landed | Self::Done | Self::Failed | Self::Cancelled)
    }

    /// Ended so that the jobs after it may start.
    pub fn is_success(self) -> bool {
        matches!(self, Self::Landed | Self::Done)
    }
}

string_enum! {
    /// What happens to a job's commit once it has passed.
    LandMode {
        /// It lands on the target.
        Auto = "auto",
        /// It lands once a person says so.
        Ask = "ask",
        /// It stays on the branch `rouse/NAME`.
        Branch = "branch",
    }
}

string_enum! {
    /// What came of the project's `publish` command.
    open PublishState {
        Running = "running",
        Published = "published",
        Failed = "failed",
    }
}

/// A change that should end up tested and on a branch.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Job {
    pub id: String,
    pub name: String,
    pub title: String,
    pub key: Option<String>,
    /// The repository's main working tree.
    pub project_id: String,
    pub state: JobState,
    /// Why it is where it is, in one sentence.
    pub summary: String,
    /// The command that would move it.
    pub hint: Option<String>,
    /// A person must act on this job itself.
    pub needs_person: bool,
    /// It is unfinished, and can't go on until a person acts on it, on another job or on its
    /// project. Only reads set this: it is false in events.
    pub stalled: bool,
    pub priority: i32,
    /// The names of the jobs that it comes after.
    pub after: Vec<String>,
    /// The branch that it lands on.
    pub target: String,
    pub land: LandMode,
    /// The provider of its agent.
    pub agent: String,
    pub thread_id: Option<String>,
    /// The thread of its latest review.
    pub reviewer_thread_id: Option<String>,
    /// The branch that holds its work, until it lands.
    pub branch: Option<String>,
    /// How often it was sent back since it was added or retried.
    pub fixes: u32,
    pub max_fixes: u32,
    /// The commit that landed, or that is ready on its branch.
    pub commit: Option<String>,
    /// The size of its latest candidate.
    pub files_changed: u32,
    pub insertions: u64,
    pub deletions: u64,
    pub publish: Option<PublishState>,
    /// Spent by its thread's tree and its reviewers.
    pub tokens: u64,
    /// What they are known to have cost.
    pub cost_usd: Option<Usd>,
    /// The tokens that this cost does not cover.
    pub unpriced_tokens: u64,
    pub created_at: Timestamp,
    pub started_at: Option<Timestamp>,
    /// When it entered its state.
    pub updated_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

/// One job to add. A field that is left out comes from the [`JobOptions`].
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct NewJob {
    pub prompt: String,
    /// Defaults to the prompt's first line.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    /// Letters, digits, `-` and `_`. Made from the title if left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// A job whose key the project already has is not added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    /// Names, keys or ids of jobs, which may come later in the same import.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Vec<String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority: Option<i32>,
    /// The agent, then its fallbacks.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agents: Option<Vec<ModelSelection>>,
    /// Where it is in the backlog file, for error messages.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
}

/// What the jobs of one command share.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct JobOptions {
    /// The settings of each job's thread. Its id, name, title and isolation are ignored, a `base`
    /// is refused, and `retries` defaults to 3. Its `priority` is also each job's.
    pub thread: CreateThread,
    pub after: Option<Vec<String>>,
    /// The target branch, which is made from HEAD if it is missing. Defaults to the current one.
    pub onto: Option<String>,
    pub land: Option<LandMode>,
    /// A line for `sh -c`, in place of the project's `check`.
    pub check: Option<String>,
    /// In place of the project's `max_fixes`.
    pub fixes: Option<u32>,
    /// `PROVIDER` or `PROVIDER:MODEL`, in place of the project's. An empty text means none.
    pub reviewer: Option<String>,
    /// A job that changes nothing is done, and does not wait for review.
    pub allow_empty: Option<bool>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct CreateJob {
    pub job: NewJob,
    pub options: JobOptions,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ImportJobs {
    pub jobs: Vec<NewJob>,
    pub options: JobOptions,
    /// Names of items that the backlog marks as finished. In `after`, one that is no job is met.
    pub ticked: Option<Vec<String>>,
    /// Makes every check and returns the same result, but adds nothing.
    pub dry_run: Option<bool>,
}

/// A field that is left out stays as it is.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct UpdateJob {
    /// A job's id or name.
    pub job_id: String,
    pub title: Option<String>,
    /// Only until it starts.
    pub prompt: Option<String>,
    /// Replaces the list. Only until it starts.
    pub after: Option<Vec<String>>,
    /// The agent, then its fallbacks. Only until it starts.
    pub agents: Option<Vec<ModelSelection>>,
    pub priority: Option<i32>,
    pub land: Option<LandMode>,
    /// An empty text goes back to the project's.
    pub check: Option<String>,
    pub fixes: Option<u32>,
    /// An empty text means none.
    pub reviewer: Option<String>,
    pub allow_empty: Option<bool>,
}

/// What became of one [`NewJob`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AddedJob {
    pub id: String,
    pub name: String,
    /// False if the project already had its key. The id and the name are then that job's.
    pub added: bool,
}

/// One line of a job's history.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct JobHistoryEntry {
    pub at: Timestamp,
    pub state: JobState,
    pub text: String,
}

/// A check that ran to its end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct JobCheck {
    pub command: String,
    pub commit: String,
    pub passed: bool,
    /// Such as `exit status 1`, or `timed out after 60 s`.
    pub status: String,
    /// The end of both of its streams.
    pub output: String,
    pub finished_at: Timestamp,
}
