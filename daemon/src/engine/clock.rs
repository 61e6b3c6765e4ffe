//! Reads the wall clock, and notices when it has been set back.

use std::time::Instant;

use rouse_api::Timestamp;

/// A smaller step is ignored, since both clocks are read in whole milliseconds and may drift apart.
const MIN_STEP_MS: u64 = 100;

#[derive(Default)]
pub struct Clock {
    last: Option<(u64, Instant)>,
}

impl Clock {
    /// The time, and by how much it is behind where the last reading would have led.
    pub fn read(&mut self) -> (u64, Option<u64>) {
        // The monotonic clock is read on both sides, so that a pause in between is no step.
        let expected = self.expected();
        let now = Timestamp::now().0;
        self.last = Some((now, Instant::now()));
        (now, expected.map(|it| it.saturating_sub(now)).filter(|&step| step >= MIN_STEP_MS))
    }

    /// The time to measure a timer against. A step back that was not yet read does not count.
    pub fn latest(&self) -> u64 {
        Timestamp::now().0.max(self.expected().unwrap_or(0))
    }

    fn expected(&self) -> Option<u64> {
        self.last.map(|(then, at)| then + at.elapsed().as_millis() as u64)
    }
}
