//! The ways in which talking to the daemon can fail.

use std::io;
use std::path::PathBuf;
use std::time::Instant;

use rouse_api::{Refusal, RefusalCode, RpcError};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The daemon understood the request and refused it.
    #[error(transparent)]
    Refused(Refusal),
    /// The daemon did not understand the request.
    #[error(transparent)]
    Rpc(RpcError),
    /// The daemon closed the connection. A command that was under way may have been applied.
    #[error("can't reach the daemon at {socket}: it went away: the connection was closed")]
    Disconnected { socket: PathBuf },
    #[error("can't reach the daemon at {socket}: no answer")]
    NoResponse { socket: PathBuf },
    #[error("can't reach the daemon at {socket}: {cause}")]
    Unreachable { socket: PathBuf, cause: io::Error },
    /// The likely cause is a daemon of another version.
    #[error("can't read the daemon's answer: {0}")]
    BadResponse(serde_json::Error),
    /// The caller's own deadline has passed.
    #[error("the timeout has passed")]
    DeadlineExceeded,
    #[error("the daemon was stopped and has not come back")]
    Stopped,
    /// The cause and the hint are the daemon's own, if it got far enough to give them.
    #[error("the daemon can't start: {cause}")]
    StartFailed { cause: String, hint: Option<String> },
    #[error("the daemon does not answer at {socket}")]
    StartTimedOut { socket: PathBuf },
    /// `pid` is `None` if the process that holds `lock` never answered.
    #[error("the daemon does not stop")]
    StopTimedOut { pid: Option<u32>, lock: PathBuf },
    /// A failure in this process, not in the connection.
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Error {
    /// Whether the daemon refused the request with `code`.
    pub fn is_refusal(&self, code: RefusalCode) -> bool {
        matches!(self, Self::Refused(refusal) if refusal.code == code)
    }
}

pub fn check_deadline(deadline: Option<Instant>) -> Result<()> {
    match deadline {
        Some(deadline) if Instant::now() >= deadline => Err(Error::DeadlineExceeded),
        _ => Ok(()),
    }
}
