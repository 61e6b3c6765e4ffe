//! The writer's thread: takes whatever is in the inbox, decides each input, and commits once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use rouse_core::effect::Effect;
use rouse_core::input::{ClockSetBack, Input, Output, Recover, Tick};
use rouse_core::policy::Policies;
use rouse_core::rows::Changes;
use rouse_core::{Batch, Core, CoreConfig, Env, ThreadNo};
use rouse_store::Store;
use tokio::sync::oneshot;

use super::clock::Clock;
use super::inbox::{Envelope, Inbox, Message};
use super::trace;

/// A commit takes no further inputs once it has this many, or this much to write.
const BATCH_INPUTS: usize = 512;
const BATCH_BYTES: usize = 4 << 20;

/// Timers follow the wall clock, but a wait does not count the time that a laptop sleeps. So the
/// writer checks the clock at least this often.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// The pause between tries on a failing disk, unless a request comes first.
const RETRY: Duration = Duration::from_secs(1);

/// What the writer needs of the rest of the daemon.
pub trait Runtime: Send + 'static {
    fn config(&self) -> CoreConfig;
    fn policies(&self) -> impl Policies;
    /// Starts an effect. This runs on the writer's thread, so it must not block.
    fn perform(&self, effect: Effect);
    /// The core is about to be reloaded, as after a restart, so every agent must end.
    fn reset(&self);
}

/// Owns the core, and is the only one to commit to the store.
pub struct Writer<R> {
    inbox: Inbox,
    store: Arc<Store>,
    runtime: R,
    core: Core,
    clock: Clock,
    /// Messages that are taken from the inbox, and not yet decided.
    backlog: VecDeque<Message>,
}

/// An output, and the channel that gets it once it is on disk.
type Reply = (oneshot::Sender<Output>, Output);

/// A batch that is ready to be committed.
struct Decided {
    changes: Changes,
    /// The threads that it has events of.
    threads: Vec<ThreadNo>,
    effects: Vec<Effect>,
    /// The replies to requests. They are dropped if the first try at the commit fails.
    replies: Vec<Reply>,
    /// The replies to reports, whose senders wait however long the commit takes.
    acks: Vec<Reply>,
}

impl<R: Runtime> Writer<R> {
    /// Loads the open work from the store.
    pub fn new(inbox: Inbox, store: Arc<Store>, runtime: R) -> anyhow::Result<Self> {
        let core = load(&store, &runtime)?;
        inbox.status.commits.loaded(core.sequence());
        Ok(Self {
            inbox,
            store,
            runtime,
            core,
            clock: Clock::default(),
            backlog: VecDeque::from([recovery()]),
        })
    }

    /// Runs until the engine is stopped.
    pub fn run(mut self) {
        while self.await_work() {
            match self.decide() {
                Ok(decided) => self.commit(decided),
                Err(cause) => self.reload(&cause),
            }
        }
    }

    fn is_stopping(&self) -> bool {
        self.inbox.status.stopping.load(Ordering::SeqCst)
    }

    /// Waits for a message or a timer. Returns whether to go on.
    fn await_work(&mut self) -> bool {
        if self.backlog.is_empty() && !self.is_stopping() {
            let until_timer =
                |at: u64| Duration::from_millis(at.saturating_sub(self.clock.latest()));
            let message = match self.core.next_timer().map(until_timer) {
                Some(wait) => self.inbox.messages.recv_timeout(wait.min(LONGEST_WAIT)),
                None => self.inbox.messages.recv().map_err(RecvTimeoutError::from),
            };
            match message {
                Ok(message) => self.backlog.push_back(message),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return false,
            }
        }
        !self.is_stopping()
    }

    /// Decides a batch. After an error, the core in memory can no longer be trusted.
    fn decide(&mut self) -> anyhow::Result<Decided> {
        let snapshot = self.store.snapshot()?;
        let policies = self.runtime.policies();
        let (mut batch, mut replies, mut acks) = (Batch::default(), Vec::new(), Vec::new());
        snapshot.checked(|rows| {
            let (now, set_back) = self.clock.read();
            let env = Env { rows, policies: &policies, now };
            if let Some(by_ms) = set_back {
                tracing::info!("the clock was set back by {by_ms} ms");
                apply(&mut self.core, env, &mut batch, ClockSetBack { by_ms }.into());
            }
            if self.core.next_timer().is_some_and(|at| at <= env.now) {
                apply(&mut self.core, env, &mut batch, Tick.into());
            }
            while replies.len() + acks.len() < BATCH_INPUTS && batch.bytes() < BATCH_BYTES {
                let message =
                    self.backlog.pop_front().or_else(|| self.inbox.messages.try_recv().ok());
                let (Envelope { input, reply }, list) = match message {
                    Some(Message::Request(envelope, _permit)) => (envelope, &mut replies),
                    Some(Message::Report(envelope)) => (envelope, &mut acks),
                    Some(Message::Stop) | None => break,
                };
                list.push((reply, apply(&mut self.core, env, &mut batch, input)));
            }
        })?;
        let threads = batch.threads().to_vec();
        let (changes, effects) = batch.finish();
        Ok(Decided { changes, threads, effects, replies, acks })
    }

    /// A failed commit is tried until it works. Writing the same rows twice does no harm, and the
    /// core and the agents can then go on as if nothing had happened.
    fn commit(&mut self, Decided { changes, threads, effects, mut replies, acks }: Decided) {
        let began = Instant::now();
        while !changes.is_empty()
            && let Err(cause) = self.store.commit(&changes)
        {
            self.set_store_error(Some(format!("the disk failed a commit ({cause:#})")));
            self.store.reopen();
            if !self.pause(std::mem::take(&mut replies)) {
                return;
            }
        }
        self.set_store_error(None);
        *rouse_os::lock(&self.inbox.status.slots) = self.core.slots();
        let sequence = self.core.sequence();
        self.inbox.status.commits.committed(sequence, &threads);
        tracing::debug!(
            sequence,
            inputs = replies.len() + acks.len(),
            rows = changes.len(),
            effects = effects.len(),
            elapsed = ?began.elapsed(),
            "committed"
        );
        effects.into_iter().for_each(|effect| self.runtime.perform(effect));
        replies.into_iter().chain(acks).for_each(|(reply, output)| drop(reply.send(output)));
    }

    /// Reloads the core after a failed read or a panic. All that was not committed is dropped.
    fn reload(&mut self, cause: &anyhow::Error) {
        self.runtime.reset();
        let mut cause = format!("{cause:#}");
        loop {
            self.set_store_error(Some(format!("the store could not be read ({cause})")));
            if !self.pause(Vec::new()) {
                return;
            }
            self.store.reopen();
            match load(&self.store, &self.runtime) {
                Ok(core) => break self.core = core,
                Err(again) => cause = format!("{again:#}"),
            }
        }
        // Recovery must come first, and checks the clock itself.
        self.clock = Clock::default();
        self.backlog.push_front(recovery());
    }

    /// Refuses the requests that were in a failed try or arrived during it. Then waits for
    /// [`RETRY`], or until a new request comes. Returns whether to go on.
    fn pause(&mut self, failed: Vec<Reply>) -> bool {
        self.backlog.extend(self.inbox.messages.try_iter());
        // These are refused after the inbox is drained, so that an immediate repeat gets a new try.
        drop(failed);
        self.backlog.retain(|message| matches!(message, Message::Report(_)));
        let due = Instant::now() + RETRY;
        while !self.is_stopping()
            && let Ok(message) = self.inbox.messages.recv_timeout(due - Instant::now())
        {
            self.backlog.push_back(message);
            if matches!(self.backlog.back(), Some(Message::Request(..))) {
                break;
            }
        }
        !self.is_stopping()
    }

    fn set_store_error(&self, error: Option<String>) {
        let mut known = rouse_os::lock(&self.inbox.status.store_error);
        match (&*known, &error) {
            (None, Some(error)) => tracing::error!("{error}; trying again"),
            (Some(_), None) => tracing::info!("the store works again"),
            _ => {}
        }
        *known = error;
    }
}

fn load(store: &Store, runtime: &impl Runtime) -> anyhow::Result<Core> {
    Ok(store.snapshot()?.checked(|rows| Core::load(rows, runtime.config()))?)
}

fn recovery() -> Message {
    Message::Report(Envelope::new(Recover).0)
}

fn apply(core: &mut Core, env: Env, batch: &mut Batch, input: Input) -> Output {
    let _span = trace::span(&input).entered();
    let output = core.apply(env, batch, input);
    trace::decided(&output, core.sequence());
    output
}
