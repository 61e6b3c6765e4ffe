//! Policies that decide when finished tasks wake their parent.
//!
//! Whatever a policy answers, the daemon loses no result, interrupts no turn, and keeps none
//! waiting past `limits.max_wake_delay_ms`.
//!
//! ```
//! use rouse_sdk::Context;
//! use rouse_sdk::delivery::{Cohort, Delivery, DeliveryPolicy, Status};
//!
//! #[derive(serde::Deserialize)]
//! struct BadNewsFirst;
//!
//! impl DeliveryPolicy for BadNewsFirst {
//!     fn deliver(&self, cohort: &Cohort, _: &Context) -> Delivery {
//!         if cohort.finished.iter().any(|task| task.status == Status::Failed) {
//!             Delivery::steer("a task failed")
//!         } else if cohort.unfinished == 0 {
//!             Delivery::wake("every task has finished")
//!         } else {
//!             Delivery::wait(600_000, "more is to come")
//!         }
//!     }
//! }
//!
//! rouse_sdk::export_delivery!(BadNewsFirst);
//!
//! # fn main() {
//! use rouse_sdk::{delivery::Timing, testing::cohort};
//!
//! let delivery = BadNewsFirst.deliver(&cohort([Status::Failed], 2), &Context::default());
//! assert_eq!(delivery.timing, Timing::Steer);
//! # }
//! ```

use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::{Context, Labels};

/// Decides when results are delivered. The type's fields are its settings. Export it with
/// [`export_delivery!`](crate::export_delivery).
pub trait DeliveryPolicy: DeserializeOwned {
    /// Asked when a task finishes and its cohort has no wake, and again after a wait.
    fn deliver(&self, cohort: &Cohort, ctx: &Context) -> Delivery;

    /// Someone cancelled a queued wake. `siblings` is what is left of its cohort, and by default
    /// they still report.
    fn on_cancel(&self, siblings: &Cohort, ctx: &Context) -> Cancellation {
        let _ = (siblings, ctx);
        OnCancel::KeepSiblings.because("only the cancelled results are withheld")
    }

    /// Refuses settings that have the right types but make no sense. Called on load.
    ///
    /// ```
    /// # use rouse_sdk::{Context, delivery::*, testing::load};
    /// #[derive(serde::Deserialize)]
    /// struct Quorum {
    ///     size: usize,
    /// }
    ///
    /// impl DeliveryPolicy for Quorum {
    ///     fn check(&self) -> Result<(), String> {
    ///         if self.size == 0 { Err("`size` must be at least 1".into()) } else { Ok(()) }
    ///     }
    ///     // …
    /// #   fn deliver(&self, _: &Cohort, _: &Context) -> Delivery { Delivery::wake("") }
    /// }
    ///
    /// assert!(load::<Quorum>(r#"{"size": 0}"#).check().is_err());
    /// ```
    fn check(&self) -> Result<(), String> {
        Ok(())
    }
}

/// The tasks that one run delegated.
#[derive(Debug, Clone, Default, PartialEq)]
#[non_exhaustive]
pub struct Cohort {
    /// The finished tasks whose results have not been delivered.
    pub finished: Vec<Task>,
    /// How many tasks are still running.
    pub unfinished: u32,
    /// Extra fields from a newer daemon.
    pub labels: Labels,
}

/// A finished task.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Task {
    /// The task's id.
    pub id: String,
    /// The title that its parent gave it.
    pub title: Option<String>,
    /// How it ended.
    pub status: Status,
    /// Milliseconds since the Unix epoch.
    pub finished_at: u64,
    /// Extra fields from a newer daemon.
    pub labels: Labels,
}

/// How a task ended.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// Its last turn completed.
    Completed,
    /// Its last turn failed.
    Failed,
    /// Someone interrupted its last turn.
    Interrupted,
    /// Its last turn never started.
    Cancelled,
    /// A status that is newer than this SDK.
    Other(String),
}

/// When to deliver, and why.
///
/// ```
/// use rouse_sdk::delivery::{Delivery, Timing};
///
/// assert_eq!(Delivery::wait(60_000, "two are still running").timing, Timing::Wait(60_000));
/// ```
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Delivery {
    /// When to deliver.
    pub timing: Timing,
    /// The reason, which `rouse plugin log` shows.
    pub reason: String,
}

/// When the undelivered results reach their parent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Timing {
    /// See [`Delivery::wake`].
    Wake,
    /// See [`Delivery::steer`].
    Steer,
    /// See [`Delivery::wait`].
    Wait(u64),
}

impl Delivery {
    /// Queues a wake now.
    pub fn wake(reason: impl Into<String>) -> Self {
        Self { timing: Timing::Wake, reason: reason.into() }
    }

    /// Joins the parent's live turn if its provider can do that without cancelling work, and
    /// otherwise queues a wake.
    pub fn steer(reason: impl Into<String>) -> Self {
        Self { timing: Timing::Steer, reason: reason.into() }
    }

    /// Has the policy asked again in `ms` milliseconds, or sooner if the cohort changes.
    pub fn wait(ms: u64, reason: impl Into<String>) -> Self {
        Self { timing: Timing::Wait(ms), reason: reason.into() }
    }
}

/// What cancelling a wake means for the rest of its cohort. As a setting, it is spelled
/// `keep-siblings` or `close-cohort`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OnCancel {
    /// The other tasks still report.
    #[default]
    KeepSiblings,
    /// Their results are withheld too.
    CloseCohort,
}

impl OnCancel {
    /// This choice as an answer.
    ///
    /// ```
    /// use rouse_sdk::delivery::OnCancel;
    ///
    /// let answer = OnCancel::CloseCohort.because("the results only make sense together");
    /// assert_eq!(answer.choice, OnCancel::CloseCohort);
    /// ```
    pub fn because(self, reason: impl Into<String>) -> Cancellation {
        Cancellation { choice: self, reason: reason.into() }
    }

    /// This choice as an answer, for a policy that takes it from its `on_cancel` setting.
    pub fn as_configured(self) -> Cancellation {
        self.because(match self {
            Self::KeepSiblings => "on_cancel is keep-siblings",
            Self::CloseCohort => "on_cancel is close-cohort",
        })
    }
}

/// What a cancelled wake means for its cohort, and why. [`OnCancel::because`] makes one.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Cancellation {
    /// What happens to the siblings.
    pub choice: OnCancel,
    /// The reason, which `rouse plugin log` shows.
    pub reason: String,
}
