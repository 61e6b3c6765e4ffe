//! Child processes that leave nothing behind.
//!
//! Each runs under [`shim`], which adopts its orphans and kills them all when the child exits or
//! nobody reads its standard output any more. That pipe breaks when its owner, the daemon or a
//! supervisor, drops its end or dies, however that happens.

pub mod shim;
pub mod tied;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::LazyLock;

use rustix::process::{WaitOptions, waitpid};
use tokio::signal::unix::{SignalKind, signal};

/// Variables that would point git at another repository than the one around the directory.
pub const GIT_LOCAL: [&str; 14] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_CONFIG_PARAMETERS",
    "GIT_DIR",
    "GIT_GRAFT_FILE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NO_REPLACE_OBJECTS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_REPLACE_REF_BASE",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Where this program was started from. Read early, since an upgrade replaces the file.
pub static INSTALLED_AT: LazyLock<PathBuf> = LazyLock::new(|| {
    let path = std::env::current_exe().unwrap_or_else(|_| "rouse".into());
    // Linux adds this for a supervisor that was started after the upgrade.
    path.to_str().and_then(|path| path.strip_suffix(" (deleted)")).map_or(path.clone(), Into::into)
});

/// A path that runs the current executable, even after an upgrade has replaced its file.
pub fn this_program() -> &'static Path {
    if cfg!(target_os = "linux") { Path::new("/proc/self/exe") } else { &INSTALLED_AT }
}

/// A path by which another process can run Rouse, even after an upgrade has moved or removed the
/// file. It prefers what is installed now.
pub fn installed_program() -> PathBuf {
    let on_path = || which::which("rouse").ok().filter(|path| path.is_absolute());
    [INSTALLED_AT.clone()]
        .into_iter()
        .chain(std::env::current_exe())
        .find(|path| path.is_file())
        .or_else(on_path)
        .unwrap_or_else(|| match cfg!(target_os = "linux") {
            true => format!("/proc/{}/exe", std::process::id()).into(),
            false => INSTALLED_AT.clone(),
        })
}

/// A command that runs `program` under the shim, with its standard output piped. Dropping that pipe
/// kills it and all that it started. If `program` can't be started, the status is 127.
pub fn shim_command(program: impl AsRef<OsStr>) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(this_program());
    command.arg0("rouse").arg(shim::SUBCOMMAND).arg(program);
    // A group of its own, so that Ctrl-C on `rouse serve` reaches the daemon alone.
    command.process_group(0).stdin(Stdio::null()).stdout(Stdio::piped());
    for name in GIT_LOCAL.into_iter().chain(["NOTIFY_SOCKET"]) {
        command.env_remove(name);
    }
    command
}

/// Waits for the children that this process had before it executed this program, so that none is
/// left a zombie. Call it before starting any other.
pub fn reap_inherited() -> impl Future<Output = ()> {
    let mut children = Vec::from_iter(shim::children());
    async move {
        let Ok(mut exits) = signal(SignalKind::child()) else { return };
        loop {
            children.retain(|&pid| matches!(waitpid(Some(pid), WaitOptions::NOHANG), Ok(None)));
            if children.is_empty() || exits.recv().await.is_none() {
                return;
            }
        }
    }
}
