//! Starts the daemon in the background.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read};
use std::os::fd::RawFd;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::bail;

use super::connection::{Connection, check_deadline};
use super::daemon::service::Service;
use super::exit::{Exit, Problem};
use rouse_os::home::Home;

const START_TIMEOUT: Duration = Duration::from_secs(60);

/// How long a service that was told to start has to take the lock.
const SERVICE_GRACE: Duration = Duration::from_secs(5);

/// The first try may lose the lock to a daemon that then goes away.
const TRIES: usize = 2;

const MAX_COMPLAINT_BYTES: u64 = 64 << 10;

/// Starts the daemon, unless someone else is just doing so, and connects to it.
pub fn start(home: &Home, deadline: Option<Instant>) -> anyhow::Result<Connection> {
    let mut service = Service::installed(home);
    let mut began = Instant::now();
    let mut child: Option<Child> = None;
    let mut failures = Vec::new();
    loop {
        if let Some(connection) = Connection::attach(home, deadline)? {
            // Left alone, the loser of a race could still take over from a daemon that is stopped.
            if let Some(mut loser) = child.filter(|child| child.id() != connection.daemon.pid) {
                loser.kill()?;
                loser.wait()?;
            }
            return Ok(connection);
        }
        if let Some(running) = &mut child {
            if let Some(status) = running.try_wait()? {
                failures.push(complaint(running, status));
                child = None;
            }
        } else if !is_locked(home) {
            // If the service fails, a daemon of our own does the work or gives the cause.
            if service.take().is_some_and(|service| service.start().is_ok()) {
                began = Instant::now();
                while !is_locked(home) && began.elapsed() < SERVICE_GRACE {
                    sleep(Duration::from_millis(10));
                }
                continue;
            }
            if let Some(cause) = failures.get(TRIES - 1) {
                bail!(cannot_start(cause));
            }
            child = Some(spawn(home).map_err(|error| cannot_start(&error.to_string()))?);
        }
        check_deadline(deadline)?;
        if began.elapsed() > START_TIMEOUT {
            bail!(
                Exit::Unreachable
                    .because(format!("the daemon does not answer at {}", home.socket().display()))
                    .hint("`rouse daemon log` shows what it is doing")
            );
        }
        sleep((began.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(100)));
    }
}

/// Whether a daemon holds this home, though it may not be answering yet, or any more.
pub fn is_locked(home: &Home) -> bool {
    File::open(home.lock())
        .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

/// The value of `ROUSE_HOME` that gives this home, unless it follows XDG.
pub fn root(home: &Home) -> Option<PathBuf> {
    let root = home.cache().parent()?;
    (Home::at(root).store() == home.store()).then(|| root.into())
}

fn spawn(home: &Home) -> io::Result<Child> {
    let mut command = Command::new(std::env::current_exe()?);
    command.args(["serve", "--detach"]).current_dir("/");
    command.envs(root(home).map(|root| ("ROUSE_HOME", root)));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()
}

/// Run by the new daemon, first of all: parts it from the terminal and from its starter's files.
pub fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    // A lock or a pipe that a script passed down would otherwise be held for as long as we run.
    let inherited: Vec<RawFd> = fs::read_dir("/dev/fd")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    for fd in inherited {
        // The listing's own descriptor is closed by now.
        if fd > 2 && fs::metadata(format!("/dev/fd/{fd}")).is_ok() {
            #[expect(unsafe_code)]
            // SAFETY: it is open, and nothing owns it: we have one thread and have kept no file.
            unsafe {
                rustix::io::close(fd);
            }
        }
    }
    Ok(())
}

/// What a daemon that has exited gave as the cause.
pub fn complaint(child: &mut Child, status: ExitStatus) -> String {
    let mut said = Vec::new();
    if let Some(stderr) = child.stderr.take() {
        // What was read before an error is still worth showing.
        let _ = stderr.take(MAX_COMPLAINT_BYTES).read_to_end(&mut said);
    }
    let said = String::from_utf8_lossy(&said);
    // Lines of its log may come before the cause.
    let said = format!("\n{said}");
    match said.split_once("\nerror: ").map_or(said.as_str(), |(_, cause)| cause).trim() {
        "" => format!("it ended with {status}"),
        cause => cause.into(),
    }
}

pub fn cannot_start(cause: &str) -> Problem {
    let (cause, hint) = cause.split_once("\nhint: ").map_or((cause, None), |(a, b)| (a, Some(b)));
    let problem = Exit::Unreachable.because(format!("the daemon can't start: {cause}"));
    Problem { hint: hint.map(String::from), ..problem }
}
