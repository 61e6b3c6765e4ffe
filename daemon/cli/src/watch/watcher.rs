//! Follows a tree of threads, and shows its root's transcript and a spinner.

use std::io::{self, IsTerminal};
use std::os::fd::BorrowedFd;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rouse_api::method::{ExplainThread, Explanation, Projection, ThreadSummary};
use rouse_api::{Event, Payload, RequestStatus, Thread};
use rouse_client::{Connection, Follower, Next, tree_of};

use crate::output::out;
use crate::output::text::one_line;
use crate::output::time::local_summary;
use crate::output::transcript::{Detail, TranscriptView};

/// Where the thread's transcript goes as it grows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TranscriptOutput {
    Hidden,
    Stderr,
    Stdout,
}

pub struct Watcher {
    pub follower: Follower,
    pub thread: Thread,
    pub output: TranscriptOutput,
    /// Whether the transcript has shown a turn's end.
    pub showed_turn_end: bool,
    transcript: TranscriptView,
    /// The sequence and the summary of the last explanation.
    explained_at: u64,
    status: String,
    spinner: Option<ProgressBar>,
}

impl Watcher {
    /// Watches from where `start` was read.
    pub fn new(connection: Connection, start: Projection, output: TranscriptOutput) -> Self {
        Self {
            // A tree grows, so all threads are followed.
            follower: Follower::new(connection, None, start.sequence),
            transcript: TranscriptView::new(&start, Detail::Brief),
            thread: start.thread,
            output,
            showed_turn_end: false,
            explained_at: 0,
            status: String::new(),
            spinner: None,
        }
    }

    /// Reads the thread's state, and brings the transcript up to the same event.
    pub fn explain(&mut self) -> anyhow::Result<Explanation> {
        let params = ExplainThread { thread_id: self.thread.id.clone() };
        let mut now = self.follower.call(&params)?;
        while self.output != TranscriptOutput::Hidden && self.follower.cursor() < now.sequence {
            match next_event(&mut self.follower, None)? {
                Some(event) => self.apply(&event),
                None => now = self.follower.call(&params)?,
            }
        }
        self.status = one_line(&local_summary(&now.summary, now.hold), 200);
        self.explained_at = now.sequence;
        Ok(now)
    }

    pub fn tree(&mut self) -> anyhow::Result<Vec<ThreadSummary>> {
        Ok(self.follower.threads(tree_of(&self.thread))?.threads)
    }

    /// Waits until the state may have changed since [`Watcher::explain`], or `keys` is readable.
    pub fn await_change(&mut self, keys: Option<BorrowedFd>) -> anyhow::Result<()> {
        loop {
            // The transcript is held back while the user is being prompted.
            if keys.is_none() {
                self.flush()?;
                self.spin();
            }
            let Some(event) = next_event(&mut self.follower, keys)? else { return Ok(()) };
            self.apply(&event);
            if may_change_state(&event, self.explained_at) {
                return Ok(());
            }
        }
    }

    /// Leaves the cursor at the start of an empty line, for something else to be printed.
    pub fn clear_line(&mut self) -> anyhow::Result<()> {
        self.stop_spinner();
        self.transcript.styled.end_line();
        self.flush()
    }

    fn apply(&mut self, event: &Event) {
        if self.output == TranscriptOutput::Hidden
            || event.thread_id.as_ref() != Some(&self.thread.id)
        {
            return;
        }
        match event.parse() {
            // The prompter shows a pending request in full.
            Some(Payload::RequestUpdated(request)) if request.status == RequestStatus::Pending => {}
            Some(payload) => {
                self.showed_turn_end |=
                    matches!(&payload, Payload::RunUpdated(run) if run.status.is_finished());
                self.transcript.apply(payload);
            }
            None => {}
        }
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        let text = self.transcript.styled.take();
        if text.is_empty() || self.output == TranscriptOutput::Hidden {
            return Ok(());
        }
        self.stop_spinner();
        if self.output == TranscriptOutput::Stdout {
            return out::write(&text);
        }
        out::progress(&text);
        Ok(())
    }

    fn spin(&mut self) {
        let line_is_taken =
            self.output != TranscriptOutput::Hidden && self.transcript.styled.is_mid_line();
        if line_is_taken || !io::stderr().is_terminal() {
            return;
        }
        let spinner = self.spinner.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{spinner} {wide_msg}");
            let spinner = ProgressBar::new_spinner().with_style(style.expect("a valid template"));
            spinner.enable_steady_tick(Duration::from_millis(120));
            spinner
        });
        spinner.set_message(self.status.clone());
    }

    fn stop_spinner(&mut self) {
        if let Some(spinner) = self.spinner.take() {
            spinner.finish_and_clear();
        }
    }
}

/// Whether a state that was read at the sequence `read_at` may be out of date after `event`.
pub fn may_change_state(event: &Event, read_at: u64) -> bool {
    let is_text = matches!(event.r#type.as_str(), "message.updated" | "node.updated");
    !is_text && event.sequence > read_at
}

/// Waits for an event, or until `keys` is readable. Warns the user of events that were missed.
pub fn next_event(
    follower: &mut Follower,
    keys: Option<BorrowedFd>,
) -> anyhow::Result<Option<Event>> {
    match follower.next(keys)? {
        Next::Event(event) => return Ok(Some(event)),
        Next::Pruned => out::warn("some events were pruned before they could be shown"),
        Next::Woken => {}
    }
    Ok(None)
}

impl Drop for Watcher {
    fn drop(&mut self) {
        // An error may be printed next, and a failure here has nowhere to be reported.
        let _ = self.clear_line();
    }
}
