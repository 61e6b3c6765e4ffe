//! The one way to change anything: a job goes into the inbox, the writer has the core decide it and
//! commits, and only then come the effects and the reply.

mod writer;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, mpsc};

use rouse_core::Step;
use rouse_protocol::{Refusal, RefusalCode};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot, watch};

pub use self::writer::{Runtime, Writer};

/// The inbox holds this many jobs from clients. A large one counts once for each [`JOB_BYTES`].
const INBOX: usize = 4096;
const JOB_BYTES: usize = 16 << 10;

type Job = Box<dyn FnOnce(&mut Step) -> Reply + Send>;
/// Called once its job's step is on disk. If it is dropped instead, the outcome is unknown.
type Reply = Box<dyn FnOnce() + Send>;

enum Letter {
    /// Refused while the disk fails, since its sender can repeat it.
    Command(Job, OwnedSemaphorePermit),
    /// Kept while the disk fails. A task has at most one under way, which bounds them.
    Fact(Job),
    /// Wakes the writer, to see that it should stop.
    Nudge,
}

pub struct Engine {
    inbox: mpsc::Sender<Letter>,
    room: Arc<Semaphore>,
    shared: Arc<Shared>,
}

struct Shared {
    /// The latest sequence that is on disk.
    committed: watch::Sender<u64>,
    trouble: Mutex<Option<String>>,
    stopping: Arc<AtomicBool>,
}

/// The answer to a job that has its place in the inbox.
pub struct Answer<T> {
    reply: oneshot::Receiver<T>,
    shared: Arc<Shared>,
}

/// The other end of an [`Engine`], to make its [`Writer`] from.
pub struct Inbox {
    letters: mpsc::Receiver<Letter>,
    shared: Arc<Shared>,
}

impl Engine {
    pub fn new() -> (Self, Inbox) {
        let (inbox, letters) = mpsc::channel();
        let shared = Arc::new(Shared {
            committed: watch::Sender::new(0),
            trouble: Mutex::default(),
            stopping: Arc::default(),
        });
        let room = Arc::new(Semaphore::new(INBOX));
        (Self { inbox, room, shared: shared.clone() }, Inbox { letters, shared })
    }

    /// Puts a client's job of about that many `bytes` in the inbox, once there is room. Jobs are
    /// decided in the order in which this returns.
    pub async fn submit<T: Send + 'static>(
        &self,
        bytes: usize,
        job: impl FnOnce(&mut Step) -> T + Send + 'static,
    ) -> Answer<T> {
        let weight = (1 + bytes / JOB_BYTES).min(INBOX) as u32;
        let permit =
            self.room.clone().acquire_many_owned(weight).await.expect("it is never closed");
        self.post(job, |job| Letter::Command(job, permit))
    }

    /// Decides a client's job, and waits until that is on disk.
    pub async fn decide<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Step) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        self.submit(0, job).await.get().await?
    }

    /// Tells the core of something that has happened, and waits until that is on disk.
    pub async fn tell(&self, job: impl FnOnce(&mut Step) + Send + 'static) {
        // It is dropped only if the core starts afresh, which then no longer expects it.
        let _ = self.post(job, Letter::Fact).get().await;
    }

    fn post<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Step) -> T + Send + 'static,
        letter: impl FnOnce(Job) -> Letter,
    ) -> Answer<T> {
        let (sender, reply) = oneshot::channel();
        let _ = self.inbox.send(letter(Box::new(|step| {
            let result = job(step);
            Box::new(|| drop(sender.send(result)))
        })));
        Answer { reply, shared: self.shared.clone() }
    }

    /// The latest sequence that is on disk.
    pub fn committed(&self) -> watch::Receiver<u64> {
        self.shared.committed.subscribe()
    }

    /// Why commits fail, while they do.
    pub fn trouble(&self) -> Option<String> {
        self.shared.trouble()
    }

    /// Once this is set nothing more is decided. A signal handler sets it, so that agents that
    /// die of the same signal are not recorded as having crashed.
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.shared.stopping.clone()
    }

    pub fn stop(&self) {
        self.shared.stopping.store(true, std::sync::atomic::Ordering::SeqCst);
        let _ = self.inbox.send(Letter::Nudge);
    }
}

impl Shared {
    fn trouble(&self) -> Option<String> {
        rouse_os::lock(&self.trouble).clone()
    }
}

impl<T> Answer<T> {
    pub async fn get(self) -> Result<T, Refusal> {
        self.reply.await.map_err(|_| {
            let cause = self.shared.trouble().unwrap_or_else(|| "it was cut short".into());
            let message = format!("The command may or may not have been saved: {cause}.");
            Refusal::new(RefusalCode::OutcomeUnknown, message)
                .hint("make sure that the disk has room, and repeat the command under its id")
        })
    }
}
