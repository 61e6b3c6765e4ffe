//! A connection to the daemon that survives the daemon's restarts.

use std::collections::HashSet;
use std::os::fd::{AsFd, BorrowedFd};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rouse_api::method::{
    DispatchCommand, GetThreadProjection, Jobs, ListJobs, ListThreads, Method, Projection,
    ResolveThread, Threads,
};
use rouse_api::{Accepted, Command, Event, RefusalCode, Thread, Variables};
use rouse_os::env::StartedBy;
use rouse_os::home::Home;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::channel::{Channel, DaemonInfo};
use crate::error::{Error, Result, check_deadline};
use crate::launch;

/// The most times that one request is sent.
const MAX_ATTEMPTS: u32 = 4;
/// How long someone else has to restart the daemon, before this client starts it.
const RESTART_GRACE: Duration = Duration::from_secs(5);
/// How long a follower waits for a daemon that was stopped on purpose.
const STOP_GRACE: Duration = Duration::from_secs(60);
const THREADS_PER_PAGE: u32 = 1_000;
const RUNS_PER_PAGE: u32 = 100;
/// How much of a queue's text is read whole, unless all of it is asked for.
const QUEUED_BYTES: u32 = 4 << 20;

#[derive(Debug)]
pub struct Connection {
    home: Home,
    channel: Channel,
    /// Is given each warning about an accepted command.
    pub on_warning: fn(&str),
}

impl Connection {
    /// Connects, and starts the daemon if it isn't running.
    pub fn open(home: &Home) -> Result<Self> {
        Self::start(home, StartedBy::Demand)
    }

    /// Like [`Connection::open`], and tells a daemon that it starts why it was started.
    pub fn start(home: &Home, started_by: StartedBy) -> Result<Self> {
        Ok(Self::new(home, launch::connect_or_start(home, started_by, None)?))
    }

    fn new(home: &Home, channel: Channel) -> Self {
        Self { home: home.clone(), channel, on_warning: |_| {} }
    }

    /// Connects if the daemon is running. See [`Connection::set_deadline`] for `deadline`.
    pub fn attach(home: &Home, deadline: Option<Instant>) -> Result<Option<Self>> {
        Ok(Channel::connect(home, deadline)?.map(|channel| Self::new(home, channel)))
    }

    /// The daemon that is connected now.
    pub fn daemon(&self) -> &DaemonInfo {
        &self.channel.daemon
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.channel.deadline
    }

    /// Makes every wait fail with [`Error::DeadlineExceeded`] at `deadline`.
    pub fn set_deadline(&mut self, deadline: Option<Instant>) {
        self.channel.deadline = deadline;
    }

    /// Calls an idempotent method, and repeats the call if the connection is lost.
    pub fn call<M: Method>(&mut self, params: &M) -> Result<M::Result> {
        for _ in 1..MAX_ATTEMPTS {
            match self.call_once(params) {
                Err(Error::Disconnected { .. }) => self.reconnect(Duration::ZERO)?,
                result => return result,
            }
        }
        self.call_once(params)
    }

    /// Calls a method without retrying, so it never reconnects or starts a daemon.
    pub fn call_once<M: Method>(&mut self, params: &M) -> Result<M::Result> {
        self.call_by_name(M::NAME, params)
    }

    /// Like [`Connection::call_once`], with params and a result of the caller's own types.
    pub fn call_by_name<R: DeserializeOwned>(
        &mut self,
        method: &str,
        params: &impl Serialize,
    ) -> Result<R> {
        self.channel.call(method, params)
    }

    /// Applies a command exactly once.
    pub fn command(&mut self, command: Command) -> Result<Accepted> {
        let accepted = dispatch(new_command_id(), command, |request| self.call(request))?;
        Ok(self.warn_of(accepted))
    }

    /// Like [`Connection::command`], and gives what the command makes this process's environment.
    pub fn command_as_caller(&mut self, command: Command) -> Result<Accepted> {
        self.command_with_id(new_command_id(), command)
    }

    /// This process's environment, if the daemon takes one.
    pub fn caller_env(&self) -> Option<Variables> {
        self.daemon().takes_env.then(Variables::current)
    }

    /// Like [`Connection::command_as_caller`], unless a command was applied under this id before.
    pub fn command_with_id(&mut self, command_id: String, command: Command) -> Result<Accepted> {
        let request = DispatchCommand { command_id, env: self.caller_env(), command };
        let accepted = repeat_while_unknown(|| self.call(&request))?;
        Ok(self.warn_of(accepted))
    }

    fn warn_of(&self, accepted: Accepted) -> Accepted {
        accepted.warnings.iter().for_each(|warning| (self.on_warning)(warning));
        accepted
    }

    /// Finds a thread by its id, its name, or a prefix of either.
    pub fn thread(&mut self, reference: &str) -> Result<Thread> {
        self.call(&ResolveThread { reference: reference.into() })
    }

    /// Reads every page of a listing. The result's `sequence` is the first page's.
    pub fn threads(&mut self, filter: ListThreads) -> Result<Threads> {
        all_pages(filter, |page| self.call(page))
    }

    /// Like [`Connection::threads`], without retrying.
    pub fn threads_once(&mut self, filter: ListThreads) -> Result<Threads> {
        all_pages(filter, |page| self.call_once(page))
    }

    /// Reads every page of a listing of jobs.
    pub fn jobs(&mut self, filter: ListJobs) -> Result<Jobs> {
        all_jobs(filter, |page| self.call(page))
    }

    /// Like [`Connection::jobs`], without retrying.
    pub fn jobs_once(&mut self, filter: ListJobs) -> Result<Jobs> {
        all_jobs(filter, |page| self.call_once(page))
    }

    /// Reads a thread's unfinished runs and its latest `finished` ones, in one call. The messages of
    /// a very large queue are cut.
    pub fn projection(&mut self, thread: &Thread, finished: u32) -> Result<Projection> {
        let query = self.projection_query(&thread.id, finished);
        self.call(&query)
    }

    /// The params with which [`Connection::projection`] asks.
    pub fn projection_query(&self, thread_id: &str, finished: u32) -> GetThreadProjection {
        let max_queued_bytes = self.daemon().cuts_queues.then_some(QUEUED_BYTES);
        let (thread_id, limit) = (thread_id.into(), Some(finished));
        GetThreadProjection { thread_id, limit, cursor: None, max_queued_bytes }
    }

    /// Like [`Connection::projection`], with every message whole.
    pub fn whole_projection(&mut self, thread: &Thread, finished: u32) -> Result<Projection> {
        let query = self.projection_query(&thread.id, finished);
        self.call(&GetThreadProjection { max_queued_bytes: None, ..query })
    }

    /// Like [`Connection::projection`], over as many pages as it takes.
    pub fn history(&mut self, thread: &Thread, finished: u32) -> Result<Projection> {
        let latest = self.projection(thread, finished.min(RUNS_PER_PAGE))?;
        self.with_older_pages(latest, finished)
    }

    /// Like [`Connection::history`], with every message whole.
    pub fn whole_history(&mut self, thread: &Thread, finished: u32) -> Result<Projection> {
        let latest = self.whole_projection(thread, finished.min(RUNS_PER_PAGE))?;
        self.with_older_pages(latest, finished)
    }

    fn with_older_pages(&mut self, mut all: Projection, finished: u32) -> Result<Projection> {
        let (mut pages, mut left) = (Vec::new(), finished.saturating_sub(RUNS_PER_PAGE));
        while let Some(cursor) = all.next_cursor.take_if(|_| left > 0) {
            let query = self.projection_query(&all.thread.id, left.min(RUNS_PER_PAGE));
            let mut page = self.call(&GetThreadProjection { cursor: Some(cursor), ..query })?;
            left = left.saturating_sub(RUNS_PER_PAGE);
            all.next_cursor = page.next_cursor.take();
            pages.push(page);
        }
        // An older page may repeat what was unfinished when the first was read.
        macro_rules! prepend {
            ($($records:ident),*) => {$({
                let known: HashSet<_> = all.$records.iter().map(|it| it.id.clone()).collect();
                let older = pages.iter_mut().rev().flat_map(|page| page.$records.drain(..));
                all.$records.splice(0..0, older.filter(|it| !known.contains(&it.id)));
            })*};
        }
        prepend!(runs, attempts, nodes, messages, tasks, runtime_requests);
        Ok(all)
    }

    /// Waits for an event. After [`Error::Disconnected`], call [`Connection::await_restart`] and
    /// subscribe again.
    pub fn next_event(&mut self) -> Result<Event> {
        self.channel.next_event()
    }

    /// Whether an event is buffered already. If not, poll the connection to wait for one.
    pub fn has_event(&self) -> bool {
        self.channel.has_event()
    }

    /// Waits for the daemon to come back, and starts it only if it crashed. A daemon that removed
    /// its socket was stopped on purpose.
    pub fn await_restart(&mut self) -> Result<()> {
        self.reconnect(STOP_GRACE)
    }

    fn reconnect(&mut self, stop_grace: Duration) -> Result<()> {
        let (lost_at, deadline) = (Instant::now(), self.deadline());
        self.channel = loop {
            if let Some(channel) = Channel::connect(&self.home, deadline)? {
                break channel;
            }
            let may_start = stop_grace.is_zero() || self.home.socket().exists();
            if may_start && lost_at.elapsed() > RESTART_GRACE {
                break launch::connect_or_start(&self.home, StartedBy::Demand, deadline)?;
            }
            if !may_start && lost_at.elapsed() > stop_grace {
                return Err(Error::Stopped);
            }
            check_deadline(deadline)?;
            sleep(Duration::from_millis(50));
        };
        Ok(())
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.channel.as_fd()
    }
}

/// The filter that lists a thread and its descendants.
pub fn tree_of(thread: &Thread) -> ListThreads {
    let include_archived = Some(thread.archived_at.is_some());
    ListThreads { tree_of: Some(thread.id.clone()), include_archived, ..Default::default() }
}

pub(crate) fn new_command_id() -> String {
    format!("cli-{:032x}", u128::from_le_bytes(rouse_os::random()))
}

/// Sends a command through `call`, and repeats it under the same id while its outcome is unknown.
pub(crate) fn dispatch(
    command_id: String,
    command: Command,
    mut call: impl FnMut(&DispatchCommand) -> Result<Accepted>,
) -> Result<Accepted> {
    let request = DispatchCommand { command_id, env: None, command };
    repeat_while_unknown(|| call(&request))
}

fn repeat_while_unknown(mut call: impl FnMut() -> Result<Accepted>) -> Result<Accepted> {
    for attempt in 1..MAX_ATTEMPTS {
        match call() {
            Err(error) if error.is_refusal(RefusalCode::OutcomeUnknown) => {
                sleep(Duration::from_millis(250) * attempt);
            }
            result => return result,
        }
    }
    call()
}

pub(crate) fn all_pages(
    filter: ListThreads,
    mut call: impl FnMut(&ListThreads) -> Result<Threads>,
) -> Result<Threads> {
    let mut filter = ListThreads { limit: Some(THREADS_PER_PAGE), ..filter };
    let mut all = call(&filter)?;
    while let Some(cursor) = all.next_cursor.take() {
        filter.cursor = Some(cursor);
        let page = call(&filter)?;
        all.threads.extend(page.threads);
        all.next_cursor = page.next_cursor;
    }
    Ok(all)
}

pub(crate) fn all_jobs(
    mut filter: ListJobs,
    mut call: impl FnMut(&ListJobs) -> Result<Jobs>,
) -> Result<Jobs> {
    let mut all = call(&filter)?;
    while let Some(cursor) = all.next_cursor.take() {
        filter.cursor = Some(cursor);
        let page = call(&filter)?;
        all.jobs.extend(page.jobs);
        all.next_cursor = page.next_cursor;
    }
    Ok(all)
}
