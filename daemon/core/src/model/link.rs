//! What the core keeps of a thread's supervisor, so that a live turn outlives the daemon.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::codec::stored_as_is;
use super::{Location, Meter};
use crate::effect::{Instruction, Turn};
use crate::report::Stream;

stored! {
    /// The process that runs a thread's provider plugin beside its agent.
    Supervisor {
        /// Random, so that no report of an earlier supervisor can pass for this one's.
        id: String,
        /// Where the thread worked when the supervisor was started.
        location: Location,
    } if_set {}
}

stored! {
    /// The state of the link to a supervisor. Instructions and batches are each numbered from 1.
    Link { supervisor: Supervisor, } if_set {
        /// The last batch of reports that has been applied.
        last_batch: u64,
        last_instruction: u32,
        /// The instructions after this one have rows, since they may have to be sent again.
        acknowledged: u32,
        turn: TurnState,
    }
}

stored! {
    /// A copy of what a loaded thread knows of its live turn. Its streams have rows of their own.
    #[derive(Default)]
    TurnState {} if_set {
        live: Option<Turn>,
        can_steer: bool,
        unprompted: Option<Turn>,
        plan: Option<u32>,
        meter: Meter,
        requests: BTreeMap<u32, (Turn, String)>,
        clock_set_back: BTreeMap<u32, u64>,
        /// The items of the latest requests.
        recent: Vec<u32>,
        awaited: BTreeMap<u32, u64>,
        tool_calls: BTreeMap<String, u32>,
    }
}

/// The provider's name for the stream that fills an item.
#[derive(Serialize, Deserialize)]
pub(crate) struct StreamName(pub Stream, pub String);

stored_as_is!(Turn, Instruction, StreamName, BTreeMap<u32, u64>, BTreeMap<u32, (Turn, String)>);
