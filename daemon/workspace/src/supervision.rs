//! Keeps git from outliving the daemon, and from racing the next one.
//!
//! Each git runs under the shim, which kills it soon after the daemon goes, and holds a shared lock
//! until it is dead. A new daemon waits for that lock.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use rouse_os::home::Home;
use rouse_os::process::{shim, shim_command};
use tokio::process::Command;

/// A little longer than a shim tries to kill.
const WAIT: Duration = Duration::from_secs(12);

static LOCK: OnceLock<PathBuf> = OnceLock::new();

/// Waits until the last daemon's git is dead, and runs git under the shim from now on. Only a
/// program that has the shim's subcommand may call this.
pub fn supervise_git(home: &Home) {
    let path = LOCK.get_or_init(|| home.git_lock());
    let Ok(file) = File::options().append(true).create(true).mode(0o600).open(path) else { return };
    let began = Instant::now();
    while matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
        if began.elapsed() > WAIT {
            tracing::warn!("a git of the last daemon does not die; going on beside it");
            return;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
}

pub fn is_on() -> bool {
    LOCK.get().is_some()
}

pub fn command(program: &Path) -> Command {
    if is_on() { shim_command(program) } else { Command::new(program) }
}

/// Has the shim of `command` hold the lock. Call this once its environment is otherwise complete.
pub fn hold_lock(command: &mut Command) {
    command.envs(LOCK.get().map(|path| (shim::LOCK_VARIABLE, path)));
}
