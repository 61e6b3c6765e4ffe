use rouse_protocol::{AttemptReason, Disposition, Failure, RuntimeMode, Status, Usage};
use serde::{Deserialize, Serialize};

use super::Origin;

stored! {
    Run {
        no: u32,
        status: Status,
        /// Its message, which is its item 0.
        text: Text,
        attempts: Vec<Attempt>,
        created_at: u64,
    } if_set {
        origin: Origin,
        /// The sequence at which its message was accepted.
        arrived: u64,
        position: Option<u32>,
        wake: Option<Wake>,
        cohort: Option<Cohort>,
        /// Its place among the thread's runs in the order in which they started, from 1.
        turn: u32,
        started_at: Option<u64>,
        completed_at: Option<u64>,
        failure: Option<Failure>,
        usage: Option<Usage>,

        items: u32,
        /// The last assistant message with any text.
        answer: Option<u32>,
        /// Tool calls that have not ended.
        #[serde(rename = "calling")]
        open_tool_calls: Vec<u32>,
        /// Pending requests.
        #[serde(rename = "asking")]
        pending_requests: Vec<u32>,
        /// Not yet taken or missed.
        steers: Vec<Steer>,

        /// The mode that its attempt began with. Widening the thread's waits for the next turn.
        mode: RuntimeMode,
        /// The thread's own approval policy when it started.
        approval: Option<String>,
        /// The messages that make the prompt, if not just its own.
        prompt: Vec<u32>,
        /// The messages to begin a new attempt with, once this one has ended.
        restart: Vec<u32>,
        /// How often an agent was given the prompt. After the first time it is told to continue.
        times_sent: u32,
        /// How often it was continued after a daemon restart.
        times_recovered: u32,
        /// The agent is known to have the results that this run carries.
        #[serde(rename = "heard")]
        results_seen: bool,
        stopping: bool,
        /// Cut by a usage limit. It takes no slot until it continues.
        parked: bool,
        /// It has a first checkpoint, so it needs a last one.
        checkpointed: bool,
        /// How it will end, while it is `waiting`.
        ending: Option<Ending>,
    }
}

impl Run {
    pub fn attempt(&self) -> &Attempt {
        self.attempts.last().expect("a run is made with an attempt")
    }

    /// Its turn is under way, and nobody has asked for it to end.
    pub fn is_under_way(&self) -> bool {
        matches!(self.status, Status::Starting | Status::Running) && !self.stopping
    }
}

stored! {
    /// The start of a text. The rest has a row of its own, so that open work stays small.
    Text { head: String, } if_set {
        /// How many bytes follow.
        #[serde(rename = "more")]
        tail_bytes: usize,
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Attempt {
    pub reason: AttemptReason,
    pub status: Status,
    pub at: u64,
}

stored! {
    Ending { status: Status, } if_set { failure: Option<Failure>, }
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Steer {
    /// Its message.
    pub item: u32,
    /// The sequence at which that was accepted: its place, should it have to queue.
    pub arrived: u64,
}

/// Which results a message carries.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Wake {
    /// The run that spawned the tasks.
    pub cohort: u32,
    pub generation: u32,
    pub tasks: Vec<u32>,
}

stored! {
    /// The tasks that one run spawned.
    Cohort {
        disposition: Disposition,
        next_generation: u32,
    } if_set {
        delivery: Option<CohortDelivery>,
    }
}

/// A cohort's one delivery: the message `item` of `run`. That is 0 for a wake, and else a steer.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CohortDelivery {
    pub run: u32,
    pub item: u32,
    pub generation: u32,
    pub tasks: Vec<u32>,
}
