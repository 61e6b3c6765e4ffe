//! Follows the daemon's events, each once and in order, across restarts.

use std::os::fd::BorrowedFd;
use std::time::Instant;

use rouse_api::method::{GetStatus, Jobs, ListJobs, ListThreads, Method, Subscribe, Threads};
use rouse_api::{Accepted, Command, Event, RefusalCode};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use crate::connection::{Connection, all_jobs, all_pages, dispatch, new_command_id};
use crate::error::{Error, Result, check_deadline};

/// The most times in a row that the daemon may disconnect before it answers a call.
const MAX_DISCONNECTS: u32 = 8;

/// What ended a wait in [`Follower::next`].
#[derive(Debug)]
pub enum Next {
    Event(Event),
    /// Events were pruned before they were read. Whatever was built from them is out of date.
    Pruned,
    /// The caller's file became readable, or the subscription was interrupted. The daemon's state
    /// may have changed.
    Woken,
}

#[derive(Debug)]
pub struct Follower {
    connection: Connection,
    thread_id: Option<String>,
    cursor: u64,
    /// False until the current socket has the subscription.
    subscribed: bool,
    awaits_restarts: bool,
}

impl Follower {
    /// Follows one thread or all, from the event after `cursor`.
    pub fn new(connection: Connection, thread_id: Option<String>, cursor: u64) -> Self {
        Self { connection, thread_id, cursor, subscribed: false, awaits_restarts: true }
    }

    /// Makes it fail with [`Error::Stopped`] as soon as the daemon goes, for a caller that can't wait.
    #[must_use]
    pub fn without_waiting(self) -> Self {
        Self { awaits_restarts: false, ..self }
    }

    /// The sequence of the last event that was returned or skipped.
    pub fn cursor(&self) -> u64 {
        self.cursor
    }

    /// Calls an idempotent method, and repeats the call after a restart.
    pub fn call<M: Method>(&mut self, params: &M) -> Result<M::Result> {
        self.retry(|this| this.connection.call_once(params))
    }

    /// Applies a command exactly once.
    pub fn command(&mut self, command: Command) -> Result<Accepted> {
        dispatch(new_command_id(), command, |request| self.call(request))
    }

    /// Reads every page of a listing.
    pub fn threads(&mut self, filter: ListThreads) -> Result<Threads> {
        all_pages(filter, |page| self.call(page))
    }

    /// Reads every page of a listing of jobs.
    pub fn jobs(&mut self, filter: ListJobs) -> Result<Jobs> {
        all_jobs(filter, |page| self.call(page))
    }

    /// Waits for an event, or until `wake` is readable.
    pub fn next(&mut self, wake: Option<BorrowedFd>) -> Result<Next> {
        if !self.subscribed {
            let before = self.cursor;
            self.retry(Self::subscribe)?;
            if self.cursor != before {
                return Ok(if self.cursor > before { Next::Pruned } else { Next::Woken });
            }
        }
        check_deadline(self.connection.deadline())?;
        if !self.connection.has_event() && !self.await_socket(wake)? {
            return Ok(Next::Woken);
        }
        match self.connection.next_event() {
            Ok(event) => {
                self.cursor = event.sequence;
                return Ok(Next::Event(event));
            }
            Err(Error::Disconnected { .. }) => self.await_restart()?,
            Err(error) if error.is_refusal(RefusalCode::CursorExpired) => self.subscribed = false,
            Err(error) => return Err(error),
        }
        Ok(Next::Woken)
    }

    /// Returns false if only `wake` became readable.
    fn await_socket(&self, wake: Option<BorrowedFd>) -> Result<bool> {
        let deadline = self.connection.deadline();
        let mut fds = vec![PollFd::new(&self.connection, PollFlags::IN)];
        fds.extend(wake.map(|wake| PollFd::from_borrowed_fd(wake, PollFlags::IN)));
        loop {
            let left = deadline.map(|at| at.saturating_duration_since(Instant::now()));
            match poll(&mut fds, left.and_then(|left| Timespec::try_from(left).ok()).as_ref()) {
                Ok(0) | Err(Errno::INTR) => check_deadline(deadline)?,
                Ok(_) => return Ok(!fds[0].revents().is_empty()),
                Err(error) => return Err(Error::Io(error.into())),
            }
        }
    }

    /// Moves the cursor forward past events that were pruned, and back to the end of a store that
    /// was restored from a backup.
    fn subscribe(&mut self) -> Result<()> {
        let latest = self.connection.call_once(&GetStatus {})?.sequence;
        self.cursor = self.cursor.min(latest);
        let mut subscribe_after = |cursor| {
            let thread_id = self.thread_id.clone();
            self.connection.call_once(&Subscribe { thread_id, after_sequence: Some(cursor) })
        };
        match subscribe_after(self.cursor) {
            Err(error) if error.is_refusal(RefusalCode::CursorExpired) => {
                subscribe_after(latest)?;
                self.cursor = latest;
            }
            result => drop(result?),
        }
        self.subscribed = true;
        Ok(())
    }

    fn retry<T>(&mut self, operation: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        for _ in 1..MAX_DISCONNECTS {
            match operation(self) {
                Err(Error::Disconnected { .. }) => self.await_restart()?,
                result => return result,
            }
        }
        operation(self)
    }

    fn await_restart(&mut self) -> Result<()> {
        self.subscribed = false;
        if self.awaits_restarts { self.connection.await_restart() } else { Err(Error::Stopped) }
    }
}
