//! Turns whose supervisors outlive the daemon, or don't.

use rouse_api::{AttemptReason, FailureClass, Role, Status, ThreadState, Usage};
use serde_json::json;

use super::story::Story;
use crate::report::{Activity, Outcome, Stream};
use crate::rows::key::{self, Owned};
use crate::{Tables, ThreadNo, input};

/// A thread whose turn is live under a supervisor, and its run.
fn supervised(story: &mut Story) -> (ThreadNo, String) {
    let thread = story.thread();
    let sent = story.submit_only(thread, "message.dispatch", json!({"text": "job"})).unwrap();
    story.handle_instruction(thread);
    story.supervise(thread);
    story.catch_up();
    (thread, sent.run_id.unwrap())
}

fn say(story: &mut Story, thread: ThreadNo, text: &str) {
    story
        .act(thread, Activity::Text { stream: Stream::Message, id: "1".into(), text: text.into() });
}

fn attempts(story: &Story, thread: ThreadNo) -> Vec<AttemptReason> {
    story.reader().tables.run(thread, 1).unwrap().attempts.iter().map(|it| it.reason).collect()
}

#[test]
fn a_supervised_turn_goes_on_where_it_was() {
    let mut story = Story::new();
    let (thread, run) = supervised(&mut story);
    let long = "word ".repeat(2000);
    say(&mut story, thread, &long);
    story.act(thread, Activity::Usage(Usage::new(100, 10).into()));
    story.crash_keeping(|_| true);
    say(&mut story, thread, "and more");
    story.act(thread, Activity::Usage(Usage::new(100, 10).into()));
    story.end_turn(thread, Outcome::Completed);
    assert_eq!(story.status(&run), Status::Running);

    story.mend_link(thread);
    let view = story.view(thread);
    let answers = view.messages.iter().filter(|it| it.role == Role::Assistant).map(|it| &it.text);
    assert_eq!(Vec::from_iter(answers), [&(long + "and more")]);
    assert_eq!((story.status(&run), story.received(thread).len()), (Status::Completed, 1));
    assert_eq!(story.run(&run).usage.unwrap().tokens(), 220);
}

#[test]
fn an_instruction_that_a_crash_kept_back_is_sent_by_the_next_daemon() {
    let mut story = Story::new();
    story.can_steer = true;
    let (thread, _) = supervised(&mut story);
    story.cut_link(thread);
    story.send_as("steer_active", thread, "<also this>");
    story.crash_keeping(|_| true);
    story.mend_link(thread);
    story.mend_link(thread);
    story.catch_up();
    assert_eq!(story.agent(thread).steers.len(), 1);
}

#[test]
fn a_turn_whose_supervisor_is_gone_after_a_restart_is_continued() {
    let mut story = Story::new();
    let (thread, _) = supervised(&mut story);
    story.restart();
    assert_eq!(attempts(&story, thread), [AttemptReason::Initial, AttemptReason::Recovery]);
    assert!(story.last_received(thread).ends_with("This was the prompt:\n\njob"));
}

#[test]
fn a_turn_that_a_closing_supervisor_never_took_goes_to_the_next_in_the_same_attempt() {
    let mut story = Story::new();
    let (thread, _) = supervised(&mut story);
    story.finish(thread, "done");
    story.cut_link(thread);
    let run = story.send(thread, "next");
    story.close_supervisor(thread);
    story.catch_up();
    assert_eq!((story.status(&run), story.last_received(thread)), (Status::Running, "next"));
    assert_eq!(story.reader().tables.run(thread, 2).unwrap().attempts.len(), 1);
}

#[test]
fn a_supervisor_that_breaks_fails_its_turn_and_leaves_no_row() {
    let mut story = Story::new();
    let (thread, run) = supervised(&mut story);
    say(&mut story, thread, "half");
    story.lose_supervisor(thread, false);
    assert_eq!(story.run(&run).failure.unwrap().class, FailureClass::Crashed);
    let tables = Tables::new(&story.disk);
    assert_eq!((tables.link(thread), tables.instructions(thread)), (None, Vec::new()));
    assert_eq!(tables.scan(key::under(key::owned(thread, Owned::Stream, &[]))).count(), 0);
}

#[test]
fn a_draining_daemon_starts_only_the_child_that_a_live_turn_is_owed() {
    let mut story = Story::new();
    let lead = story.thread();
    story.send(lead, "job");
    story.apply(input::Drain);
    let (first, second) = (story.delegate(lead, "A"), story.delegate(lead, "B"));
    let queued = story.send(lead, "later");
    assert_eq!([first.child, second.child].map(|it| story.agent(it).received.len()), [1, 0]);
    story.finish(lead, "done");
    story.finish(first.child, "done");
    assert_eq!((story.status(&queued), story.core.slots().running), (Status::Queued, 0));

    let slots = story.core.slots();
    let why = story.reader().with_slots(&slots).explain("th1").unwrap();
    assert_ne!(why.state, ThreadState::Idle);
    assert!(why.summary.contains("draining"), "{why:?}");
}
