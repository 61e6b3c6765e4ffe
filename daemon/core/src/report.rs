//! What an agent did, as its host tells the core. The host has bounded every text.
//!
//! These types' serde forms are part of the link's protocol. A new field needs a default.

use rouse_api::{Failure, Question, RequestKind, Status, Usage, Usd};
use serde::{Deserialize, Serialize};

use crate::effect::Turn;
use crate::model::{LimitWindow, Terminal};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Report {
    /// The token that resumes the conversation, or none if it can no longer be resumed.
    Session(Option<String>),
    /// How a person can open the session.
    Terminal(Terminal),
    LimitWindow(LimitWindow),
    /// Whether the agent's own subagents are running.
    Background(bool),
    /// The prompt was sent or, for [`Turn::Unprompted`], the agent began a turn.
    Began {
        turn: Turn,
        can_steer: bool,
        checkpoints: bool,
    },
    During(Turn, Activity),
    Ended(Turn, Outcome),
}

/// Something that happened in a turn. Each `id` is the provider's, and is valid for that turn.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Activity {
    Text {
        stream: Stream,
        id: String,
        text: String,
    },
    /// Replaces the turn's earlier plan.
    Plan(String),
    Tool(ToolCall),
    /// Replaces all of a tool call's output.
    ToolOutput {
        id: String,
        text: String,
    },
    Notice(String),
    Usage(UsageReport),
    /// The token with which the provider would fork the session, at the end of this turn.
    ForkPoint(String),
    Request(AgentRequest),
    Withdrawn {
        id: String,
    },
    SteerTaken(u32),
    SteerMissed(u32),
}

/// What was spent since the turn's last report.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct UsageReport {
    pub usage: Usage,
    /// The session's whole cost so far, from an agent that gives no step.
    pub session_cost: Option<Usd>,
    pub model: Option<String>,
    /// The tokens are a guess, which the turn's next exact report replaces.
    pub is_estimate: bool,
}

impl From<Usage> for UsageReport {
    fn from(usage: Usage) -> Self {
        Self { usage, ..Self::default() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stream {
    Message,
    Reasoning,
    ToolOutput,
}

/// A new tool call, or an update to one. A field that is none keeps its value.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub title: Option<String>,
    pub status: Option<Status>,
    pub input: Option<String>,
    pub diff: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AgentRequest {
    pub id: String,
    pub kind: RequestKind,
    pub title: String,
    pub command: Option<String>,
    /// Where the command would run, unless that is the thread's directory. Absolute.
    pub cwd: Option<String>,
    /// Absolute, with links resolved.
    pub paths: Vec<String>,
    pub diff: Option<String>,
    pub questions: Vec<Question>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Completed,
    Interrupted,
    Failed(Failure),
    /// The agent exited with no sign of having taken the prompt, so it is safe to try again.
    ExitedEarly(Failure),
    UsageLimit {
        resets_at: Option<u64>,
        message: String,
    },
}

/// The reports that a supervisor sends together. They are applied once, however often they arrive.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ReportBatch {
    pub number: u64,
    /// The last instruction that need not be sent again. A `Start` counts only once its turn has
    /// begun or ended.
    pub acknowledged: u32,
    pub reports: Vec<Report>,
}
