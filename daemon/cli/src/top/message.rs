//! What the main loop and the other threads send to each other.

use ratatui::crossterm::event::Event;
use rouse_api::method::{Diff, Projection, ThreadSummary};
use rouse_api::{Accepted, Command, Job, RuntimeRequest};

use super::draft::Draft;

/// A message to the main loop.
#[allow(clippy::large_enum_variant, reason = "only a few are in the channel at once")]
pub enum Input {
    Terminal(Event),
    Daemon(Update),
    Signal(Control),
}

/// What only the main loop can do.
#[derive(Debug, PartialEq)]
pub enum Control {
    Quit,
    Suspend,
}

/// A message to the worker.
pub enum Instruction {
    /// Follow the transcript of this thread.
    Watch(String),
    /// Read what this thread has changed.
    ReadDiff(String),
    Act(Box<Action>),
}

/// A command that the user gave.
pub struct Action {
    pub command: Command,
    /// The notice to show if the command is accepted.
    pub done: String,
    /// What the user typed, which is restored if the command fails.
    pub draft: Option<Draft>,
}

impl Action {
    pub fn new(command: Command, done: impl Into<String>) -> Self {
        Self { command, done: done.into(), draft: None }
    }
}

/// A message from the worker.
pub enum Update {
    Listing(Vec<ThreadSummary>, Vec<RuntimeRequest>),
    /// The unfinished jobs, and those that ended lately.
    Jobs(Vec<Job>),
    /// The agents that are installed.
    Agents(Vec<String>),
    Watched(Box<Projection>),
    Diff {
        thread_id: String,
        diff: anyhow::Result<Diff>,
    },
    /// More text for a message or a node of the watched thread.
    Streamed {
        id: String,
        text: String,
    },
    Finished(Box<Action>, anyhow::Result<Accepted>),
    /// Why the daemon can't be reached. The next listing clears it.
    Offline(String),
}
