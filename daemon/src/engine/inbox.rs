//! What the engine's handle and its writer share: the messages between them, and their status.

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, mpsc};

use rouse_core::input::{Input, Output};
use rouse_core::read::Slots;
use tokio::sync::{OwnedSemaphorePermit, oneshot};

use super::commits::Commits;

/// The receiving end of an engine, from which its writer is made.
pub struct Inbox {
    pub(super) messages: mpsc::Receiver<Message>,
    pub(super) status: Arc<Status>,
}

pub(super) enum Message {
    /// A client's input. It is refused while the disk fails, since its sender can repeat it.
    Request(Envelope, OwnedSemaphorePermit),
    /// Something that has happened. It is kept while the disk fails. Each task has at most one
    /// under way, which bounds their number.
    Report(Envelope),
    /// Wakes the writer, so that it sees [`Status::stopping`].
    Stop,
}

/// An input, and where its output goes.
pub(super) struct Envelope {
    pub input: Input,
    /// Gets the output once the step is on disk. If it is dropped instead, the outcome is unknown.
    pub reply: oneshot::Sender<Output>,
}

impl Envelope {
    pub fn new(input: impl Into<Input>) -> (Self, oneshot::Receiver<Output>) {
        let (reply, output) = oneshot::channel();
        (Self { input: input.into(), reply }, output)
    }
}

#[derive(Default)]
pub(super) struct Status {
    pub commits: Commits,
    /// Why the store fails, while it does.
    pub store_error: Mutex<Option<String>>,
    pub stopping: Arc<AtomicBool>,
    pub slots: Mutex<Arc<Slots>>,
}

impl Status {
    pub fn store_error(&self) -> Option<String> {
        rouse_os::lock(&self.store_error).clone()
    }
}
