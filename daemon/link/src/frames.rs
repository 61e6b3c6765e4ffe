//! What the two ends say. Frames carry secrets, so most have no `Debug`.

use rouse_api::Failure;
use rouse_api::method::ToolResult;
use rouse_core::Limits;
use rouse_core::effect::{Instruction, Turn};
use rouse_core::report::ReportBatch;
use serde::{Deserialize, Serialize};

use crate::setup::Setup;

/// From the daemon to the supervisor.
#[derive(Serialize, Deserialize)]
pub enum Down {
    Hello(Hello),
    Settings(Settings),
    /// The supervisor ignores a number that it has had.
    Instruction(u32, Instruction),
    /// The batches up to this one are on disk.
    Committed(u64),
    Reply(u64, Reply),
    /// The agent called a tool on the daemon's own socket, which shows that it has its prompt.
    ToolCalled,
    /// Too many agents are idle.
    Evict,
    /// End the agent, report how its turn ended, and finish with [`Up::Done`].
    End,
    /// The daemon restarts. Hang up, and wait for the next one.
    Detach,
    /// End the agent and exit, with no more reports. Every protocol has this frame, in this form,
    /// and takes it in place of `Hello`.
    Quit,
}

/// What the store says of the link. A supervisor that can't go on from there exits.
#[derive(Serialize, Deserialize)]
pub struct Hello {
    pub last_batch: u64,
    pub last_instruction: u32,
    pub settings: Settings,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Settings {
    pub limits: Limits,
    /// How long the agent goes on with no link.
    pub keep_ms: u64,
    /// The daemon logs at the level `debug`.
    pub is_verbose: bool,
}

/// From the supervisor to the daemon.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Up {
    /// The first frame of each stream. Every protocol has it, in this form.
    Greeting {
        protocol: u32,
    },
    /// Answers `Hello`, and is sent again when it changes.
    Status(Status),
    Batch(ReportBatch),
    /// The end of a stream cancels its calls. They are repeated under the same numbers.
    Call(u64, Call),
    Cancel(u64),
    Log(LogLevel, String),
    /// The agent has ended and every batch is committed. No more instructions will be taken.
    Done,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Status {
    /// The agent could be ended now, and resumed later.
    pub is_idle: bool,
    /// The hash of the token with which the live agent calls tools.
    pub token_hash: Option<[u8; 32]>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Call {
    /// Asks for the [`Setup`] of a turn that the supervisor was told to start.
    Prepare {
        turn: Turn,
        needs_wasm: bool,
    },
    Handover(Turn),
    /// One of Rouse's tools. The arguments are JSON, or should be.
    Tool {
        name: String,
        arguments: String,
    },
}

/// Each answers the [`Call`] of its name.
#[derive(Serialize, Deserialize)]
pub enum Reply {
    Prepare(Result<Box<Setup>, Failure>),
    Handover(Option<String>),
    Tool(ToolResult),
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum LogLevel {
    Debug,
    Info,
    Warn,
}
