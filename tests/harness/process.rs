//! Looking at the processes that a test started, through Linux's `/proc`.

pub use rustix::process::Signal;
use rustix::process::{Pid, kill_process};

/// Does nothing if the process has gone.
pub fn signal(pid: u32, signal: Signal) {
    let pid = Pid::from_raw(pid.cast_signed()).expect("a process id");
    let _ = kill_process(pid, signal);
}

/// A zombie is not alive.
pub fn is_alive(pid: u32) -> bool {
    status_text(pid, "State").is_some_and(|state| !state.starts_with(['Z', 'X']))
}

/// A number from `/proc/PID/status`, such as `VmRSS` or `VmHWM`, which are in KiB.
#[track_caller]
pub fn status_field(pid: u32, field: &str) -> u64 {
    let text = status_text(pid, field).expect("a live process with that field");
    text.trim_end_matches(" kB").parse().expect("a number")
}

/// The supervisor of an agent's process, which is the parent of its shim.
#[track_caller]
pub fn supervisor_of(agent: u32) -> u32 {
    let parent = |pid| status_field(pid, "PPid") as u32;
    parent(parent(agent))
}

fn status_text(pid: u32, field: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    Some(value.trim().into())
}
