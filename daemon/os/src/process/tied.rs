//! `rouse __tied PROGRAM ARGS...`: becomes a program that is told to end when its parent does.
//!
//! Unlike the shim, it leaves the program the terminal.

use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

pub const SUBCOMMAND: &str = "__tied";

/// Spawn it from a thread that outlives it. If `program` can't be started, the status is 127.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(super::this_program());
    command.arg(SUBCOMMAND).arg(program);
    command
}

pub fn main(mut args: impl Iterator<Item = OsString>) -> ExitCode {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::TERM));
    let program = args.next().unwrap_or_default();
    let error = Command::new(&program).args(args).exec();
    eprintln!("can't start {}: {error}", program.display());
    ExitCode::from(127)
}
