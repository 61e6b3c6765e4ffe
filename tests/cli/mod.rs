//! The command line, as a script and as a person at a terminal use it.

mod approvals;
mod connection;
mod doctor;
mod environment;
mod files;
mod maintenance;
mod queue;
mod reading;
mod service;
mod terminal;
mod threads;
mod upgrades;
mod waiting;
mod wording;

use regex_lite::Regex;

use crate::harness::Rouse;

const ECHO: &str = "--agent replay --model echo";

/// The output of `rouse doctor`, less what depends on this machine.
#[track_caller]
pub fn doctor(rouse: &Rouse) -> String {
    let patterns = [
        (r"\w+ +disk +\[SIZE\] free\n( +hint: .*\n)?", "[the disk's free space]\n"),
        (r"(git +version) .*", "$1 [VERSION]"),
        (r"its path has \d+ bytes", "its path has [N] bytes"),
        (r"\d+ plugins ready", "[N] plugins ready"),
    ];
    patterns.into_iter().fold(rouse.run("doctor").to_string(), |text, (pattern, with)| {
        Regex::new(pattern).unwrap().replace(&text, with).into()
    })
}
