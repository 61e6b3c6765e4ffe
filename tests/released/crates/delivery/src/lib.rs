//! A delivery policy: it decides when finished tasks wake their parent.

use rouse_sdk::Context;
use rouse_sdk::delivery::{Cohort, Delivery, DeliveryPolicy};

/// The fields are the table `[policies.settings.released-delivery]` of the config.
#[derive(serde::Deserialize)]
#[serde(default)]
struct Policy {
    wait_while_unfinished: u32,
}

impl Default for Policy {
    fn default() -> Self {
        Self { wait_while_unfinished: 4 }
    }
}

impl DeliveryPolicy for Policy {
    fn deliver(&self, cohort: &Cohort, _: &Context) -> Delivery {
        if cohort.unfinished >= self.wait_while_unfinished {
            // It is asked again as soon as another task finishes.
            Delivery::wait(60_000, format!("{} more results are to come", cohort.unfinished))
        } else {
            Delivery::wake("few tasks are left")
        }
    }
}

rouse_sdk::export_delivery!(Policy);

#[cfg(test)]
mod tests {
    use rouse_sdk::delivery::{Status, Timing};
    use rouse_sdk::testing::{cohort, load};

    use super::*;

    #[test]
    fn it_waits_while_many_tasks_are_at_work() {
        let policy: Policy = load(r#"{"wait_while_unfinished": 2}"#);
        let timing =
            |n| policy.deliver(&cohort([Status::Completed], n), &Context::default()).timing;
        assert_eq!([timing(2), timing(1)], [Timing::Wait(60_000), Timing::Wake]);
    }
}
