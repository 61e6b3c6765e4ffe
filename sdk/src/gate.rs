//! Policies that decide whether a job that has passed its check and its review may land.
//!
//! ```
//! use rouse_sdk::Context;
//! use rouse_sdk::gate::{Change, Gate, GatePolicy};
//!
//! #[derive(serde::Deserialize)]
//! struct Changelog;
//!
//! impl GatePolicy for Changelog {
//!     fn gate(&self, change: &Change, _: &Context) -> Gate {
//!         if change.files.iter().any(|file| file == "CHANGELOG.md") {
//!             Gate::land("the changelog has it")
//!         } else {
//!             Gate::send_back("Describe your change in CHANGELOG.md.")
//!         }
//!     }
//! }
//!
//! rouse_sdk::export_gate!(Changelog);
//!
//! # fn main() {
//! use rouse_sdk::{gate::Ruling, testing::change};
//!
//! let answer = Changelog.gate(&change(["src/a.rs"]), &Context::default());
//! assert_eq!(answer.ruling, Ruling::SendBack);
//! # }
//! ```

use serde::de::DeserializeOwned;

use crate::{Context, Labels};

/// Guards a branch. The type's fields are its settings. Export it with
/// [`export_gate!`](crate::export_gate).
pub trait GatePolicy: DeserializeOwned {
    /// Lets `change` land, or gives it to a person or back to its agent.
    fn gate(&self, change: &Change, ctx: &Context) -> Gate;

    /// Refuses settings that have the right types but make no sense. Called on load.
    fn check(&self) -> Result<(), String> {
        Ok(())
    }
}

/// What a job would change on its target.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Change {
    /// The job's name.
    pub name: String,
    /// The job's title.
    pub title: String,
    /// The project's folder.
    pub project: String,
    /// The branch that it would land on.
    pub target: String,
    /// Every path that is added, changed or deleted, from the repository's root. A renamed file is
    /// here under both names.
    pub files: Vec<String>,
    /// Those of `files` that no longer exist.
    pub deleted: Vec<String>,
    /// Those that have fewer lines than before, or no longer exist.
    pub shortened: Vec<String>,
    /// The lines that are added.
    pub insertions: u64,
    /// The lines that are removed.
    pub deletions: u64,
    /// How often the job has been sent back.
    pub fixes: u32,
    /// The program and the arguments of the job's check. Empty if it has none.
    pub check: Vec<String>,
    /// The same for the project's `publish`.
    pub publish: Vec<String>,
    /// Extra fields from a newer daemon.
    pub labels: Labels,
}

/// What becomes of a change, and why.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Gate {
    /// The answer.
    pub ruling: Ruling,
    /// The reason, which the person or the agent is told.
    pub reason: String,
}

/// A policy's decision on a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Ruling {
    /// See [`Gate::land`].
    Land,
    /// See [`Gate::ask`].
    Ask,
    /// See [`Gate::send_back`].
    SendBack,
}

impl Gate {
    /// Has no objection. A job with `land = "ask"` still waits for a person.
    pub fn land(reason: impl Into<String>) -> Self {
        Self { ruling: Ruling::Land, reason: reason.into() }
    }

    /// Makes the job wait for `rouse job land`.
    pub fn ask(reason: impl Into<String>) -> Self {
        Self { ruling: Ruling::Ask, reason: reason.into() }
    }

    /// Sends the reason to the job's agent, which counts as a fix.
    pub fn send_back(reason: impl Into<String>) -> Self {
        Self { ruling: Ruling::SendBack, reason: reason.into() }
    }
}
