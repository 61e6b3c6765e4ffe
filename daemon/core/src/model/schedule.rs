//! A schedule, and what came of its last firing.

use rouse_api::FiringOutcome;
use serde::{Deserialize, Serialize};

use super::codec::stored_as_is;
use super::{Location, Recipe};
use crate::{JobNo, ThreadNo};

stored! {
    Schedule {
        /// It is never reused.
        no: u32,
        name: String,
        when: When,
        action: Action,
        /// Where its commands run, and with which environment.
        location: Location,
        created_at: u64,
    } if_set {
        /// A line for `sh -c`.
        condition: Option<String>,
        paused: bool,
        /// None if it will not fire again.
        next_at: Option<u64>,
        /// The latest time that it has fired for.
        fired_for: u64,
        firings: u32,
        last: Option<Firing>,
        /// What it added last. It does not fire while that is unfinished.
        added: Option<Added>,
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum When {
    Cron { line: String, zone: Option<String> },
    Every { ms: u64 },
    At(u64),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Action {
    Job { recipe: Box<Recipe>, name: String, title: Option<String>, prompt: String },
    Send { thread: ThreadNo, thread_id: String, text: String },
    Import { recipe: Box<Recipe>, line: String },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Added {
    Job(JobNo),
    Run(ThreadNo, u32),
}

stored_as_is!(When, Action, Added);

stored! {
    Firing {
        at: u64,
        outcome: FiringOutcome,
        summary: String,
    } if_set {}
}

impl Schedule {
    /// Its entry among the timers.
    pub fn timer(&self) -> Option<(u64, String)> {
        self.next_at.filter(|_| !self.paused).map(|at| (at, self.name.clone()))
    }

    /// Whether the commands of its last firing have not ended.
    pub fn is_running(&self) -> bool {
        self.last.as_ref().is_some_and(|last| last.outcome == FiringOutcome::Running)
    }
}
