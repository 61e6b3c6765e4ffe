//! Policies that decide what becomes of a run whose attempt has failed.
//!
//! ```
//! use rouse_sdk::Context;
//! use rouse_sdk::recovery::{Failure, Recovery, RecoveryPolicy};
//!
//! #[derive(serde::Deserialize)]
//! struct Patient;
//!
//! impl RecoveryPolicy for Patient {
//!     fn recover(&self, failure: &Failure, _: &Context) -> Recovery {
//!         match failure.class.as_str() {
//!             "overloaded" => Recovery::retry(600_000, "it will pass"),
//!             _ => Recovery::give_up("waiting would not help"),
//!         }
//!     }
//! }
//!
//! rouse_sdk::export_recovery!(Patient);
//!
//! # fn main() {
//! use rouse_sdk::{recovery::Remedy, testing::failure};
//!
//! assert_eq!(Patient.recover(&failure("crashed"), &Context::default()).remedy, Remedy::GiveUp);
//! # }
//! ```

use serde::de::DeserializeOwned;

use crate::{Context, Labels};

/// Retries and fails over. The type's fields are its settings. Export it with
/// [`export_recovery!`](crate::export_recovery).
pub trait RecoveryPolicy: DeserializeOwned {
    /// Says how the run goes on. The daemon's limit on attempts holds whatever it says.
    fn recover(&self, failure: &Failure, ctx: &Context) -> Recovery;

    /// Refuses settings that have the right types but make no sense. Called on load.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }
}

/// A failed attempt at a run.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Failure {
    /// The run's failure class as the API spells it, such as `usage_limit` or `crashed`.
    pub class: String,
    /// What the agent or the daemon said.
    pub message: String,
    /// 1 for the run's first attempt, and so on.
    pub attempt: u32,
    /// The agent that failed.
    pub provider: String,
    /// Its model, if one was chosen.
    pub model: Option<String>,
    /// When a usage limit ends, in milliseconds since the Unix epoch, if the agent said so.
    pub resets_at: Option<u64>,
    /// The thread's other agents that could go on now, in order: `PROVIDER` or `PROVIDER:MODEL`.
    pub fallbacks: Vec<String>,
    /// The thread's `--retries`.
    pub retries: u32,
    /// How often the run has been retried on this agent.
    pub retried: u32,
    /// Extra fields from a newer daemon.
    pub labels: Labels,
}

/// How a run goes on, and why.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Recovery {
    /// The answer.
    pub remedy: Remedy,
    /// The reason, which `rouse plugin log` shows.
    pub reason: String,
}

/// A policy's decision on a failure.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remedy {
    /// See [`Recovery::retry`].
    Retry(u64),
    /// See [`Recovery::switch_to`].
    SwitchTo(String),
    /// See [`Recovery::give_up`].
    GiveUp,
}

impl Recovery {
    /// Tries the same agent again after `ms` milliseconds.
    pub fn retry(ms: u64, reason: impl Into<String>) -> Self {
        Self { remedy: Remedy::Retry(ms), reason: reason.into() }
    }

    /// Goes on with `agent`, which is `PROVIDER` or `PROVIDER:MODEL`.
    pub fn switch_to(agent: impl Into<String>, reason: impl Into<String>) -> Self {
        Self { remedy: Remedy::SwitchTo(agent.into()), reason: reason.into() }
    }

    /// Lets the run fail or, at a usage limit, wait for the reset.
    pub fn give_up(reason: impl Into<String>) -> Self {
        Self { remedy: Remedy::GiveUp, reason: reason.into() }
    }
}
