//! Executes the next daemon in this process, so that a service manager sees no stop.
//!
//! The lock travels as standard input. Were it released, a client could start another daemon.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use rouse_os::env::StartedBy;
use rouse_os::home::Home;

/// Returns only if the program can't be executed.
pub fn execute(
    home: &Home,
    lock: File,
    program: &Path,
    env: Option<Vec<(String, OsString)>>,
    started_by: StartedBy,
) -> io::Error {
    let mut command = Command::new(program);
    command.args(["serve", "--restarted"]).stdin(lock);
    match env {
        Some(env) => command.env_clear().envs(env),
        None => command.args((started_by == StartedBy::Demand).then_some("--on-demand")),
    };
    // The variables may name the home by a relative path, or not at all.
    command.envs(rouse_client::service::rouse_home(home).map(|root| ("ROUSE_HOME", root)));
    command.exec()
}

/// The lock that [`execute`] passed on, if that is what standard input is.
pub fn inherited_lock(home: &Home) -> Option<File> {
    let file = File::from(io::stdin().as_fd().try_clone_to_owned().ok()?);
    let (own, lock) = (file.metadata().ok()?, home.lock().metadata().ok()?);
    if (own.dev(), own.ino()) != (lock.dev(), lock.ino()) {
        return None;
    }
    rustix::stdio::dup2_stdin(File::open("/dev/null").ok()?).ok()?;
    file.try_lock().ok().map(|()| file)
}
