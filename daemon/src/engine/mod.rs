//! The only way to change the daemon's state. An input goes into the inbox, and the writer has the
//! core decide it and commits. Only then are the effects performed and the reply sent.

mod clock;
mod commits;
mod inbox;
mod trace;
mod writer;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};

use rouse_api::{Refusal, RefusalCode};
use rouse_core::ThreadNo;
use rouse_core::input::{Barrier, Output, TypedInput};
use rouse_core::read::Slots;
use tokio::sync::{Semaphore, oneshot, watch};

pub use self::inbox::Inbox;
use self::inbox::{Envelope, Message, Status};
pub use self::writer::{Runtime, Writer};

/// The inbox holds this many requests. A large one counts once for each [`SLOT_BYTES`].
const INBOX_SLOTS: usize = 4096;
const SLOT_BYTES: usize = 16 << 10;

/// The handle through which inputs reach the [`Writer`].
pub struct Engine {
    inbox: mpsc::Sender<Message>,
    slots: Arc<Semaphore>,
    status: Arc<Status>,
}

impl Engine {
    pub fn new() -> (Self, Inbox) {
        let (inbox, messages) = mpsc::channel();
        let (slots, status) = (Arc::new(Semaphore::new(INBOX_SLOTS)), Arc::<Status>::default());
        (Self { inbox, slots, status: status.clone() }, Inbox { messages, status })
    }

    /// Puts a client's input of about that many `bytes` in the inbox, waiting while that is full.
    /// Inputs are decided in the order in which this returns.
    pub async fn enqueue<I: TypedInput>(&self, bytes: usize, input: I) -> PendingReply<I::Output> {
        let slots = (1 + bytes / SLOT_BYTES).min(INBOX_SLOTS) as u32;
        let permit =
            self.slots.clone().acquire_many_owned(slots).await.expect("it is never closed");
        let (envelope, output) = Envelope::new(input);
        // If the writer has ended, the reply is dropped, and the caller sees an unknown outcome.
        let _ = self.inbox.send(Message::Request(envelope, permit));
        PendingReply { output, unwrap: I::output, status: self.status.clone() }
    }

    /// Enqueues a client's input, and returns its output once that is on disk.
    pub async fn execute<I: TypedInput>(&self, input: I) -> Result<I::Output, Refusal> {
        self.enqueue(0, input).await.wait().await
    }

    /// Returns once every input that was in the inbox is on disk, and so visible to reads.
    pub async fn barrier(&self) -> Result<(), Refusal> {
        self.execute(Barrier).await
    }

    /// Tells the core of something that has happened, and waits until that is on disk, however
    /// long the disk fails.
    pub async fn record(&self, input: impl TypedInput<Output = ()>) {
        // A report is dropped only if the core is reloaded, and then the core no longer expects it.
        self.try_record(input).await;
    }

    /// Like [`Engine::record`]. Returns none if the core was reloaded or stopped first.
    pub async fn try_record<I: TypedInput>(&self, input: I) -> Option<I::Output> {
        let (envelope, committed) = Envelope::new(input);
        let _ = self.inbox.send(Message::Report(envelope));
        committed.await.ok().map(I::output)
    }

    /// Watches the latest sequence that is on disk.
    pub fn committed(&self) -> watch::Receiver<u64> {
        self.status.commits.watch()
    }

    /// Whether `thread` is known to have no event after `sequence`, up to the latest commit seen.
    pub fn is_quiet_after(&self, thread: ThreadNo, sequence: u64) -> bool {
        self.status.commits.is_quiet_after(thread, sequence)
    }

    /// The use of the slots for active runs, as of the latest commit.
    pub fn run_slots(&self) -> Arc<Slots> {
        rouse_os::lock(&self.status.slots).clone()
    }

    /// Why commits fail, while they do.
    pub fn store_error(&self) -> Option<String> {
        self.status.store_error()
    }

    /// Once this flag is set, nothing more is decided. A signal handler sets it, so that agents
    /// that die of the same signal are not recorded as having crashed.
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.status.stopping.clone()
    }

    /// Makes [`Writer::run`] return.
    pub fn stop(&self) {
        self.status.stopping.store(true, Ordering::SeqCst);
        let _ = self.inbox.send(Message::Stop);
    }
}

/// The reply to an input that is in the inbox.
pub struct PendingReply<T> {
    output: oneshot::Receiver<Output>,
    unwrap: fn(Output) -> T,
    status: Arc<Status>,
}

impl<T> PendingReply<T> {
    /// Waits for the commit. The only error is `outcome_unknown`.
    pub async fn wait(self) -> Result<T, Refusal> {
        self.output.await.map(self.unwrap).map_err(|_| {
            let cause = self.status.store_error();
            let cause = cause.as_deref().unwrap_or("the daemon was interrupted before it replied");
            let message = format!("The command may or may not have been saved: {cause}.");
            Refusal::new(RefusalCode::OutcomeUnknown, message)
                .hint("make sure that the disk has room, and repeat the command under its id")
        })
    }
}
