//! Starts work by priority, then wakes, then by age.

use rouse_sdk::Context;
use rouse_sdk::scheduling::{Schedule, SchedulingPolicy, Work};
use serde::Deserialize;

#[derive(Deserialize)]
struct Priority;

impl SchedulingPolicy for Priority {
    fn schedule(&self, waiting: &[Work], _: &[Work], _: &Context) -> Schedule {
        // The daemon has sorted them so.
        let first = &waiting[0];
        Schedule::start(first, format!("it is first in line, at priority {}", first.priority))
    }
}

rouse_sdk::export_scheduling!(Priority);

#[cfg(test)]
mod tests {
    use rouse_sdk::scheduling::Admission;
    use rouse_sdk::testing::job;

    use super::*;

    #[test]
    fn the_head_of_the_line_starts_whatever_runs() {
        let answer = Priority.schedule(&[job("a"), job("b")], &[job("c")], &Context::default());
        assert_eq!(answer.admission, Admission::Start("a".into()));
    }
}
