//! The command line, as a script and as a person at a terminal use it.

mod approvals;
mod connection;
mod doctor;
mod files;
mod maintenance;
mod queue;
mod service;
mod terminal;
mod threads;
mod waiting;

const ECHO: &str = "--agent replay --model echo";

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// A transcript without its clock times and durations.
fn timeless(log: &str) -> String {
    let line = |line: &str| match line.split_once([',', ' ']) {
        Some(("Turn", _)) => line.split(',').next().unwrap().to_owned() + "\n",
        Some(("Done", _)) => "Done\n".into(),
        _ => format!("{line}\n"),
    };
    log.lines().map(line).collect()
}
