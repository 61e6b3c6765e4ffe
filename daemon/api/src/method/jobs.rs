//! The methods that read jobs and schedules.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ThreadSummary;
use crate::{Job, JobCheck, JobHistoryEntry, JobState, Schedule, Timestamp, Usd};

params! {
    /// Jobs, oldest first.
    pub struct ListJobs {
        /// Only those of the project that holds this folder.
        pub project_id: Option<String>,
        pub states: Option<Vec<JobState>>,
        /// Defaults to 1,000, which is also the most.
        pub limit: Option<u32>,
        pub cursor: Option<String>,
    }

    /// A job, with its history and its last check.
    pub struct GetJob {
        /// An id or a name. A name that was used more than once means the latest job.
        #[serde(alias = "name")]
        pub job_id: String,
    }

    /// How many jobs are in each state, and the first of them. Ready jobs are in the order of their
    /// priorities, those being checked in that of the merge queue, and finished ones latest first.
    pub struct GetBoard {
        /// Only these columns. Defaults to all.
        pub states: Option<Vec<JobState>>,
        /// How many jobs of each column to skip.
        pub offset: Option<u32>,
        /// For each column. Defaults to 20, and is at most 1,000.
        pub limit: Option<u32>,
    }

    /// The folders of the config's `[projects]`, of threads and of recent jobs, by path.
    pub struct ListProjects {}

    /// All schedules, by name.
    pub struct ListSchedules {}

    /// What needs a person, what has ended and what it cost.
    pub struct GetReport {
        /// How far back to look. Defaults to 24 hours.
        pub since_ms: Option<u64>,
        /// Only the project that holds this folder.
        pub project_id: Option<String>,
        /// Fills in `needsPerson` alone, which is quicker.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub only_needs_person: Option<bool>,
    }
}

results! {
    pub struct Jobs {
        pub sequence: u64,
        pub jobs: Vec<Job>,
        pub next_cursor: Option<String>,
    }

    pub struct JobDetails {
        #[serde(flatten)]
        pub job: Job,
        pub prompt: String,
        /// Oldest first.
        pub history: Vec<JobHistoryEntry>,
        pub last_check: Option<JobCheck>,
    }

    pub struct Board {
        pub sequence: u64,
        pub columns: Vec<Column>,
        /// The projects that start no jobs.
        pub paused: Vec<String>,
    }

    pub struct Column {
        pub state: JobState,
        pub total: u64,
        pub jobs: Vec<Job>,
    }

    pub struct Projects {
        pub projects: Vec<String>,
    }

    pub struct Schedules {
        pub schedules: Vec<Schedule>,
    }

    pub struct Report {
        pub since: Timestamp,
        /// All that waits for a person, however old.
        pub needs_person: Vec<Attention>,
        /// The jobs that ended since then, and all unfinished ones. Those that have not started
        /// come last.
        pub jobs: Vec<Job>,
        /// The root threads that belong to no job, and have worked since then.
        pub threads: Vec<ThreadSummary>,
        /// How many entries were left out, since each list has at most 1,000.
        pub omitted: u64,
        /// Spent by these jobs and threads, the omitted ones included.
        pub tokens: u64,
        pub cost_usd: Option<Usd>,
        /// The tokens that this cost does not cover.
        pub unpriced_tokens: u64,
    }

    /// Something that waits for a person.
    pub struct Attention {
        /// `job`, `thread`, `project` or `schedule`.
        pub kind: String,
        pub name: String,
        pub summary: String,
        /// The command that would move it.
        pub hint: Option<String>,
    }
}
