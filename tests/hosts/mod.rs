//! Threads and jobs on other machines. `tests/agents/ssh.rs` has those over a real ssh.

mod jobs;
mod outages;
mod threads;

use rouse_api::{JobState, Status};
use serde_json::json;

use crate::harness::*;

/// Longer than any test, and short enough that a failed one leaves nothing for long.
const PATIENT: u64 = 120_000;

/// A thread of that name on the host `box`.
#[track_caller]
fn far<'a>(rouse: &'a Rouse, name: &str) -> Thread<'a> {
    rouse.run(&format!("new --agent fake --name {name} --host box")).ok();
    rouse.find(name)
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in {text:?}");
}
