//! A delegated task, and how far its result has come.

use rouse_api::Status;
use serde::{Deserialize, Serialize};

use super::codec::stored_as_is;
use super::run::Text;
use crate::ThreadNo;

stored! {
    /// Work that was delegated to a child thread. It is stored with the parent.
    Task {
        no: u32,
        /// The run that spawned it. `item` is its node in that run.
        run: u32,
        item: u32,
        child: ThreadNo,
        child_id: String,
        created_at: u64,
    } if_set {
        title: Option<String>,
        finish: Option<Finish>,
        /// None while it runs, unless it has been disposed of.
        delivery: Option<ResultState>,
        /// Someone asked to withhold the result when a live turn already had it, so it is never
        /// delivered again.
        withheld: bool,
    }
}

stored! {
    Finish {
        status: Status,
        result: Text,
        at: u64,
    } if_set {
        /// Tells the parent where a worktree's changes are.
        footer: Option<String>,
        /// By how many milliseconds the clock has been set back since `at`.
        clock_set_back: u64,
    }
}

impl Finish {
    /// When the task finished, by the clock as it is now set.
    pub fn time(&self) -> u64 {
        self.at.saturating_sub(self.clock_set_back)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResultState {
    Pending,
    /// The given run carries it, as its wake or in a steer.
    Claimed(u32),
    /// The given run, which is still active, read it with a tool.
    Read(u32),
    Delivered,
    /// The given run read it, and it is never delivered again.
    Acknowledged(u32),
    Disposed,
}

stored_as_is!(ResultState);

impl Task {
    pub fn status(&self) -> Status {
        self.finish.as_ref().map_or(Status::Running, |finish| finish.status)
    }

    /// Whether it is unfinished, or its result may still have to be delivered.
    pub fn is_open(&self) -> bool {
        self.finish.is_none()
            || self.is_owed()
            || matches!(self.delivery, Some(ResultState::Read(_)))
    }

    pub fn is_owed(&self) -> bool {
        matches!(self.delivery, Some(ResultState::Pending | ResultState::Claimed(_)))
    }

    /// Whether it is unfinished, and its result is wanted.
    pub fn is_expected(&self) -> bool {
        self.delivery.is_none()
    }
}
