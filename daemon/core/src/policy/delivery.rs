//! Delivery policies decide when finished tasks wake their parent.

use rouse_api::Status;
use serde::{Deserialize, Serialize};

use super::hook::{Hook, InputSize, Verdict};

/// The tasks that one run delegated.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cohort {
    /// The tasks whose results have not been delivered yet.
    pub finished: Vec<FinishedTask>,
    pub unfinished: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FinishedTask {
    pub id: String,
    pub title: Option<String>,
    pub status: Status,
    pub finished_at: u64,
}

impl Cohort {
    fn size(&self) -> InputSize {
        let titles = self.finished.iter().filter_map(|task| task.title.as_ref());
        InputSize { items: self.finished.len(), text_bytes: titles.map(String::len).sum() }
    }
}

/// Asks when to deliver a cohort's results.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Deliver {
    pub cohort: Cohort,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Timing {
    /// Queue a wake now.
    Wake,
    /// Join the live turn if its provider can do that, else queue a wake.
    Steer,
    /// Ask again after this many milliseconds, or when the cohort changes.
    Wait(u64),
}

impl Hook for Deliver {
    type Answer = Timing;

    fn fallback(&self) -> Verdict<Timing> {
        Verdict::new(Timing::Wake, "results are delivered at once")
    }

    fn size(&self) -> InputSize {
        self.cohort.size()
    }
}

/// Asks what becomes of a cohort whose queued wake was cancelled.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OnCancel {
    /// The cohort without the tasks that the wake carried.
    pub siblings: Cohort,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CohortFate {
    KeepSiblings,
    CloseCohort,
}

impl Hook for OnCancel {
    type Answer = CohortFate;

    fn fallback(&self) -> Verdict<CohortFate> {
        Verdict::new(CohortFate::KeepSiblings, "the other results are still delivered")
    }

    fn size(&self) -> InputSize {
        self.siblings.size()
    }
}
