//! Follows the daemon's events, each once and in order, across restarts.

use std::os::fd::BorrowedFd;
use std::time::Instant;

use rouse_protocol::method::{GetStatus, Method, ServerStatus, Subscribe, Subscription};
use rouse_protocol::{Accepted, Command, Event, RefusalCode};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;

use super::connection::{Connection, Lost, check_deadline, fresh_command_id};
use super::exit::is_refusal;
use super::out;

/// How often in a row the daemon may drop us before it has answered anything.
const MAX_LOSSES: u32 = 8;

#[derive(Debug)]
pub struct Follower {
    connection: Connection,
    thread_id: Option<String>,
    /// The last event that was handed out.
    pub cursor: u64,
    /// Whether the present connection has our subscription.
    subscribed: bool,
}

impl Follower {
    /// Follows one thread or all, from the event after `cursor`.
    pub fn new(connection: Connection, thread_id: Option<String>, cursor: u64) -> Self {
        Self { connection, thread_id, cursor, subscribed: false }
    }

    /// Calls a method that is safe to repeat.
    pub fn call<M: Method>(&mut self, params: &M) -> anyhow::Result<M::Result> {
        self.persist(|this| this.connection.call_once(M::NAME, params))
    }

    pub fn command(&mut self, command: Command) -> anyhow::Result<Accepted> {
        super::connection::dispatch(fresh_command_id()?, command, |request| self.call(request))
    }

    /// Waits for an event. Returns `None` if `keys` can be read first, or after a gap in the events.
    pub fn next(&mut self, keys: Option<BorrowedFd>) -> anyhow::Result<Option<Event>> {
        if !self.subscribed {
            let before = self.cursor;
            self.persist(Self::subscribe)?;
            if self.cursor != before {
                return Ok(None);
            }
        }
        check_deadline(self.connection.deadline)?;
        if !self.connection.has_event() && !self.await_socket(keys)? {
            return Ok(None);
        }
        match self.connection.next_event() {
            Ok(event) => {
                self.cursor = event.sequence;
                return Ok(Some(event));
            }
            Err(error) if error.is::<Lost>() => self.ride_out()?,
            Err(error) if is_refusal(&error, RefusalCode::CursorExpired) => self.subscribed = false,
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    /// Returns false if it was `keys` that became ready.
    fn await_socket(&self, keys: Option<BorrowedFd>) -> anyhow::Result<bool> {
        let deadline = self.connection.deadline;
        let mut fds = vec![PollFd::new(&self.connection, PollFlags::IN)];
        fds.extend(keys.map(|keys| PollFd::from_borrowed_fd(keys, PollFlags::IN)));
        loop {
            let left = deadline.map(|at| at.saturating_duration_since(Instant::now()));
            match poll(&mut fds, left.and_then(|left| Timespec::try_from(left).ok()).as_ref()) {
                Ok(0) | Err(Errno::INTR) => check_deadline(deadline)?,
                Ok(_) => return Ok(!fds[0].revents().is_empty()),
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn subscribe(&mut self) -> anyhow::Result<()> {
        let now: ServerStatus = self.connection.call_once(GetStatus::NAME, &GetStatus {})?;
        // A store that was restored from a backup is behind us.
        self.cursor = self.cursor.min(now.sequence);
        let mut from = |cursor| {
            let params =
                Subscribe { thread_id: self.thread_id.clone(), after_sequence: Some(cursor) };
            self.connection.call_once::<Subscription>(Subscribe::NAME, &params)
        };
        match from(self.cursor) {
            Err(error) if is_refusal(&error, RefusalCode::CursorExpired) => {
                out::warn("some events were pruned before they could be shown");
                from(now.sequence)?;
                self.cursor = now.sequence;
            }
            answer => drop(answer?),
        }
        self.subscribed = true;
        Ok(())
    }

    fn persist<T>(&mut self, act: impl Fn(&mut Self) -> anyhow::Result<T>) -> anyhow::Result<T> {
        for _ in 1..MAX_LOSSES {
            match act(self) {
                Err(error) if error.is::<Lost>() => self.ride_out()?,
                answer => return answer,
            }
        }
        act(self)
    }

    fn ride_out(&mut self) -> anyhow::Result<()> {
        self.subscribed = false;
        self.connection.ride_out()
    }
}
