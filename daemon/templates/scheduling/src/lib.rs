//! A scheduling policy: it decides which waiting work gets the next slot.

use rouse_sdk::Context;
use rouse_sdk::scheduling::{Schedule, SchedulingPolicy, Work};

/// The fields are the table `[policies.settings.{{name}}]` of the config.
#[derive(serde::Deserialize)]
#[serde(default)]
struct Policy {
    max_agents: usize,
}

impl Default for Policy {
    fn default() -> Self {
        Self { max_agents: 3 }
    }
}

impl SchedulingPolicy for Policy {
    fn schedule(&self, waiting: &[Work], running: &[Work], _: &Context) -> Schedule {
        if running.len() < self.max_agents {
            Schedule::start(&waiting[0], "it is first in line")
        } else {
            // It is asked again as soon as a run ends.
            Schedule::wait(60_000, format!("{} agents are at work", running.len()))
        }
    }
}

rouse_sdk::export_scheduling!(Policy);

#[cfg(test)]
mod tests {
    use rouse_sdk::scheduling::Admission;
    use rouse_sdk::testing::{job, load};

    use super::*;

    #[test]
    fn only_so_many_agents_work() {
        let policy: Policy = load(r#"{"max_agents": 1}"#);
        let admission =
            |running: &[Work]| policy.schedule(&[job("a")], running, &Context::default()).admission;
        assert_eq!(admission(&[]), Admission::Start("a".into()));
        assert_eq!(admission(&[job("other")]), Admission::Wait(60_000));
    }
}
