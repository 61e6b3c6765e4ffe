//! Delivers each result at once, into the live turn where that cancels no work.

use rouse_sdk::Context;
use rouse_sdk::delivery::{Cancellation, Cohort, Delivery, DeliveryPolicy, OnCancel};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Eager {
    on_cancel: OnCancel,
}

impl DeliveryPolicy for Eager {
    fn deliver(&self, _: &Cohort, _: &Context) -> Delivery {
        Delivery::steer("each result is delivered at once")
    }

    fn on_cancel(&self, _: &Cohort, _: &Context) -> Cancellation {
        self.on_cancel.as_configured()
    }
}

rouse_sdk::export_delivery!(Eager);

#[cfg(test)]
mod tests {
    use rouse_sdk::delivery::{Status, Timing};
    use rouse_sdk::testing::{cohort, load, try_load};

    use super::*;

    #[test]
    fn a_result_does_not_wait_for_its_siblings() {
        let delivery =
            Eager::default().deliver(&cohort([Status::Completed], 2), &Context::default());
        assert_eq!(delivery.timing, Timing::Steer);
    }

    #[test]
    fn siblings_are_kept_unless_the_setting_closes_the_cohort() {
        let choice =
            |json| load::<Eager>(json).on_cancel(&cohort([], 1), &Context::default()).choice;
        assert_eq!(choice("{}"), OnCancel::KeepSiblings);
        assert_eq!(choice(r#"{"on_cancel": "close-cohort"}"#), OnCancel::CloseCohort);
        let refusal = try_load::<Eager>(r#"{"on_cancel": "close"}"#).err().unwrap();
        assert!(refusal.contains("`keep-siblings` or `close-cohort`"), "{refusal}");
    }
}
