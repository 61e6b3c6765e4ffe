//! Gathers an agent's reports, so that a stream of tokens makes few commits and few events.

use std::time::Duration;

use rouse_core::report::{Activity, Report};
use tokio::time::Instant;

/// The first words show at once. While the stream goes on, the delay doubles.
const FIRST_DELAY: Duration = Duration::from_millis(30);
const LONGEST_DELAY: Duration = Duration::from_millis(480);
/// With this much gathered there is no more to gain by waiting.
const FULL_BYTES: usize = 256 << 10;

pub struct Outbox {
    reports: Vec<Report>,
    bytes: usize,
    due: Option<Instant>,
    delay: Duration,
    last_taken: Instant,
}

impl Outbox {
    pub fn new() -> Self {
        let (reports, last_taken) = (Vec::new(), Instant::now());
        Self { reports, bytes: 0, due: None, delay: FIRST_DELAY, last_taken }
    }

    /// For what someone waits for.
    pub fn send(&mut self, report: Report) {
        self.reports.push(report);
        self.hurry();
    }

    pub fn hurry(&mut self) {
        (self.due, self.delay) = (Some(Instant::now()), FIRST_DELAY);
    }

    /// For output, which takes about `bytes` to store.
    pub fn gather(&mut self, report: Report, bytes: usize) {
        if !self.merge(&report) {
            self.reports.push(report);
        }
        self.bytes += bytes;
        if self.bytes >= FULL_BYTES {
            self.due = Some(Instant::now());
        } else if self.due.is_none() {
            let now = Instant::now();
            if now - self.last_taken > LONGEST_DELAY {
                self.delay = FIRST_DELAY;
            }
            self.due = Some(now + self.delay);
            self.delay = (2 * self.delay).min(LONGEST_DELAY);
        }
    }

    /// Appends text to the same stream's, unless something other than text has come between.
    fn merge(&mut self, report: &Report) -> bool {
        let Report::During(turn, Activity::Text { stream, id, text: more }) = report else {
            return false;
        };
        for earlier in self.reports.iter_mut().rev() {
            let Report::During(its_turn, Activity::Text { stream: its_stream, id: its_id, text }) =
                earlier
            else {
                break;
            };
            if (&*its_turn, &*its_stream, &*its_id) == (turn, stream, id) {
                text.push_str(more);
                return true;
            }
        }
        false
    }

    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn take(&mut self) -> Vec<Report> {
        (self.bytes, self.due, self.last_taken) = (0, None, Instant::now());
        std::mem::take(&mut self.reports)
    }
}
