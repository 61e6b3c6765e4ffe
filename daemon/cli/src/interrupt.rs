//! Ctrl-C on a command that only watches.

use std::io::{self, IsTerminal};

use signal_hook::consts::SIGINT;
use signal_hook::iterator::Signals;

use super::{Exit, out};

/// From now on, Ctrl-C ends this program with a word on how to come back. The work goes on.
pub fn detaches_from(thread_name: &str, come_back: &str) -> io::Result<()> {
    let farewell = format!(
        "Detached, and the work goes on. Come back with `rouse {come_back} {thread_name}`, \
         or end it with `rouse stop {thread_name}`."
    );
    let mut signals = Signals::new([SIGINT])?;
    std::thread::spawn(move || {
        signals.forever().next();
        // Held to the end, so that no spinner draws over the farewell.
        let stderr = io::stderr().lock();
        if stderr.is_terminal() {
            out::note("");
        }
        out::note(farewell);
        std::process::exit(Exit::Interrupted as i32);
    });
    Ok(())
}
