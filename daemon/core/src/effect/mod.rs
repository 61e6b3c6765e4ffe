//! What the core wants done, once the step that asked for it is on disk.

mod job;

use rouse_api::{Decision, RuntimeMode};
use serde::{Deserialize, Serialize};

pub use self::job::*;
use crate::ThreadNo;
use crate::model::{Cleanup, Extras, Link, Location, Placement, codec};

/// Identifies one turn of an agent, so that a late report can't be applied to the next turn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Turn {
    /// An attempt at a run.
    Prompted { run: u32, attempt: u32 },
    /// A turn that the agent began by itself. Its host numbers these.
    Unprompted(u64),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    /// For a thread that has no supervisor.
    Agent(ThreadNo, Instruction),
    /// An instruction with its number on the link to the thread's supervisor.
    Supervisor(ThreadNo, u32, Instruction),
    /// Finds a supervisor that an earlier daemon left. If it is gone, this is answered with
    /// [`SupervisorEnded`](crate::input::SupervisorEnded).
    Reconnect(Box<Reconnect>),
    /// The thread no longer has a supervisor.
    Unlink(ThreadNo),
    /// Takes a checkpoint. One `after` a run is answered with
    /// [`Checkpointed`](crate::input::Checkpointed) or, on a host, with
    /// [`FilesReturned`](crate::input::FilesReturned) or [`HostLost`](crate::input::HostLost).
    Checkpoint {
        location: Location,
        run: u32,
        after: bool,
    },
    /// A host has been given up. The agents of `threads` are forgotten without a word from them.
    LeaveHost {
        placement: Placement,
        threads: Vec<ThreadNo>,
    },
    /// Answered with [`CleanedUp`](crate::input::CleanedUp).
    CleanUp(Cleanup),
    /// Drops the checkpoints of these pruned runs or, with no `runs`, all the thread's refs.
    DropCheckpoints {
        location: Location,
        runs: Option<Vec<u32>>,
    },
    /// Sends [`Purge`](crate::input::Purge) until nothing is left.
    Purge,
    /// Removes the file of an environment that nothing holds any more.
    DropEnv(String),
    Job(Box<JobEffect>),
    Notify(Notification),
    /// Waits until no process has the lock. Answered with [`Detached`](crate::input::Detached).
    AwaitDetach {
        thread: ThreadNo,
        lock_file: String,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub struct Reconnect {
    pub link: Link,
    /// Those that the supervisor has not acknowledged, in order.
    pub instructions: Vec<(u32, Instruction)>,
    /// The thread has been removed, so its supervisor is to end.
    pub is_unwanted: bool,
}

/// Its serde form is stored, and is part of the link's protocol. A new field needs a default.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub turn: Turn,
    pub run: u32,
    pub prompt: String,
    /// Its effort is the thread's, unless the message has one.
    pub extras: Extras,
    pub provider: String,
    pub location: Location,
    #[serde(with = "codec")]
    pub mode: RuntimeMode,
    pub model: Option<String>,
    pub instructions: Option<String>,
    pub session: Option<String>,
    /// The thread has had a turn, so a new session means a lost conversation.
    pub has_history: bool,
    /// The thread has left its session, so a live agent must not take this turn or a later one.
    pub leaves_session: bool,
    /// A handover goes before the prompt. The host also adds one if it finds the session lost.
    pub needs_handover: bool,
    /// The prompt continues a turn that a restart cut, so it needs the old session.
    pub continues: bool,
    /// An earlier attempt took the run's first checkpoint.
    pub checkpointed: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Response {
    pub turn: Turn,
    /// The provider's id for the request.
    pub request: String,
    #[serde(with = "codec")]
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
    /// Empty for a notice about a whole project, or about a job that has no thread.
    pub thread_id: String,
    pub name: String,
    pub summary: String,
    /// The request that needs an answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NotificationKind {
    NeedsApproval,
    Held,
    Finished,
    Failed,
    JobLanded,
    JobFailed,
    JobNeedsReview,
    BacklogFinished,
    ProjectPaused,
}
