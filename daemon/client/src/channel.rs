//! One socket to one daemon process. Every wait has a timeout, and nothing is retried.

use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use rouse_api::method::{GetStatus, Method};
use rouse_api::{Client, ClientError, Event};
use rouse_os::home::Home;
use rouse_os::socket;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, check_deadline};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// Long enough for a merge or a backup on a slow disk.
const RESPONSE_TIMEOUT: Duration = Duration::from_secs(600);
/// Lets a response that is on its way arrive, so that a timeout of 0 still makes one check.
const DEADLINE_SLACK: Duration = Duration::from_secs(1);

/// The part of `server.status` that can be read from every version.
#[derive(Debug, Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct DaemonInfo {
    pub version: String,
    pub pid: u32,
    /// The sequence of the latest event when the connection was made.
    pub sequence: u64,
    /// Whether it takes a caller's environment. A daemon of 0.1 refuses one.
    #[serde(default)]
    pub takes_env: bool,
    /// Whether it takes `maxQueuedBytes`.
    #[serde(default)]
    pub cuts_queues: bool,
    /// Why it refused the config file.
    pub config_error: Option<String>,
}

#[derive(Debug, thiserror::Error)]
#[error("the daemon is version {daemon}, and this command is {VERSION}")]
pub struct VersionMismatch {
    daemon: String,
}

impl DaemonInfo {
    pub fn version_mismatch(&self) -> Option<VersionMismatch> {
        (self.version != VERSION).then(|| VersionMismatch { daemon: self.version.clone() })
    }
}

#[derive(Debug)]
pub(crate) struct Channel {
    path: PathBuf,
    client: Client,
    socket: UnixStream,
    pub deadline: Option<Instant>,
    pub daemon: DaemonInfo,
}

impl Channel {
    /// Returns `None` if no daemon is listening.
    pub fn connect(home: &Home, deadline: Option<Instant>) -> Result<Option<Self>> {
        let handshake = || -> Result<Self, ClientError> {
            let socket = socket::connect(&home.socket())?;
            let mut client = Client::from(socket.try_clone()?);
            set_timeouts(&socket, deadline, Some(HANDSHAKE_TIMEOUT))?;
            let daemon = client.call_by_name(GetStatus::NAME, &GetStatus {})?;
            Ok(Self { path: home.socket(), client, socket, deadline, daemon })
        };
        match handshake().map_err(|error| classify(error, home.socket(), deadline)) {
            Err(Error::Disconnected { .. }) => Ok(None),
            result => result.map(Some),
        }
    }

    pub fn call<R: DeserializeOwned>(
        &mut self,
        method: &str,
        params: &impl Serialize,
    ) -> Result<R> {
        self.with_timeout(Some(RESPONSE_TIMEOUT), |client| client.call_by_name(method, params))
    }

    /// Like [`Channel::call`], for a method whose answer may take any time.
    pub fn call_and_wait<M: Method>(&mut self, params: &M) -> Result<M::Result> {
        self.with_timeout(None, |client| client.call_by_name(M::NAME, params))
    }

    pub fn next_event(&mut self) -> Result<Event> {
        self.with_timeout(None, Client::next_event)
    }

    pub fn has_event(&self) -> bool {
        self.client.has_event()
    }

    fn with_timeout<T>(
        &mut self,
        timeout: Option<Duration>,
        operation: impl FnOnce(&mut Client) -> Result<T, ClientError>,
    ) -> Result<T> {
        set_timeouts(&self.socket, self.deadline, timeout)
            .map_err(ClientError::Io)
            .and_then(|()| operation(&mut self.client))
            .map_err(|error| classify(error, self.path.clone(), self.deadline))
    }
}

impl AsFd for Channel {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}

fn set_timeouts(
    socket: &UnixStream,
    deadline: Option<Instant>,
    timeout: Option<Duration>,
) -> io::Result<()> {
    let left = deadline.map(|at| at.saturating_duration_since(Instant::now()) + DEADLINE_SLACK);
    let timeout = left.into_iter().chain(timeout).min();
    socket.set_read_timeout(timeout)?;
    socket.set_write_timeout(timeout)
}

fn classify(error: ClientError, socket: PathBuf, deadline: Option<Instant>) -> Error {
    use ErrorKind::{BrokenPipe, ConnectionRefused, ConnectionReset, NotFound, UnexpectedEof};
    match error {
        ClientError::Refused(refusal) => Error::Refused(refusal),
        ClientError::Rpc(error) => Error::Rpc(error),
        ClientError::Json(error) => Error::BadResponse(error),
        ClientError::Io(cause) => match cause.kind() {
            NotFound | ConnectionRefused | ConnectionReset | BrokenPipe | UnexpectedEof => {
                Error::Disconnected { socket }
            }
            ErrorKind::WouldBlock => {
                check_deadline(deadline).err().unwrap_or(Error::NoResponse { socket })
            }
            _ => Error::Unreachable { socket, cause },
        },
    }
}
