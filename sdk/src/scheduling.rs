//! Policies that decide which waiting work gets the next slot.
//!
//! ```
//! use rouse_sdk::Context;
//! use rouse_sdk::scheduling::{Schedule, SchedulingPolicy, Work};
//!
//! #[derive(serde::Deserialize)]
//! struct Solo;
//!
//! impl SchedulingPolicy for Solo {
//!     fn schedule(&self, waiting: &[Work], running: &[Work], _: &Context) -> Schedule {
//!         match running {
//!             [] => Schedule::start(&waiting[0], "nothing else runs"),
//!             _ => Schedule::wait(60_000, "one agent works at a time"),
//!         }
//!     }
//! }
//!
//! rouse_sdk::export_scheduling!(Solo);
//!
//! # fn main() {
//! use rouse_sdk::{scheduling::Admission, testing::job};
//!
//! let answer = Solo.schedule(&[job("docs")], &[], &Context::default());
//! assert_eq!(answer.admission, Admission::Start("docs".into()));
//! # }
//! ```

use serde::de::DeserializeOwned;

use crate::{Context, Labels};

/// Gives out slots. The type's fields are its settings. Export it with
/// [`export_scheduling!`](crate::export_scheduling).
pub trait SchedulingPolicy: DeserializeOwned {
    /// Starts one of `waiting`, or none for now. `ctx` names no thread.
    ///
    /// `waiting` has work that the limits would let start: by priority, then wakes, then by age.
    /// It is never empty. Of a long line it has the head of each project.
    fn schedule(&self, waiting: &[Work], running: &[Work], ctx: &Context) -> Schedule;

    /// Refuses settings that have the right types but make no sense. Called on load.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }
}

/// A job or a thread that waits for a slot, or has one.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Work {
    /// The id of the job or the thread.
    pub id: String,
    /// Its name.
    pub name: String,
    /// What would start.
    pub kind: Kind,
    /// Higher is more urgent. The default is 0.
    pub priority: i32,
    /// The agent that does it.
    pub provider: String,
    /// Its project, which is usually a repository's folder.
    pub project: String,
    /// When it began to wait, in milliseconds since the Unix epoch. For running work, when it
    /// started.
    pub waiting_since: u64,
    /// Extra fields from a newer daemon.
    pub labels: Labels,
}

/// The kind of a piece of work.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kind {
    /// A job.
    Job,
    /// A message to a thread.
    Message,
    /// The results of delegated tasks, for the thread that waits for them.
    Wake,
    /// A kind that is newer than this SDK.
    Other(String),
}

/// What starts next, and why.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Schedule {
    /// The answer.
    pub admission: Admission,
    /// The reason, which `rouse plugin log` shows. `rouse show` gives that of a wait.
    pub reason: String,
}

/// A policy's decision on the next slot.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Admission {
    /// See [`Schedule::start`]. It holds the work's id.
    Start(String),
    /// See [`Schedule::wait`].
    Wait(u64),
}

impl Schedule {
    /// Starts `work`, which must be waiting. The policy is then asked about the rest.
    pub fn start(work: &Work, reason: impl Into<String>) -> Self {
        Self { admission: Admission::Start(work.id.clone()), reason: reason.into() }
    }

    /// Starts nothing. The policy is asked again after `ms` milliseconds, or when anything that
    /// waits or runs changes.
    pub fn wait(ms: u64, reason: impl Into<String>) -> Self {
        Self { admission: Admission::Wait(ms), reason: reason.into() }
    }
}
