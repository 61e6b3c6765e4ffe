//! `rouse __shim PROGRAM ARGS...`: runs a program, and outlives every process that it starts.
//!
//! A parent-death signal would not do: it follows the spawning thread, and misses grandchildren.

use std::ffi::OsString;
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::Errno;
use rustix::process::{
    Pid, Signal, WaitOptions, WaitStatus, kill_process, kill_process_group, wait,
};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2};

pub const SUBCOMMAND: &str = "__shim";
/// Set for git. Names a file on which the shim holds a shared lock, until all its descendants are
/// dead.
pub const LOCK_VARIABLE: &str = "ROUSE_SHIM_LOCK";

/// For how long git may go on once its owner has gone. Most commands end well within this, and a
/// signal that comes just as git makes a lock file leaves that file behind.
const PATIENCE: Duration = Duration::from_millis(300);
/// The time between SIGTERM and SIGKILL: enough for git to remove its lock files.
const GRACE: Duration = Duration::from_millis(200);
/// The shim exits after this long, since a process that is stuck in the kernel may never die.
const KILL_TIMEOUT: Duration = Duration::from_secs(10);

/// What [`signal`] can do to the program under a shim.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Stop {
    /// SIGINT to its process group, as Ctrl-C sends.
    Interrupt,
    /// SIGTERM to its process group.
    Terminate,
    /// Ends it and all that it started, whatever they do about signals.
    Kill,
}

/// The shim takes SIGINT and SIGTERM for its own end, so other signals stand for them.
pub fn signal(shim: &tokio::process::Child, stop: Stop) {
    let signal = match stop {
        Stop::Interrupt => Signal::USR1,
        Stop::Terminate => Signal::USR2,
        Stop::Kill => Signal::TERM,
    };
    // A child has no id once it has been reaped, so no other process can be hit.
    if let Some(pid) = shim.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
        let _ = kill_process(pid, signal);
    }
}

/// Exits as the program did, with 128 plus the number of a signal that ended it.
pub fn main(mut args: impl Iterator<Item = OsString>) -> ExitCode {
    let program = args.next().unwrap_or_default();
    let lock = std::env::var_os(LOCK_VARIABLE).and_then(|path| std::fs::File::open(path).ok());
    let _ = lock.as_ref().map(std::fs::File::lock_shared);
    let patience = if lock.is_some() { PATIENCE } else { Duration::ZERO };
    match supervise(Command::new(&program).args(args).env_remove(LOCK_VARIABLE), patience) {
        Ok(code) => ExitCode::from(code),
        Err(error) => {
            eprintln!("can't start {}: {error}", program.display());
            ExitCode::from(127)
        }
    }
}

fn supervise(command: &mut Command, patience: Duration) -> io::Result<u8> {
    #[cfg(target_os = "linux")]
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let (mut wake_pipe, wake_sender) = UnixStream::pair()?;
    wake_pipe.set_nonblocking(true)?;
    let is_terminating = Arc::new(AtomicBool::new(false));
    for signal in [SIGTERM, SIGINT, SIGHUP] {
        signal_hook::flag::register(signal, is_terminating.clone())?;
    }
    let relayed = [(SIGUSR1, Signal::INT), (SIGUSR2, Signal::TERM)]
        .map(|(received, sent)| (received, sent, Arc::new(AtomicBool::new(false))));
    for (received, _, is_due) in &relayed {
        signal_hook::flag::register(*received, is_due.clone())?;
    }
    for signal in [SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2] {
        signal_hook::low_level::pipe::register(signal, wake_sender.try_clone()?)?;
    }

    let child = Pid::from_child(&command.process_group(0).spawn()?);
    // Holding the pipe open would hide from the daemon that the program closed its input.
    rustix::stdio::dup2_stdin(std::fs::File::open("/dev/null")?)?;
    let mut tree = ProcessTree { child, status: None };
    while tree.reap() && tree.status.is_none() && !is_terminating.load(Ordering::Relaxed) {
        for (_, sent, is_due) in &relayed {
            if is_due.swap(false, Ordering::Relaxed) {
                let _ = kill_process_group(child, *sent);
            }
        }
        let stdout = io::stdout();
        // With no flags, only a broken pipe is reported.
        let mut fds =
            [PollFd::new(&stdout, PollFlags::empty()), PollFd::new(&wake_pipe, PollFlags::IN)];
        if !matches!(poll(&mut fds, None), Ok(_) | Err(Errno::INTR)) || !fds[0].revents().is_empty()
        {
            break;
        }
        let _ = wake_pipe.read(&mut [0; 64]);
    }
    let began = Instant::now();
    while tree.reap()
        && tree.status.is_none()
        && !is_terminating.load(Ordering::Relaxed)
        && began.elapsed() < patience
    {
        await_signal(&mut wake_pipe);
    }
    tree.terminate(&mut wake_pipe);
    let status = tree.status;
    let code = status.and_then(|s| s.exit_status().or(s.terminating_signal().map(|n| 128 + n)));
    Ok(code.and_then(|code| code.try_into().ok()).unwrap_or(1))
}

/// The program and its descendants.
struct ProcessTree {
    child: Pid,
    /// The program's exit status, once it has been reaped.
    status: Option<WaitStatus>,
}

impl ProcessTree {
    /// Reaps the children that have exited. Returns whether any child is left.
    fn reap(&mut self) -> bool {
        loop {
            match wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.child => self.status = Some(status),
                Ok(Some(_)) | Err(Errno::INTR) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }

    /// Kills every descendant. The children of each one that dies are reparented to the shim, so
    /// the loop works down the tree.
    fn terminate(&mut self, wake_pipe: &mut UnixStream) {
        let began = Instant::now();
        let _ = kill_process_group(self.child, Signal::TERM);
        while self.reap() && began.elapsed() < KILL_TIMEOUT {
            if began.elapsed() > GRACE || self.status.is_some() {
                let _ = kill_process_group(self.child, Signal::KILL);
                for orphan in children() {
                    let _ = kill_process(orphan, Signal::KILL);
                }
            }
            await_signal(wake_pipe);
        }
        // Without a subreaper, the group is all that can be reached.
        if cfg!(not(target_os = "linux")) {
            let _ = kill_process_group(self.child, Signal::KILL);
        }
    }
}

/// Waits for a signal, or for a moment.
fn await_signal(wake_pipe: &mut UnixStream) {
    let tick = Timespec { tv_sec: 0, tv_nsec: 20_000_000 };
    let _ = poll(&mut [PollFd::new(wake_pipe, PollFlags::IN)], Some(&tick));
    let _ = wake_pipe.read(&mut [0; 64]);
}

/// This process's children. Their ids can't be reused until it has waited for them.
pub(super) fn children() -> impl Iterator<Item = Pid> {
    let me = std::process::id().to_string();
    std::fs::read_dir("/proc").into_iter().flatten().filter_map(move |entry| {
        let entry = entry.ok()?;
        let pid = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // "PID (NAME) STATE PARENT ...", where the name may hold anything.
        (stat.rsplit_once(')')?.1.split_whitespace().nth(1)? == me).then_some(pid)
    })
}
