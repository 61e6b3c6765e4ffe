//! The scheduling policy decides which waiting work gets the next slot.

use serde::{Deserialize, Serialize};

use super::hook::{Hook, InputSize, InvalidAnswer, Verdict};

/// A scheduling policy sees at most this much of the waiting work.
pub const VISIBLE_WORK: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WorkKind {
    Job,
    Message,
    Wake,
}

impl WorkKind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Job => "job",
            Self::Message => "message",
            Self::Wake => "wake",
        }
    }
}

/// A job or a thread that waits for a slot, or has one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Work {
    pub id: String,
    pub name: String,
    pub kind: WorkKind,
    pub priority: i32,
    pub provider: String,
    pub project: String,
    /// When it began to wait. For running work, when it started.
    pub waiting_since: u64,
}

/// Asks what to start next.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Schedule {
    /// Work that the limits would let start: by priority, then wakes, then by age. Never empty.
    pub waiting: Vec<Work>,
    pub running: Vec<Work>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Admission {
    /// Start the waiting work with this id.
    Start(String),
    /// Ask again after this many milliseconds, or when anything that waits or runs changes.
    Wait(u64),
}

impl Hook for Schedule {
    type Answer = Admission;

    fn check(&self, admission: &Admission) -> Result<(), InvalidAnswer> {
        match admission {
            Admission::Start(id) if self.waiting.iter().all(|work| work.id != *id) => {
                Err(InvalidAnswer(format!("it starts {id:.40}, which is not waiting")))
            }
            _ => Ok(()),
        }
    }

    fn fallback(&self) -> Verdict<Admission> {
        let first = self.waiting.first().map(|work| work.id.clone()).unwrap_or_default();
        Verdict::new(Admission::Start(first), "by priority, then age")
    }

    fn size(&self) -> InputSize {
        let all = || self.waiting.iter().chain(&self.running);
        let text = |work: &Work| work.id.len() + work.name.len() + work.project.len();
        InputSize { items: all().count(), text_bytes: all().map(text).sum() }
    }
}
