//! What survives a crash, and how cut turns continue.

use rouse_api::DeliveryState::Delivered;
use rouse_api::{Failure, FailureClass, RefusalCode, Status};
use serde_json::json;

use super::story::{QueuedWake, Story};
use crate::report::{Outcome, Report};

#[test]
fn a_repeated_command_acts_once_even_across_a_crash() {
    let mut story = Story::new();
    let thread = story.thread();
    let mut request =
        story.resolve(json!({"type": "message.dispatch", "threadId": "th1", "text": "hi"}));
    let first = story.submit(request.clone());
    story.restart();
    assert_eq!(story.submit(request.clone()), first);
    assert_eq!(story.view(thread).runs.len(), 1);

    request.key.as_mut().unwrap().digest = "other".into();
    assert_eq!(story.submit(request).unwrap_err().code, RefusalCode::CommandIdConflict);
}

#[test]
fn a_cut_turn_is_continued_three_times_and_then_its_parent_is_told() {
    let mut story = Story::new();
    let QueuedWake { b, .. } = story.queued_wake();
    for _ in 0..3 {
        story.restart();
        assert!(story.last_received(b.child).ends_with("This was the prompt:\n\nwork"));
    }
    story.restart();
    assert_eq!((story.received(b.child).len(), story.task(&b).status), (4, Status::Failed));
    assert!(story.task(&b).result.unwrap().contains("restarted too many times"));
}

#[test]
fn a_cut_turn_is_given_again_the_results_that_it_had_read() {
    let mut story = Story::new();
    let QueuedWake { lead, a, .. } = story.queued_wake();
    story.read(lead, &a);
    story.restart();
    assert!(
        story.last_received(lead).ends_with(&format!("busy\n\n{}", a.block("A", "result of A")))
    );
}

#[test]
fn a_cut_wake_stays_one_wake() {
    let mut story = Story::new();
    let QueuedWake { lead, a, .. } = story.queued_wake();
    story.finish(lead, "no longer busy");
    story.restart();
    assert_eq!(story.last_received(lead).matches("result of A").count(), 1);
    story.finish(lead, "noted");
    assert_eq!((story.delivery(&a), story.view(lead).runs.len()), (Some(Delivered), 3));
}

#[test]
fn a_cut_turn_fails_if_its_agent_cannot_resume() {
    let mut story = Story::new();
    let thread = story.thread();
    let run = story.send(thread, "job");
    story.report(thread, Report::Session(None));
    story.restart();
    assert_eq!(story.run(&run).failure.unwrap().class, FailureClass::NotResumable);
}

#[test]
fn a_turn_that_was_being_stopped_is_not_continued() {
    let mut story = Story::new();
    let thread = story.thread();
    let run = story.send(thread, "job");
    story.submit_only(thread, "thread.stop", json!({})).unwrap();
    story.restart();
    assert_eq!((story.status(&run), story.received(thread).len()), (Status::Interrupted, 1));
}

#[test]
fn an_agent_that_vanishes_gets_three_attempts_with_the_plain_prompt() {
    let mut story = Story::new();
    let thread = story.thread();
    let run = story.send(thread, "job");
    for _ in 0..3 {
        story.end(thread, Outcome::ExitedEarly(Failure::new(FailureClass::Crashed, "It exited.")));
    }
    assert_eq!(story.received(thread), ["job"; 3]);
    assert_eq!(story.status(&run), Status::Failed);
}
