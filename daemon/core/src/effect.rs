//! What the core wants done, once the step that asked for it is on disk.

use rouse_protocol::{Decision, RuntimeMode};
use serde::Serialize;

use crate::ThreadNo;
use crate::model::{Cleanup, Location};

/// Names one turn of an agent, so that a late word about it can't be taken for the next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Turn {
    /// An attempt at a run.
    Prompted { run: u32, attempt: u32 },
    /// One that the agent began by itself, numbered by whoever reports it.
    Unprompted(u64),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Agent(ThreadNo, Instruction),
    /// After a run, answered with [`Step::checkpointed`](crate::Step::checkpointed).
    Checkpoint {
        location: Location,
        run: u32,
        after: bool,
    },
    /// Answered with [`Step::cleaned_up`](crate::Step::cleaned_up).
    CleanUp(Cleanup),
    /// Drops the checkpoints of these pruned runs, or all that git remembers of the thread.
    DropCheckpoints {
        location: Location,
        runs: Option<Vec<u32>>,
    },
    Notify(Notification),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Instruction {
    /// Always answered with [`Report::Ended`](crate::report::Report::Ended).
    Start(Box<Start>),
    Steer {
        turn: Turn,
        id: u32,
        text: String,
    },
    Interrupt(Turn),
    Respond(Response),
    /// Ends the agent's process, and all that it started.
    End,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Start {
    pub turn: Turn,
    pub run: u32,
    pub prompt: String,
    pub provider: String,
    pub location: Location,
    pub mode: RuntimeMode,
    pub model: Option<String>,
    pub instructions: Option<String>,
    pub session: Option<String>,
    /// The thread has had a turn, so a new session means a lost conversation.
    pub has_history: bool,
    /// The prompt continues a cut turn, which makes no sense in a new session.
    pub continues: bool,
    /// An earlier attempt took the run's first checkpoint.
    pub checkpointed: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Response {
    pub turn: Turn,
    /// The provider's own id for it.
    pub request: String,
    pub decision: Decision,
    /// By question id.
    pub answers: Vec<(String, Vec<String>)>,
    pub reason: Option<String>,
}

/// What the user's notifier reads.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Notification {
    pub event: NotificationKind,
    pub thread_id: String,
    pub name: String,
    pub summary: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NotificationKind {
    NeedsApproval,
    Held,
    Finished,
    Failed,
}
