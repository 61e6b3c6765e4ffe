//! What the core asks of policies. It trusts no answer: each is checked, and a default stands in
//! for a bad one.

use rouse_protocol::{RequestKind, RuntimeMode, Status};
use serde::{Deserialize, Serialize};

/// An ordering policy sees every wake and this many messages. The others follow by position.
pub const VISIBLE_MESSAGES: usize = 256;
/// How much of an entry's text it sees, in bytes.
pub const VISIBLE_TEXT: usize = 1024;

/// Runs policies by name.
pub trait Policies {
    /// The ids of all of `queue`, which comes in order of position, in the order to start them.
    fn order(&self, call: &Call, queue: &[Entry]) -> Result<Vec<String>, Fault>;
    /// Why `moved` may not stand where it does in `proposed`, if it may not.
    fn check_move(
        &self,
        call: &Call,
        proposed: &[Entry],
        moved: &str,
    ) -> Result<Option<String>, Fault>;
    fn deliver(&self, call: &Call, cohort: &Cohort) -> Result<Timing, Fault>;
    /// `cohort` holds the siblings of the tasks whose wake was cancelled.
    fn on_cancel(&self, call: &Call, cohort: &Cohort) -> Result<OnCancel, Fault>;
    fn approve(&self, call: &Call, request: &Request) -> Result<Approval, Fault>;
}

/// Which policy is asked, and what every kind of policy is told.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub policy: String,
    /// Milliseconds since the Unix epoch.
    pub now: u64,
    /// The thread's name.
    pub thread: String,
    /// Absolute, with links resolved.
    pub cwd: String,
    pub mode: RuntimeMode,
    /// The thread has an active run.
    pub busy: bool,
    pub messages_since_wake: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    pub id: String,
    pub position: u32,
    pub is_wake: bool,
    pub text: String,
    pub queued_at: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cohort {
    /// The tasks whose results are owed.
    pub finished: Vec<Finished>,
    pub unfinished: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub id: String,
    pub title: Option<String>,
    pub status: Status,
    pub finished_at: u64,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub kind: RequestKind,
    pub title: String,
    pub command: Option<String>,
    /// Absolute, with links resolved.
    pub paths: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Timing {
    /// Queue a wake now.
    Wake,
    /// Join the live turn if its provider can do that, else queue a wake.
    Steer,
    /// Ask again after this many milliseconds, or when the cohort changes.
    Wait(u64),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum OnCancel {
    KeepSiblings,
    CloseCohort,
}

/// Each with the policy's reason.
#[derive(Debug, Clone, PartialEq)]
pub enum Approval {
    Allow(String),
    Deny(String),
    /// Leaves it to the runtime mode.
    Ask(String),
}

/// Why a policy gave no answer.
#[derive(Debug, Clone, PartialEq)]
pub enum Fault {
    /// It trapped, ran out of fuel or memory, answered nonsense, or is missing.
    Failed(String),
    /// It failed too often, which was reported then, and was not called.
    Suspended,
}

/// The indexes into `queue` that `ids` name, if they name each entry exactly once.
pub fn permutation(queue: &[Entry], ids: &[String]) -> Result<Vec<usize>, String> {
    let mut unplaced: std::collections::HashMap<&str, Option<usize>> =
        queue.iter().enumerate().map(|(index, entry)| (entry.id.as_str(), Some(index))).collect();
    let order = ids
        .iter()
        .map(|id| match unplaced.get_mut(id.as_str()) {
            Some(index) => index.take().ok_or_else(|| format!("its order has run {id} twice")),
            None => Err(format!("its order has {id:.40}, which is not in the queue")),
        })
        .collect::<Result<Vec<_>, _>>()?;
    match unplaced.into_values().flatten().min() {
        Some(missing) => Err(format!("its order lacks run {}", queue[missing].id)),
        None => Ok(order),
    }
}
