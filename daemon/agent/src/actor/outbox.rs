//! Batches an agent's reports, so that a stream of tokens makes few commits and few events.

use std::time::Duration;

use rouse_core::report::{Activity, Report, Stream};
use tokio::time::Instant;

/// The first delay is short, so that output shows at once. It doubles while the stream goes on.
const MIN_DELAY: Duration = Duration::from_millis(30);
const MAX_DELAY: Duration = Duration::from_millis(480);
/// A batch of this size is due at once, since waiting longer would gain nothing.
const MAX_BATCH_BYTES: usize = 256 << 10;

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
        Self { reports, bytes: 0, due: None, delay: MIN_DELAY, last_taken }
    }

    /// Adds a report that someone is waiting for, and makes the batch due at once.
    pub fn send(&mut self, report: Report) {
        self.reports.push(report);
        self.make_due();
    }

    pub fn make_due(&mut self) {
        (self.due, self.delay) = (Some(Instant::now()), MIN_DELAY);
    }

    /// Adds output, which may wait for more. It takes about `bytes` to store.
    pub fn buffer(&mut self, report: Report, bytes: usize) {
        if !self.merge(&report) {
            self.reports.push(report);
        }
        self.bytes += bytes;
        if self.bytes >= MAX_BATCH_BYTES {
            self.due = Some(Instant::now());
        } else if self.due.is_none() {
            let now = Instant::now();
            if now - self.last_taken > MAX_DELAY {
                self.delay = MIN_DELAY;
            }
            self.due = Some(now + self.delay);
            self.delay = (2 * self.delay).min(MAX_DELAY);
        }
    }

    /// Appends text to an earlier report of the same stream, unless a report that it must follow
    /// lies between them. Returns whether it did.
    fn merge(&mut self, report: &Report) -> bool {
        let Report::During(turn, Activity::Text { stream, id, text: more }) = report else {
            return false;
        };
        for earlier in self.reports.iter_mut().rev() {
            match earlier {
                Report::During(
                    its_turn,
                    Activity::Text { stream: its_stream, id: its_id, text },
                ) => {
                    if (&*its_turn, &*its_stream, &*its_id) == (turn, stream, id) {
                        text.push_str(more);
                        return true;
                    }
                }
                // Agents repeat a call's state with each piece of its output.
                Report::During(_, Activity::Tool(_)) if *stream == Stream::ToolOutput => {}
                _ => break,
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
