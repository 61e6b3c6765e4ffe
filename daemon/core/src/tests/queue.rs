//! The order of messages, and the holds on a queue.

use rouse_api::{Delivery, HoldReason, Payload, Status, Usage};
use serde_json::json;

use super::story::Story;
use crate::input;
use crate::report::{Activity, Outcome};

#[test]
fn missed_steers_queue_once_and_in_the_order_in_which_all_was_sent() {
    let mut story = Story::new();
    story.can_steer = true;
    let thread = story.thread();
    story.send(thread, "job");
    story.send(thread, "one");
    assert_eq!(story.send_as("steer_active", thread, "two").delivery, Some(Delivery::Steered));
    story.send_as("steer_active", thread, "three");
    story.send(thread, "four");
    (0..5).for_each(|_| story.finish(thread, "done"));
    assert_eq!(story.received(thread), ["job", "one", "two", "three", "four"]);
    assert_eq!(story.view(thread).messages.iter().filter(|it| it.text == "two").count(), 1);
}

#[test]
fn a_steer_that_a_stop_cuts_off_is_held_with_the_queue() {
    let mut story = Story::new();
    story.can_steer = true;
    let thread = story.thread();
    story.send(thread, "job");
    story.send_as("steer_active", thread, "steer");
    story.tell(thread, "thread.stop");
    assert_eq!((story.hold(thread), story.queue(thread).len()), (Some(HoldReason::Stopped), 1));

    story.send(thread, "correction");
    story.finish(thread, "done");
    assert_eq!(story.received(thread), ["job", "correction", "steer"]);
}

#[test]
fn a_restart_replaces_the_prompt_only_if_the_agent_had_it() {
    let mut story = Story::new();
    let thread = story.thread();
    story.submit_only(thread, "message.dispatch", json!({"text": "first"})).unwrap();
    story.send_as("restart_active", thread, "second");
    let run = story.send_as("restart_active", thread, "third").run_id.unwrap();
    story.finish(thread, "done");
    assert_eq!(story.received(thread), ["first\n\nsecond", "third"]);
    assert_eq!((story.status(&run), story.view(thread).attempts.len()), (Status::Completed, 3));
}

#[test]
fn a_usage_limit_fails_nothing_and_its_delay_grows() {
    let mut story = Story::new();
    let (thread, other) = (story.thread(), story.thread());
    for text in ["cut", "one", "two"] {
        story.send(thread, text);
    }
    for delay in [30_000, 60_000] {
        story.end(thread, Outcome::UsageLimit { resets_at: None, message: "Limit.".into() });
        assert_eq!(story.hold(other), Some(HoldReason::UsageLimit));
        story.wait(delay - 1);
        assert_eq!(story.hold(thread), Some(HoldReason::UsageLimit));
        story.wait(3_000);
        assert!(story.last_received(thread).ends_with("This was the prompt:\n\ncut"));
    }
    (0..3).for_each(|_| story.finish(thread, "done"));
    assert_eq!(story.received(thread)[3..], ["one", "two"]);
    assert!(story.view(thread).runs.iter().all(|run| run.status == Status::Completed));
}

#[test]
fn a_spent_budget_holds_the_tree_and_resume_grants_as_much_again() {
    let mut story = Story::new();
    let lead = story.thread_with(json!({"tokenBudget": 100}));
    let spend = |tokens| Activity::Usage(Usage::new(tokens, 0).into());
    story.send(lead, "lead");
    let task = story.delegate(lead, "A");
    story.act(task.child, spend(130));
    assert_eq!([story.hold(lead), story.hold(task.child)], [Some(HoldReason::Budget); 2]);

    story.tell(lead, "queue.resume");
    story.act(lead, spend(99));
    assert_eq!(story.hold(lead), None);
    story.act(lead, spend(1));
    assert_eq!((story.hold(lead), story.view(lead).thread.tokens), (Some(HoldReason::Budget), 230));
}

#[test]
fn a_broken_policy_is_reported_and_the_default_decides() {
    let mut story = Story::with(|config| config.ordering = "broken".into());
    let lead = story.thread();
    story.send(lead, "lead");
    let task = story.delegate(lead, "A");
    story.send(lead, "message");
    story.finish(task.child, "one");
    story.finish(lead, "done");
    assert_eq!(story.last_received(lead), task.block("A", "one"));
    assert!(story.history.events.iter().any(|it| matches!(it, Payload::PolicyFailed { .. })));
}

#[test]
fn a_thread_that_waits_for_a_slot_is_told_the_limit_and_its_position() {
    let mut story = Story::with(|config| config.limits.max_running = 2);
    let threads = [(); 4].map(|()| story.thread());
    threads.iter().for_each(|&thread| _ = story.send(thread, "job"));
    let why = |story: &Story| {
        let slots = story.core.slots();
        let summary = story.reader().with_slots(&slots).explain("th4").unwrap().summary;
        summary.strip_prefix("thread-4 waits for a slot: ").unwrap().to_owned()
    };
    assert_eq!(why(&story), "2 of 2 slots are in use (max_running); this is 2nd in line.");
    story.finish(threads[0], "done");
    assert_eq!(why(&story), "2 of 2 slots are in use (max_running); this is 1st in line.");

    let mut config = story.core.config.clone();
    config.max_running.insert("agent".into(), 1);
    story.apply(input::Reconfigure { config });
    assert_eq!(
        why(&story),
        "2 runs are active and the limit is 1 (providers.agent.max_running); this is 1st in line."
    );
}
