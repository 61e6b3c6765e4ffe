//! The command line's connection to the daemon, which outlives the daemon's restarts.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::bail;
use rouse_protocol::method::{
    DispatchCommand, GetStatus, GetThreadProjection, ListThreads, Method, Projection,
    ResolveThread, Threads,
};
use rouse_protocol::{Accepted, Client, ClientError, Command, Event, RefusalCode, Thread};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::exit::{Exit, Problem, is_refusal};
use super::{launch, out};
use rouse_os::home::Home;
use rouse_os::socket;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// How often one request is sent before we give up.
const TRIES: u32 = 4;
const GREETING_TIMEOUT: Duration = Duration::from_secs(30);
/// Long enough for a merge or a backup on a slow disk.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(600);
/// How long whoever restarts the daemon has to do so, before we do it ourselves.
const RESTART_GRACE: Duration = Duration::from_secs(5);
/// How long a follower waits for a daemon that was stopped on purpose.
const STOP_GRACE: Duration = Duration::from_secs(60);

/// The part of `server.status` that every version has.
#[derive(Debug, Clone, Deserialize)]
pub struct Identity {
    pub version: String,
    pub pid: u32,
    /// The latest event when we connected.
    pub sequence: u64,
}

impl Identity {
    /// What to tell the user, if the daemon is not of this program's version.
    pub fn mismatch(&self) -> Option<String> {
        (self.version != VERSION).then(|| {
            format!("the daemon is version {}, and this command is {VERSION}", self.version)
        })
    }
}

pub const RESTART_HINT: &str = "restart it with `rouse daemon restart`";

#[derive(Debug)]
pub struct Connection {
    home: Home,
    client: Client,
    socket: UnixStream,
    pub deadline: Option<Instant>,
    pub daemon: Identity,
}

impl Connection {
    /// Connects, and starts the daemon if it isn't running.
    pub fn open(home: &Home) -> anyhow::Result<Self> {
        Self::open_until(home, None)
    }

    /// As [`Connection::open`], but every wait fails with [`Exit::TimedOut`] at `deadline`.
    pub fn open_until(home: &Home, deadline: Option<Instant>) -> anyhow::Result<Self> {
        let connection = match Self::attach(home, deadline)? {
            Some(connection) => connection,
            None => launch::start(home, deadline)?,
        };
        if let Some(mismatch) = connection.daemon.mismatch() {
            out::warn(&format!("{mismatch}; {RESTART_HINT}"));
        }
        Ok(connection)
    }

    /// Connects if the daemon is running.
    pub fn attach(home: &Home, deadline: Option<Instant>) -> anyhow::Result<Option<Self>> {
        let greet = || -> Result<Self, ClientError> {
            let socket = socket::connect(&home.socket())?;
            let mut client = Client::from(socket.try_clone()?);
            limit(&socket, deadline, Some(GREETING_TIMEOUT))?;
            let daemon = client.call_by_name(GetStatus::NAME, &GetStatus {})?;
            Ok(Self { home: home.clone(), client, socket, deadline, daemon })
        };
        match greet() {
            Ok(connection) => Ok(Some(connection)),
            Err(ClientError::Io(error)) if is_gone(&error) => Ok(None),
            Err(error) => Err(explain(home, deadline, error)),
        }
    }

    /// Calls a method that is safe to repeat, and repeats it if the connection is lost.
    pub fn call<M: Method>(&mut self, params: &M) -> anyhow::Result<M::Result> {
        for _ in 1..TRIES {
            match self.call_once(M::NAME, params) {
                Err(error) if error.is::<Lost>() => self.reconnect(Duration::ZERO)?,
                answer => return answer,
            }
        }
        self.call_once(M::NAME, params)
    }

    /// Makes one call. If the connection is lost, the error is a [`Lost`].
    pub fn call_once<R: DeserializeOwned>(
        &mut self,
        method: &str,
        params: &impl Serialize,
    ) -> anyhow::Result<R> {
        self.bounded(Some(ANSWER_TIMEOUT), |client| client.call_by_name(method, params))
    }

    /// Applies a command exactly once.
    pub fn command(&mut self, command: Command) -> anyhow::Result<Accepted> {
        self.command_as(fresh_command_id()?, command)
    }

    /// Applies a command, unless it was applied under this id before.
    pub fn command_as(&mut self, command_id: String, command: Command) -> anyhow::Result<Accepted> {
        dispatch(command_id, command, |request| self.call(request))
    }

    /// The thread that a user means by an id, a name or a prefix.
    pub fn thread(&mut self, reference: &str) -> anyhow::Result<Thread> {
        self.call(&ResolveThread { reference: reference.into() })
    }

    /// Every page of a listing. Its `sequence` is that of the first.
    pub fn threads(&mut self, filter: ListThreads) -> anyhow::Result<Threads> {
        all_pages(filter, |page| self.call(page))
    }

    /// A thread's unfinished runs, and its latest `finished` ones.
    pub fn projection(&mut self, thread: &Thread, finished: u32) -> anyhow::Result<Projection> {
        let thread_id = thread.id.clone();
        self.call(&GetThreadProjection { thread_id, limit: Some(finished), cursor: None })
    }

    /// Waits for an event. After a [`Lost`], call [`Connection::ride_out`] and subscribe again.
    pub fn next_event(&mut self) -> anyhow::Result<Event> {
        self.bounded(None, Client::next_event)
    }

    /// Whether an event has been read already. If not, poll the connection to wait for one.
    pub fn has_event(&self) -> bool {
        self.client.has_event()
    }

    /// Waits for the daemon to come back. It is started again only if it crashed, since one that
    /// took its socket away was told to stop.
    pub fn ride_out(&mut self) -> anyhow::Result<()> {
        self.reconnect(STOP_GRACE)
    }

    fn reconnect(&mut self, stop_grace: Duration) -> anyhow::Result<()> {
        let lost_at = Instant::now();
        *self = loop {
            if let Some(connection) = Self::attach(&self.home, self.deadline)? {
                break connection;
            }
            let may_start = stop_grace.is_zero() || self.home.socket().exists();
            if may_start && lost_at.elapsed() > RESTART_GRACE {
                break launch::start(&self.home, self.deadline)?;
            }
            if !may_start && lost_at.elapsed() > stop_grace {
                bail!(
                    Exit::Unreachable
                        .because("the daemon was stopped and has not come back")
                        .hint("the work goes on after `rouse daemon start`")
                );
            }
            check_deadline(self.deadline)?;
            sleep(Duration::from_millis(50));
        };
        Ok(())
    }

    fn bounded<T>(
        &mut self,
        timeout: Option<Duration>,
        act: impl FnOnce(&mut Client) -> Result<T, ClientError>,
    ) -> anyhow::Result<T> {
        limit(&self.socket, self.deadline, timeout)
            .map_err(ClientError::Io)
            .and_then(|()| act(&mut self.client))
            .map_err(|error| explain(&self.home, self.deadline, error))
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

/// Marks the error of a connection that the daemon closed.
#[derive(Debug, thiserror::Error)]
#[error("the connection was closed")]
pub struct Lost;

pub fn fresh_command_id() -> anyhow::Result<String> {
    let mut random = [0; 16];
    getrandom::fill(&mut random)?;
    Ok(format!("cli-{:032x}", u128::from_le_bytes(random)))
}

/// Sends a command through `call`, and again under the same id while its outcome is unknown.
pub fn dispatch(
    command_id: String,
    command: Command,
    mut call: impl FnMut(&DispatchCommand) -> anyhow::Result<Accepted>,
) -> anyhow::Result<Accepted> {
    let request = DispatchCommand { command_id, command };
    for tried in 1..TRIES {
        match call(&request) {
            Err(error) if is_refusal(&error, RefusalCode::OutcomeUnknown) => {
                sleep(Duration::from_millis(250) * tried);
            }
            answer => return answer,
        }
    }
    call(&request)
}

/// The filter for a thread and its descendants.
pub fn tree_of(thread: &Thread) -> ListThreads {
    let include_archived = Some(thread.archived_at.is_some());
    ListThreads { tree_of: Some(thread.id.clone()), include_archived, ..Default::default() }
}

pub fn all_pages(
    filter: ListThreads,
    mut call: impl FnMut(&ListThreads) -> anyhow::Result<Threads>,
) -> anyhow::Result<Threads> {
    let mut filter = ListThreads { limit: Some(1_000), ..filter };
    let mut all = call(&filter)?;
    while let Some(cursor) = all.next_cursor.take() {
        filter.cursor = Some(cursor);
        let page = call(&filter)?;
        all.threads.extend(page.threads);
        all.next_cursor = page.next_cursor;
    }
    Ok(all)
}

pub fn check_deadline(deadline: Option<Instant>) -> Result<(), Problem> {
    match deadline {
        Some(deadline) if Instant::now() >= deadline => {
            Err(Exit::TimedOut.because("the timeout has passed"))
        }
        _ => Ok(()),
    }
}

fn limit(socket: &UnixStream, deadline: Option<Instant>, most: Option<Duration>) -> io::Result<()> {
    // The slack lets an answer that is on its way arrive, so that a timeout of 0 is one look.
    let left = deadline.map(|at| at.saturating_duration_since(Instant::now()));
    let timeout = left.map(|left| left + Duration::from_secs(1)).into_iter().chain(most).min();
    socket.set_read_timeout(timeout)?;
    socket.set_write_timeout(timeout)
}

fn is_gone(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound, UnexpectedEof};
    matches!(
        error.kind(),
        NotFound | ConnectionRefused | ConnectionReset | BrokenPipe | UnexpectedEof
    )
}

fn explain(home: &Home, deadline: Option<Instant>, error: ClientError) -> anyhow::Error {
    let unreachable = |cause: &dyn std::fmt::Display| {
        Exit::Unreachable
            .because(format!("can't reach the daemon at {}: {cause}", home.socket().display()))
            .hint("`rouse doctor` looks for the cause")
    };
    match error {
        ClientError::Refused(refusal) => refusal.into(),
        ClientError::Rpc(error) => error.into(),
        ClientError::Io(error) if is_gone(&error) => {
            anyhow::Error::new(Lost).context(unreachable(&"it went away"))
        }
        ClientError::Io(error) if error.kind() == ErrorKind::WouldBlock => {
            check_deadline(deadline).err().unwrap_or_else(|| unreachable(&"no answer")).into()
        }
        ClientError::Io(error) => unreachable(&error).into(),
        error @ ClientError::Json(_) => {
            Exit::Unreachable.because(error.to_string()).hint(RESTART_HINT).into()
        }
    }
}
