//! Starts the daemon in the background, and stops or restarts it.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Write};
use std::os::fd::RawFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rouse_api::method::{Done, DrainServer, Method, RestartServer, StopServer};
use rouse_api::{RpcError, Variables};
use rouse_os::env::StartedBy;
use rouse_os::home::Home;

use crate::channel::Channel;
use crate::error::{Error, Result, check_deadline};
use crate::service::{Service, rouse_home};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
/// How long a service that was told to start has to take the lock.
const SERVICE_GRACE: Duration = Duration::from_secs(5);
/// The first attempt may lose the lock to a daemon that then exits.
const MAX_ATTEMPTS: usize = 2;
const MAX_STDERR_BYTES: u64 = 64 << 10;

/// Connects to the daemon. Starts it first, unless it is running or someone else is starting it.
pub(crate) fn connect_or_start(
    home: &Home,
    started_by: StartedBy,
    deadline: Option<Instant>,
) -> Result<Channel> {
    let mut began = Instant::now();
    let mut tried_service = false;
    let mut child: Option<Child> = None;
    let mut failures = Vec::new();
    loop {
        if let Some(channel) = Channel::connect(home, deadline)? {
            // A child that lost the race could otherwise take over when the winner is stopped.
            if let Some(mut loser) = child.filter(|child| child.id() != channel.daemon.pid) {
                loser.kill()?;
                loser.wait()?;
            }
            return Ok(channel);
        }
        if let Some(running) = &mut child {
            if let Some(failure) = start_failure(running)? {
                failures.push(failure);
                child = None;
            }
        } else if !is_locked(home) {
            // If the service fails, a daemon started here either works or reports the cause.
            if !std::mem::replace(&mut tried_service, true) && start_service(home) {
                began = Instant::now();
                while !is_locked(home) && began.elapsed() < SERVICE_GRACE {
                    sleep(Duration::from_millis(10));
                }
                continue;
            }
            if failures.len() == MAX_ATTEMPTS {
                return Err(failures.remove(MAX_ATTEMPTS - 1));
            }
            let failed =
                |error: io::Error| Error::StartFailed { cause: error.to_string(), hint: None };
            child = Some(spawn(home, started_by).map_err(failed)?);
        }
        check_deadline(deadline)?;
        if began.elapsed() > START_TIMEOUT {
            return Err(Error::StartTimedOut { socket: home.socket() });
        }
        sleep((began.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(100)));
    }
}

/// Stops the daemon, and waits until it has released its files. Returns whether it was running.
pub fn stop(home: &Home) -> Result<bool> {
    let began = Instant::now();
    let mut stopping = None;
    loop {
        match Channel::connect(home, None)? {
            // Someone has started the next daemon already.
            Some(next) if stopping.is_some_and(|pid| pid != next.daemon.pid) => return Ok(true),
            Some(mut channel) if stopping.is_none() => {
                stopping = Some(channel.daemon.pid);
                match channel.call::<Done>(StopServer::NAME, &StopServer {}) {
                    Ok(_) | Err(Error::Disconnected { .. }) => {}
                    Err(error) => return Err(error),
                }
            }
            None if !is_locked(home) => return Ok(stopping.is_some()),
            _ => {}
        }
        if began.elapsed() > STOP_TIMEOUT {
            return Err(Error::StopTimedOut { pid: stopping, lock: home.lock() });
        }
        sleep(Duration::from_millis(10));
    }
}

/// A stream to each supervisor that lives.
fn supervisors(home: &Home) -> impl Iterator<Item = UnixStream> {
    let entries = home.supervisors().read_dir().into_iter().flatten().flatten();
    entries.filter_map(|entry| rouse_os::socket::connect(&entry.path()).ok())
}

/// Whether a crashed daemon has left agents working. Ask only while no daemon runs.
pub fn has_kept_agents(home: &Home) -> bool {
    supervisors(home).next().is_some()
}

/// Ends those agents.
pub fn end_kept_agents(home: &Home) {
    for mut stream in supervisors(home) {
        // A supervisor of any version takes this frame, and hangs up once its agent has ended.
        let _ = (stream.set_read_timeout(Some(STOP_TIMEOUT)))
            .and_then(|()| stream.write_all(b"\"Quit\"\n"))
            .and_then(|()| io::copy(&mut stream, &mut io::sink()));
    }
}

/// Has the daemon stop once its live turns have ended, and waits for that, however long it takes.
/// `on_begun` is called as it is asked. Returns whether it was running, and
/// [`Error::Disconnected`] if it went away with turns still live.
pub fn drain(home: &Home, on_begun: impl FnOnce()) -> Result<bool> {
    let Some(mut channel) = connect_if_running(home)? else { return Ok(false) };
    on_begun();
    channel.call_and_wait(&DrainServer {})?;
    await_hang_up(channel)?;
    // The lock may be the next daemon's by now, which then answers.
    connect_if_running(home).map(|_| true)
}

/// Ends the running daemon so that its agents go on. Most often it becomes the next one, and the
/// caller connects to that as to any that is starting.
pub fn restart(home: &Home) -> Result<()> {
    let Some(mut channel) = connect_if_running(home)? else { return Ok(()) };
    let program = rouse_os::process::installed_program().into_os_string().into_string().ok();
    let request = match Service::installed(home) {
        None => RestartServer { program, env: Some(Variables::current()), exit: false },
        Some(service) => RestartServer {
            program: program.filter(|_| service.runs_this_executable(home)),
            env: None,
            // The service is to take over from a daemon that it did not start.
            exit: service.pid().is_some_and(|pid| pid != channel.daemon.pid),
        },
    };
    match channel.call::<Done>(RestartServer::NAME, &request) {
        Ok(_) | Err(Error::Disconnected { .. }) => {}
        // A daemon of 0.1 has no supervisors.
        Err(Error::Rpc(RpcError { code: RpcError::UNKNOWN_METHOD, .. })) => {
            return stop(home).map(drop);
        }
        Err(error) => return Err(error),
    }
    let pid = Some(channel.daemon.pid);
    channel.deadline = Some(Instant::now() + STOP_TIMEOUT);
    await_hang_up(channel).map_err(|_| Error::StopTimedOut { pid, lock: home.lock() })
}

/// Waits for a daemon that is starting or stopping to have done so.
fn connect_if_running(home: &Home) -> Result<Option<Channel>> {
    let began = Instant::now();
    loop {
        let channel = Channel::connect(home, None)?;
        if channel.is_some() || !is_locked(home) {
            return Ok(channel);
        }
        if began.elapsed() > STOP_TIMEOUT {
            return Err(Error::StopTimedOut { pid: None, lock: home.lock() });
        }
        sleep(Duration::from_millis(10));
    }
}

fn await_hang_up(mut channel: Channel) -> Result<()> {
    match channel.next_event() {
        Ok(_) | Err(Error::Disconnected { .. }) => Ok(()),
        Err(error) => Err(error),
    }
}

/// Whether a daemon holds this home's lock. It does so also while it starts and stops.
pub fn is_locked(home: &Home) -> bool {
    File::open(home.lock())
        .is_ok_and(|lock| matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock)))
}

fn start_service(home: &Home) -> bool {
    Service::installed(home).is_some_and(|service| service.start().is_ok())
}

fn spawn(home: &Home, started_by: StartedBy) -> io::Result<Child> {
    let mut command = Command::new(rouse_os::process::installed_program());
    command.args(["serve", "--detach"]).current_dir("/");
    command.args((started_by == StartedBy::Demand).then_some("--on-demand"));
    command.envs(rouse_home(home).map(|root| ("ROUSE_HOME", root)));
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()
}

/// A command for a temporary daemon, whose home is `root`. The daemon ends when the pipe of its
/// standard output is closed, so it never outlives this process.
pub fn temporary_daemon(root: &Path) -> io::Result<Command> {
    let mut command = rouse_os::process::shim_command(std::env::current_exe()?).into_std();
    command.arg("serve").env("ROUSE_HOME", root).stderr(Stdio::piped());
    Ok(command)
}

/// Why a daemon failed to start, as its standard error says. Returns `None` while it runs.
pub fn start_failure(daemon: &mut Child) -> io::Result<Option<Error>> {
    let Some(status) = daemon.try_wait()? else { return Ok(None) };
    let mut bytes = Vec::new();
    if let Some(stderr) = daemon.stderr.take() {
        // What was read before an error is still worth showing.
        let _ = stderr.take(MAX_STDERR_BYTES).read_to_end(&mut bytes);
    }
    // Lines of the daemon's log may come before the error.
    let stderr = format!("\n{}", String::from_utf8_lossy(&bytes));
    let report = stderr.split_once("\nerror: ").map_or(&*stderr, |(_, report)| report).trim();
    let (cause, hint) = match report.split_once("\nhint: ") {
        Some((cause, hint)) => (cause.into(), Some(hint.into())),
        None if report.is_empty() => (format!("it ended with {status}"), None),
        None => (report.into(), None),
    };
    Ok(Some(Error::StartFailed { cause, hint }))
}

/// The daemon's side of `serve --detach`: leaves the terminal's session, and closes inherited
/// files. It must run before the process opens a file or starts a thread.
pub fn detach() -> io::Result<()> {
    rustix::process::setsid()?;
    // A lock or a pipe that a script passed down would otherwise be held until the daemon exits.
    let inherited: Vec<RawFd> = fs::read_dir("/dev/fd")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok())
        .collect();
    for fd in inherited {
        // The listing's own descriptor is closed by now.
        if fd > 2 && fs::metadata(format!("/dev/fd/{fd}")).is_ok() {
            #[expect(unsafe_code)]
            // SAFETY: it is open, and nothing owns it: there is one thread, which keeps no file.
            unsafe {
                rustix::io::close(fd);
            }
        }
    }
    Ok(())
}
