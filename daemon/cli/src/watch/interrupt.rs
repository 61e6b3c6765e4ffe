//! Ctrl-C on a command that only watches.

use std::io::{self, IsTerminal};

use signal_hook::consts::SIGINT;
use signal_hook::iterator::Signals;

use crate::exit::Exit;
use crate::output::out;

/// From now on, Ctrl-C exits with a note on how to come back. The daemon's work goes on.
pub fn detach_on_ctrl_c(thread_name: &str, resume_command: &str) -> io::Result<()> {
    exit_on_ctrl_c(format!(
        "Detached, and the work goes on. Come back with `rouse {resume_command} {thread_name}`, \
         or end it with `rouse stop {thread_name}`."
    ))
}

pub fn exit_on_ctrl_c(message: String) -> io::Result<()> {
    let mut signals = Signals::new([SIGINT])?;
    std::thread::spawn(move || {
        signals.forever().next();
        // The lock is held until the exit, so that no spinner draws over the message.
        let stderr = io::stderr().lock();
        if stderr.is_terminal() {
            out::note("");
        }
        out::note(message);
        std::process::exit(Exit::Interrupted as i32);
    });
    Ok(())
}
