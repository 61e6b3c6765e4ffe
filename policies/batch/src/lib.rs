//! Wakes once for a whole cohort, or when its first result has waited long enough.

use rouse_sdk::Context;
use rouse_sdk::delivery::{Cancellation, Cohort, Delivery, DeliveryPolicy, OnCancel};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(default)]
struct Batch {
    max_wait_ms: u64,
    on_cancel: OnCancel,
}

impl Default for Batch {
    fn default() -> Self {
        Self { max_wait_ms: 600_000, on_cancel: OnCancel::default() }
    }
}

impl DeliveryPolicy for Batch {
    fn deliver(&self, cohort: &Cohort, ctx: &Context) -> Delivery {
        let first = cohort.finished.iter().map(|task| task.finished_at).min().unwrap_or(ctx.now);
        let left = self.max_wait_ms.saturating_sub(ctx.now.saturating_sub(first));
        match (cohort.unfinished, left) {
            (0, _) => Delivery::wake("every task has finished"),
            (_, 0) => Delivery::wake("the first result has waited for max_wait_ms"),
            (count, _) => Delivery::wait(left, format!("{count} still running")),
        }
    }

    fn on_cancel(&self, _: &Cohort, _: &Context) -> Cancellation {
        self.on_cancel.as_configured()
    }
}

rouse_sdk::export_delivery!(Batch);

#[cfg(test)]
mod tests {
    use rouse_sdk::delivery::{Status, Timing};
    use rouse_sdk::testing::{cohort, load};

    use super::*;

    fn timing(now: u64, unfinished: u32) -> Timing {
        let mut cohort = cohort([Status::Completed, Status::Failed], unfinished);
        cohort.finished[0].finished_at = 400;
        cohort.finished[1].finished_at = 100;
        let mut ctx = Context::default();
        ctx.now = now;
        load::<Batch>(r#"{"max_wait_ms": 1000}"#).deliver(&cohort, &ctx).timing
    }

    #[test]
    fn a_whole_cohort_wakes_at_once() {
        assert_eq!(timing(400, 0), Timing::Wake);
    }

    #[test]
    fn the_wait_counts_from_the_first_result() {
        assert_eq!([timing(400, 1), timing(1100, 1)], [Timing::Wait(700), Timing::Wake]);
    }

    #[test]
    fn a_clock_that_went_back_does_not_lengthen_a_wait() {
        assert_eq!(timing(0, 1), Timing::Wait(1000));
    }
}
