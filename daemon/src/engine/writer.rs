//! The writer's thread: takes whatever is in the inbox, decides each, and commits once.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::sync::mpsc::RecvTimeoutError;
use std::time::{Duration, Instant};

use rouse_core::effect::Effect;
use rouse_core::policy::Policies;
use rouse_core::rows::Changes;
use rouse_core::{Batch, Core, CoreConfig, World};
use rouse_protocol::Timestamp;

use super::{Inbox, Job, Letter, Reply};
use rouse_store::Store;

/// A commit takes no further jobs once it has this many, or this much to write.
const BATCH_JOBS: usize = 512;
const BATCH_BYTES: usize = 4 << 20;

/// Timers go by the wall clock, but a wait does not count the time that a laptop sleeps.
const LONGEST_WAIT: Duration = Duration::from_secs(30);
/// Between tries on a failing disk, unless a command comes first.
const RETRY: Duration = Duration::from_secs(1);

/// What the writer needs of the rest of the daemon.
pub trait Runtime: Send + 'static {
    fn rules(&self) -> CoreConfig;
    fn policies(&self) -> impl Policies;
    /// Must not block.
    fn perform(&self, effect: Effect);
    /// The core is about to start afresh, as after a restart, so every agent must end.
    fn reset(&self);
}

pub struct Writer<S> {
    inbox: Inbox,
    store: Arc<Store>,
    runtime: S,
    core: Core,
    /// Taken from the inbox, and not yet decided.
    backlog: VecDeque<Letter>,
}

struct Decided {
    changes: Changes,
    effects: Vec<Effect>,
    replies: Vec<Reply>,
    /// For facts, whose senders wait however long it takes.
    receipts: Vec<Reply>,
}

impl<S: Runtime> Writer<S> {
    /// Reads the open work.
    pub fn new(inbox: Inbox, store: Arc<Store>, runtime: S) -> anyhow::Result<Self> {
        let core = load(&store, &runtime)?;
        inbox.shared.committed.send_replace(core.sequence());
        Ok(Self { inbox, store, runtime, core, backlog: VecDeque::from([recovery()]) })
    }

    /// Until the engine is stopped.
    pub fn run(mut self) {
        while self.await_work() {
            match self.decide() {
                Ok(decided) => self.commit(decided),
                Err(cause) => self.start_afresh(&cause),
            }
        }
    }

    fn is_stopping(&self) -> bool {
        self.inbox.shared.stopping.load(Ordering::SeqCst)
    }

    fn await_work(&mut self) -> bool {
        if self.backlog.is_empty() && !self.is_stopping() {
            let until_timer =
                |at: u64| Duration::from_millis(at.saturating_sub(Timestamp::now().0));
            let letter = match self.core.next_timer().map(until_timer) {
                Some(wait) => self.inbox.letters.recv_timeout(wait.min(LONGEST_WAIT)),
                None => self.inbox.letters.recv().map_err(RecvTimeoutError::from),
            };
            match letter {
                Ok(letter) => self.backlog.push_back(letter),
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return false,
            }
        }
        !self.is_stopping()
    }

    /// On an error, the core in memory can no longer be trusted.
    fn decide(&mut self) -> anyhow::Result<Decided> {
        let snapshot = self.store.snapshot()?;
        let policies = self.runtime.policies();
        let (mut batch, mut replies, mut receipts) = (Batch::default(), Vec::new(), Vec::new());
        snapshot.checked(|rows| {
            let world = World { rows, policies: &policies, now: Timestamp::now().0 };
            if self.core.next_timer().is_some_and(|at| at <= world.now) {
                self.core.step(world, &mut batch, |step| step.tick());
            }
            while replies.len() + receipts.len() < BATCH_JOBS && batch.bytes() < BATCH_BYTES {
                let letter =
                    self.backlog.pop_front().or_else(|| self.inbox.letters.try_recv().ok());
                let (job, answers) = match letter {
                    Some(Letter::Command(job, _permit)) => (job, &mut replies),
                    Some(Letter::Fact(job)) => (job, &mut receipts),
                    Some(Letter::Nudge) | None => break,
                };
                answers.push(self.core.step(world, &mut batch, job));
            }
        })?;
        let (changes, effects) = batch.finish();
        Ok(Decided { changes, effects, replies, receipts })
    }

    /// A failed commit is tried until it works. Writing the same rows twice does no harm, and the
    /// core and the agents can then go on as if nothing had happened.
    fn commit(&mut self, Decided { changes, effects, mut replies, receipts }: Decided) {
        while !changes.is_empty()
            && let Err(cause) = self.store.commit(&changes)
        {
            self.set_trouble(Some(format!("the disk failed a commit ({cause:#})")));
            self.store.reopen();
            if !self.pause(std::mem::take(&mut replies)) {
                return;
            }
        }
        self.set_trouble(None);
        let sequence = self.core.sequence();
        self.inbox
            .shared
            .committed
            .send_if_modified(|s| std::mem::replace(s, sequence) != sequence);
        effects.into_iter().for_each(|effect| self.runtime.perform(effect));
        replies.into_iter().chain(receipts).for_each(|reply| reply());
    }

    /// A read failed, or the core has a bug. All that was not committed is dropped.
    fn start_afresh(&mut self, cause: &anyhow::Error) {
        self.runtime.reset();
        let mut cause = format!("{cause:#}");
        loop {
            self.set_trouble(Some(format!("the store could not be read ({cause})")));
            if !self.pause(Vec::new()) {
                return;
            }
            self.store.reopen();
            match load(&self.store, &self.runtime) {
                Ok(core) => break self.core = core,
                Err(again) => cause = format!("{again:#}"),
            }
        }
        self.backlog.push_front(recovery());
    }

    /// Refuses the commands that were in a failed try or have waited it out, and waits until the
    /// next is due: for a while, or until a new command comes. Returns whether to go on.
    fn pause(&mut self, failed: Vec<Reply>) -> bool {
        self.backlog.extend(self.inbox.letters.try_iter());
        // Only now, so that one which is repeated at once gets a try of its own.
        drop(failed);
        self.backlog.retain(|letter| matches!(letter, Letter::Fact(_)));
        let due = Instant::now() + RETRY;
        while !self.is_stopping()
            && let Ok(letter) = self.inbox.letters.recv_timeout(due - Instant::now())
        {
            self.backlog.push_back(letter);
            if matches!(self.backlog.back(), Some(Letter::Command(..))) {
                break;
            }
        }
        !self.is_stopping()
    }

    fn set_trouble(&self, trouble: Option<String>) {
        let mut known = rouse_os::lock(&self.inbox.shared.trouble);
        match (&*known, &trouble) {
            (None, Some(trouble)) => tracing::error!("{trouble}; trying again"),
            (Some(_), None) => tracing::info!("the store works again"),
            _ => {}
        }
        *known = trouble;
    }
}

fn load(store: &Store, runtime: &impl Runtime) -> anyhow::Result<Core> {
    store.snapshot()?.checked(|rows| Core::load(rows, runtime.rules()))
}

fn recovery() -> Letter {
    let job: Job = Box::new(|step| {
        step.recover();
        Box::new(|| ())
    });
    Letter::Fact(job)
}
