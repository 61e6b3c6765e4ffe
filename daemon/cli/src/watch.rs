//! Watches a tree of threads: keeps up with its events, and shows them if someone is looking.

use std::io::{self, IsTerminal};
use std::os::fd::BorrowedFd;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use rouse_protocol::method::{ExplainThread, Explanation, Projection, ThreadSummary};
use rouse_protocol::{Event, Payload, RequestStatus, Thread};

use super::connection::{Connection, all_pages, tree_of};
use super::follow::Follower;
use super::out;
use super::text::one_line;
use super::transcript::{Detail, Transcript};

/// Where the thread's transcript goes as it grows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Nowhere,
    AsProgress,
    AsResult,
}

pub struct Watch {
    pub follower: Follower,
    pub thread: Thread,
    pub stream: Stream,
    /// Whether the transcript has shown a turn's end.
    pub showed_an_end: bool,
    transcript: Transcript,
    /// The sequence and the summary at the last look.
    looked_at: u64,
    status: String,
    spinner: Option<ProgressBar>,
}

impl Watch {
    /// Watches from where `start` was read.
    pub fn new(connection: Connection, start: Projection, stream: Stream) -> Self {
        Self {
            // A tree grows, so all threads are followed.
            follower: Follower::new(connection, None, start.sequence),
            transcript: Transcript::of(&start, Detail::Brief),
            thread: start.thread,
            stream,
            showed_an_end: false,
            looked_at: 0,
            status: String::new(),
            spinner: None,
        }
    }

    /// How the thread stands. The transcript is brought up to the same point.
    pub fn look(&mut self) -> anyhow::Result<Explanation> {
        let question = ExplainThread { thread_id: self.thread.id.clone() };
        let mut now = self.follower.call(&question)?;
        while self.stream != Stream::Nowhere && self.follower.cursor < now.sequence {
            match self.follower.next(None)? {
                Some(event) => self.tell(&event),
                None => now = self.follower.call(&question)?,
            }
        }
        self.status = one_line(&now.summary, 200);
        self.looked_at = now.sequence;
        Ok(now)
    }

    pub fn tree(&mut self) -> anyhow::Result<Vec<ThreadSummary>> {
        Ok(all_pages(tree_of(&self.thread), |page| self.follower.call(page))?.threads)
    }

    /// Waits until the state may be other than at the last look, or `keys` can be read.
    pub fn await_change(&mut self, keys: Option<BorrowedFd>) -> anyhow::Result<()> {
        loop {
            // Under a question, the transcript waits.
            if keys.is_none() {
                self.flush()?;
                self.spin();
            }
            let Some(event) = self.follower.next(keys)? else { return Ok(()) };
            self.tell(&event);
            let is_text = matches!(event.r#type.as_str(), "message.updated" | "node.updated");
            if !is_text && event.sequence > self.looked_at {
                return Ok(());
            }
        }
    }

    /// Leaves the cursor at the start of an empty line, for something else to be printed.
    pub fn make_way(&mut self) -> anyhow::Result<()> {
        self.stop_spinner();
        self.transcript.page.end_line();
        self.flush()
    }

    fn tell(&mut self, event: &Event) {
        if self.stream == Stream::Nowhere || event.thread_id.as_ref() != Some(&self.thread.id) {
            return;
        }
        match event.parse() {
            // It is put to the user in full.
            Some(Payload::RequestUpdated(request)) if request.status == RequestStatus::Pending => {}
            Some(payload) => {
                self.showed_an_end |=
                    matches!(&payload, Payload::RunUpdated(run) if run.status.is_finished());
                self.transcript.tell(payload);
            }
            None => {}
        }
    }

    fn flush(&mut self) -> anyhow::Result<()> {
        let text = self.transcript.page.take();
        if text.is_empty() || self.stream == Stream::Nowhere {
            return Ok(());
        }
        self.stop_spinner();
        if self.stream == Stream::AsResult {
            return out::write(&text);
        }
        out::progress(&text);
        Ok(())
    }

    fn spin(&mut self) {
        let line_is_taken = self.stream != Stream::Nowhere && self.transcript.page.is_mid_line();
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

impl Drop for Watch {
    fn drop(&mut self) {
        // An error is printed next, and nobody is left to hear of another.
        let _ = self.make_way();
    }
}
