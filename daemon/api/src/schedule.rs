//! Schedules: work that is added at set times.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::vocabulary::string_enum;
use crate::{JobOptions, NewJob, Timestamp};

/// When a schedule fires.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[serde(deny_unknown_fields)]
pub enum ScheduleWhen {
    /// A cron line of five fields. `tz` is an IANA zone, and defaults to the daemon's.
    Cron { line: String, tz: Option<String> },
    /// At least 1,000. The first firing is one interval from now.
    Every { ms: u64 },
    /// Once.
    At { time: Timestamp },
}

/// What a firing does.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[serde(deny_unknown_fields)]
pub enum ScheduleWhat {
    /// Adds a new job. Its name is the given one, or the schedule's, with the firing's number.
    Job { job: NewJob },
    /// Queues a message.
    Send { thread_id: String, text: String },
    /// Runs a line with `sh -c`, and imports its output as a backlog.
    Import { line: String },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AddSchedule {
    /// Letters, digits, `-` and `_`.
    pub name: String,
    pub when: ScheduleWhen,
    pub what: ScheduleWhat,
    /// A line for `sh -c`. A firing is skipped unless it succeeds.
    pub r#if: Option<String>,
    /// For the jobs that it adds. `send` takes only the folder and the environment from these.
    pub options: JobOptions,
}

string_enum! {
    /// What came of a firing.
    open FiringOutcome {
        /// Its `if` or `import` command has not ended.
        Running = "running",
        Fired = "fired",
        Skipped = "skipped",
        Failed = "failed",
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Firing {
    pub at: Timestamp,
    pub outcome: FiringOutcome,
    /// What was added, or why nothing was.
    pub summary: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Schedule {
    pub name: String,
    pub project_id: String,
    pub when: ScheduleWhen,
    pub what: ScheduleWhat,
    pub r#if: Option<String>,
    pub paused: bool,
    /// Null while it is paused, or if it will not fire again.
    pub next_at: Option<Timestamp>,
    pub last: Option<Firing>,
    pub created_at: Timestamp,
}
