//! What the main loop and the other threads send to each other.

use ratatui::crossterm::event::Event;
use rouse_api::method::{Projection, ThreadSummary};
use rouse_api::{Accepted, Command, RuntimeRequest};

use super::draft::Draft;

/// A message to the main loop.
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
pub enum Job {
    /// Follow the transcript of this thread.
    Watch(String),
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

/// A message from the worker.
pub enum Update {
    Listing(Vec<ThreadSummary>, Vec<RuntimeRequest>),
    Watched(Box<Projection>),
    /// More text for a message or a node of the watched thread.
    Streamed {
        id: String,
        text: String,
    },
    Finished(Box<Action>, anyhow::Result<Accepted>),
    /// Why the daemon can't be reached. The next listing clears it.
    Offline(String),
}
