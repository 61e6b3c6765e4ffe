use rouse_protocol::Status;
use serde::{Deserialize, Serialize};

use super::codec::stored_as_is;
use super::run::Text;
use crate::ThreadNo;

stored! {
    /// It belongs to the parent.
    Task {
        no: u32,
        /// The run that spawned it, and its node there.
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
        /// Someone asked to withhold it when a live turn already had it. It is not owed again.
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
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ResultState {
    Pending,
    /// This run carries it, as its wake or in a steer.
    Claimed(u32),
    /// This run, which is still active, read it with a tool.
    Read(u32),
    Delivered,
    /// This run read it, and it will not be owed again.
    Acknowledged(u32),
    Disposed,
}

stored_as_is!(ResultState);

impl Task {
    pub fn status(&self) -> Status {
        self.finish.as_ref().map_or(Status::Running, |finish| finish.status)
    }

    /// Unfinished, or its result may still have to be delivered.
    pub fn is_open(&self) -> bool {
        self.finish.is_none()
            || self.is_owed()
            || matches!(self.delivery, Some(ResultState::Read(_)))
    }

    pub fn is_owed(&self) -> bool {
        matches!(self.delivery, Some(ResultState::Pending | ResultState::Claimed(_)))
    }

    /// Unfinished, and its result is wanted.
    pub fn is_expected(&self) -> bool {
        self.delivery.is_none()
    }
}
