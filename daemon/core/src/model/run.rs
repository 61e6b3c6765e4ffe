//! A run: one message, and the attempts at answering it.

use rouse_api::{AttemptReason, Disposition, Failure, ModelSelection, RuntimeMode, Status, Usage};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::item::{Extras, Origin, Wake};
use super::phase::{Ending, Phase};

stored! {
    #[serde(remote = "Self")]
    Run {
        no: u32,
        status: Status,
        /// The text of its message, which is its item 0.
        text: Text,
        attempts: Vec<Attempt>,
        created_at: u64,
    } if_set {
        origin: Origin,
        /// The sequence at which its message was accepted.
        arrived: u64,
        /// Its position in the queue, while it is queued.
        position: Option<u32>,
        wake: Option<Wake>,
        extras: Extras,
        cohort: Option<Cohort>,
        /// 1 for the first of the thread's runs that started, and so on. 0 until it starts.
        turn: u32,
        started_at: Option<u64>,
        completed_at: Option<u64>,
        failure: Option<Failure>,
        usage: Option<Usage>,
        fork_point: Option<ForkPoint>,

        /// How many items follow its message.
        items: u32,
        /// The item of the last assistant message with any text.
        answer: Option<u32>,
        /// The items of tool calls that have not ended.
        #[serde(rename = "calling")]
        open_tool_calls: Vec<u32>,
        /// The items of requests that wait for a person.
        #[serde(rename = "asking")]
        pending_requests: Vec<u32>,
        /// The steers that the agent has neither taken nor missed yet.
        steers: Vec<Steer>,

        /// The mode that its attempt began with. A wider mode applies only from the next turn.
        mode: RuntimeMode,
        /// The thread's own approval policy when the run started.
        approval: Option<String>,
        /// The items that make the prompt. Empty if that is just its own message.
        prompt: Vec<u32>,
        /// The items to begin a new attempt with, once this one has ended.
        restart: Vec<u32>,
        /// How often an agent was given the prompt. After the first time it is told to continue.
        times_sent: u32,
        /// How often it was continued after a daemon restart.
        times_recovered: u32,
        failover: Failover,
        /// The agent is known to have the prompt, and so the results that this run carries.
        #[serde(rename = "heard")]
        results_seen: bool,
        #[serde(flatten)]
        phase: Phase,
        /// It has a checkpoint from before its turn, so it needs one from after.
        checkpointed: bool,
        /// Becomes the thread's note when the run ends.
        next_note: Option<String>,
    }
}

impl Run {
    /// Its latest attempt.
    pub fn attempt(&self) -> &Attempt {
        self.attempts.last().expect("a run is made with an attempt")
    }

    /// Whether its turn has begun or is parked, and nobody has asked for it to end.
    pub fn is_under_way(&self) -> bool {
        matches!(self.phase, Phase::InTurn | Phase::Parked)
    }

    /// Whether the agent began its turn by itself.
    pub fn is_unprompted(&self) -> bool {
        self.origin == Origin::agent("provider")
    }

    pub fn is_parked(&self) -> bool {
        self.phase == Phase::Parked
    }
}

// The row has no field for the phase. These two wrap the derived code, to put it together from the
// fields that the row does have.
impl Serialize for Run {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        #[derive(Serialize)]
        struct Row<'a> {
            #[serde(flatten, with = "Run")]
            run: &'a Run,
            #[serde(skip_serializing_if = "Option::is_none")]
            ending: Option<&'a Ending>,
        }
        Row { run: self, ending: self.phase.ending() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Run {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let run = Self::deserialize(deserializer)?;
        Ok(Self { phase: run.phase.with_status(run.status), ..run })
    }
}

stored! {
    /// What has been done about a run's failed attempts.
    #[derive(Default)]
    Failover {} if_set {
        /// How often it has been retried on its current agent.
        retried: u32,
        /// The agents that it left because they failed, other than by a usage limit.
        failed: Vec<ModelSelection>,
        /// While it is parked, it leaves an agent that a usage limit holds.
        may_move: bool,
        /// It is parked for a failure other than a usage limit.
        is_retry: bool,
    }
}

stored! {
    /// How a provider copies a session as it was at the end of a run.
    ForkPoint {
        provider: String,
        session: String,
    } if_set {}
}

stored! {
    /// The start of a text. The rest has a row of its own, so that open work stays small.
    Text { head: String, } if_set {
        #[serde(rename = "more")]
        tail_bytes: usize,
    }
}

stored! {
    #[derive(Copy)]
    Attempt {
        reason: AttemptReason,
        status: Status,
        at: u64,
    } if_set {
        /// How many items the run had when it began.
        after_item: u32,
    }
}

stored! {
    /// A message that was sent into a live turn.
    #[derive(Copy)]
    Steer {
        item: u32,
        /// The sequence at which it was accepted, which orders it if it has to queue.
        arrived: u64,
    } if_set {}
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

stored! {
    /// A cohort's one outstanding delivery: the message `item` of `run`.
    CohortDelivery {
        run: u32,
        /// 0 for a wake. Any other item is a steer.
        item: u32,
        generation: u32,
        tasks: Vec<u32>,
    } if_set {}
}
