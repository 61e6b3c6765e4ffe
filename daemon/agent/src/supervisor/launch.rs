//! Starts and finds the supervisors of this machine, and removes the files of those that are gone.

use std::fs::{self, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use rouse_link::{Connection, Down, Up};
use rouse_os::home::{Home, private_dir};
use rouse_os::process::this_program;
use rouse_os::socket;

use super::SUBCOMMAND;
use crate::error::AgentError;
use crate::host::{Open, OpenError};

/// Longer than a supervisor takes to kill its agent.
const QUIT_TIMEOUT: Duration = Duration::from_secs(15);

/// Opens a stream to the supervisor `id` of `home`.
pub async fn open(home: &Home, id: &str, how: Open) -> Result<tokio::net::UnixStream, OpenError> {
    if id.is_empty() || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err(OpenError::Gone);
    }
    let stream = match socket::connect(&home.supervisor_socket(id)) {
        Err(_) if how == Open::Start => start(home, id),
        result => result,
    };
    let stream = stream.and_then(|stream| {
        stream.set_nonblocking(true)?;
        tokio::net::UnixStream::from_std(stream)
    });
    stream.map_err(|error| match how {
        Open::Start => OpenError::Failed(AgentError::SupervisorStart(error).into()),
        Open::Existing if is_gone(&error) => OpenError::Gone,
        Open::Existing => OpenError::Unreachable(error.to_string()),
    })
}

/// Ends a supervisor that its daemon has given up, and waits until its agent is gone.
pub async fn quit(home: &Home, id: &str) {
    if let Ok(stream) = open(home, id, Open::Existing).await {
        let finish = Connection::<Up>::new(Box::new(stream)).finish(&Down::Quit);
        let _ = tokio::time::timeout(QUIT_TIMEOUT, finish).await;
    }
}

fn is_gone(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused)
}

/// The socket is bound here, so that nobody has to wait for the supervisor to listen.
fn start(home: &Home, id: &str) -> io::Result<UnixStream> {
    let path = home.supervisor_socket(id);
    private_dir(&home.supervisors())?;
    remove_files(home, id);
    let listener = socket::bind(&path)?;
    let stream = socket::connect(&path)?;
    // It logs over its link. This is for what it says as it dies.
    let log = OpenOptions::new().append(true).create(true).mode(0o600).open(home.log());
    let mut command = tokio::process::Command::new(this_program());
    command.arg0("rouse").args([SUBCOMMAND, id]).args(home.dirs()).current_dir("/");
    command.stdin(OwnedFd::from(listener)).stdout(Stdio::null());
    let mut child = command.stderr(log.map_or(Stdio::null(), Stdio::from)).spawn()?;
    tracing::debug!(id, pid = child.id(), "started a supervisor");
    let (home, id) = (home.clone(), id.to_owned());
    tokio::spawn(async move {
        if child.wait().await.is_ok_and(|status| !status.success()) && !is_alive(&home, &id) {
            remove_files(&home, &id);
        }
    });
    Ok(stream)
}

fn is_alive(home: &Home, id: &str) -> bool {
    !socket::connect(&home.supervisor_socket(id)).is_err_and(|error| is_gone(&error))
}

/// The folder that a supervisor shares with its agent.
pub(super) fn agent_dir(home: &Home, id: &str) -> PathBuf {
    home.agent_files().join(id)
}

pub(super) fn remove_files(home: &Home, id: &str) {
    let _ = fs::remove_dir_all(agent_dir(home, id));
    let _ = fs::remove_file(home.supervisor_socket(id));
}

/// Removes the sockets and the agents' files that no live supervisor has.
pub fn sweep(home: &Home) {
    for dir in [home.supervisors(), home.agent_files()] {
        for entry in dir.read_dir().into_iter().flatten().flatten() {
            let id = entry.file_name().to_string_lossy().into_owned();
            if !is_alive(home, &id) {
                remove_files(home, &id);
            }
        }
    }
}
