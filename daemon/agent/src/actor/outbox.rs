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

    /// Folds a report into an earlier one of its stream or tool call, unless one lies between them
    /// whose order matters. Returns whether it did.
    fn merge(&mut self, report: &Report) -> bool {
        let Report::During(turn, activity) = report else { return false };
        for earlier in self.reports.iter_mut().rev() {
            let Report::During(its_turn, earlier) = earlier else { break };
            match (earlier, activity) {
                _ if its_turn != turn => break,
                (
                    Activity::Text { stream, id, text },
                    Activity::Text { stream: same, id: own, text: more },
                ) if stream == same && id == own => {
                    text.push_str(more);
                    return true;
                }
                // A call's end must follow its output, so a change of status is never moved.
                (Activity::Tool(call), Activity::Tool(update)) if call.id == update.id => {
                    if update.status.is_some_and(|status| call.status != Some(status)) {
                        break;
                    }
                    call.title = update.title.clone().or(call.title.take());
                    call.input = update.input.clone().or(call.input.take());
                    call.diff = update.diff.clone().or(call.diff.take());
                    return true;
                }
                (Activity::Text { .. }, Activity::Text { .. })
                | (Activity::Text { .. } | Activity::Tool(_), Activity::Tool(_))
                | (Activity::Tool(_), Activity::Text { stream: Stream::ToolOutput, .. }) => {}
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
