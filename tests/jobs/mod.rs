//! Jobs, from an agent's last turn to a commit on the target. Git's own corners are tested in
//! `daemon/workspace`, and every order of events in the core's simulator.

mod board;
mod checks;
mod commands;
mod fixes;
mod kills;
mod landing;
mod overlaps;
mod reviews;

use std::fs;

use rouse_api::JobState::{Cancelled, Checking, Done, Failed, Landed, Ready, WaitingForReview};

use crate::harness::{Backlog, CHECK, Rouse, Signal, is_alive, until, until_eq, until_some};

/// A check that notes `JOB FILES` in `~/began`, and waits for `~/go-JOB` before it goes on.
fn gated() -> String {
    let wait = "until test -e ~/go-$ROUSE_JOB; do sleep 0.02; done";
    format!("echo $ROUSE_JOB $(git diff --name-only main) >>~/began; {wait}; {CHECK}")
}

#[track_caller]
fn await_checks(backlog: &Backlog, wanted: &[&str]) {
    until_eq("the checks that began", wanted, || backlog.notes("began"));
}

fn release(backlog: &Backlog, name: &str) {
    fs::write(backlog.file(&format!("go-{name}")), "").unwrap();
}

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{parts:?} in {text}");
}
