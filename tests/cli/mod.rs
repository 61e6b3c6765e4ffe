//! The command line, as a script and as a person at a terminal use it.

mod approvals;
mod connection;
mod doctor;
mod files;
mod manual;
mod queue;
mod service;
mod terminal;
mod threads;
mod upkeep;
mod waiting;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::harness::{Output, Rouse, Running, Thread};

const ECHO: &str = "--agent replay --model echo";

impl Rouse {
    /// Runs `rouse` with the words of `line`.
    #[track_caller]
    fn typed(&self, line: &str) -> Output {
        self.typed_in_background(line).finish()
    }

    #[track_caller]
    fn typed_in_background(&self, line: &str) -> Running {
        self.cli_in_background(&line.split_whitespace().collect::<Vec<_>>())
    }

    /// A thread whose agent the test plays.
    #[track_caller]
    fn named(&self, name: &str) -> Thread<'_> {
        self.thread_with(|thread| thread.name = Some(name.into()))
    }

    /// Puts a shell script on the PATH.
    fn fake(&self, program: &str, script: &str) {
        // Written by another process, so that no fork of this one holds it open for writing.
        let path = self.bin().join(program);
        let mut write = self.program("sh");
        write.args(["-c", r##"printf '#!/bin/sh\n%s\n' "$1" >"$0""##]).arg(&path).arg(script);
        Running::spawn(&mut write).finish().ok();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
}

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
