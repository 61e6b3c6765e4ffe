//! Steps stay small however much has gone before.

use rouse_api::{MessageUpdate, Payload};
use serde_json::json;

use super::story::Story;
use crate::rows::key;
use crate::{Sweep, input};

#[test]
fn a_long_history_is_deleted_in_steps_that_outlive_a_crash_and_a_prune() {
    let mut story = Story::new();
    let (doomed, other) = (story.thread(), story.thread());
    story.send(other, "kept text");
    for n in 0..700 {
        story.send(doomed, &format!("private {n} {}", "x".repeat(1100)));
        story.finish(doomed, "private answer");
    }
    let holds = |story: &Story, text: &str| {
        // In these tests a receipt's digest is the whole command.
        let mut rows = story.disk.iter().filter(|(key, _)| key[0] != key::RECEIPTS);
        rows.any(|(_, row)| memchr::memmem::find(row, text.as_bytes()).is_some())
    };
    let id = story.view(doomed).thread.id;
    let delete = story.resolve(json!({"type": "thread.delete", "threadId": id}));
    story.submit(delete).unwrap();
    assert!(story.reader().tables.thread(doomed).is_none() && holds(&story, "private"));

    story.crash();
    let mut sweep = Sweep::new(0);
    while !sweep.is_done() {
        sweep = story.apply(input::Prune { sweep });
    }
    while story.finish_effect() {}
    assert!(!holds(&story, "private") && holds(&story, "kept text"));
    assert_eq!(story.disk.range(key::under(key::all_of(doomed))).count(), 0);
}

#[test]
fn a_large_wake_is_not_emitted_for_each_result_and_is_whole_when_it_starts() {
    let mut story = Story::new();
    let lead = story.thread();
    story.send(lead, "lead");
    for n in 0..100 {
        let task = story.delegate(lead, &format!("t{n}"));
        story.finish(task.child, "result");
    }
    story.finish(lead, "delegated");
    let sizes = story.history.events.iter().filter_map(|event| match event {
        Payload::MessageUpdated(MessageUpdate::Whole(message)) => {
            Some(message.delegated_completion.as_ref()?.task_ids.len())
        }
        _ => None,
    });
    assert_eq!(Vec::from_iter(sizes), Vec::from_iter((1..=32).chain([64, 100])));
    assert_eq!(story.last_received(lead).matches("Delegated task").count(), 100);
}

#[test]
fn only_the_threads_of_a_policy_that_is_loading_wait_for_it() {
    let mut story = Story::new();
    let (scripted, other) =
        (story.thread_with(json!({"policies": {"ordering": "fifo"}})), story.thread());
    (story.policies.1, story.is_batching) = (vec!["fifo".into()], true);
    story.send(scripted, "later");
    story.send(other, "now");
    assert_eq!(Vec::from_iter(story.core.running.clone()), [other]);

    (story.policies.1, story.is_batching) = (Vec::new(), false);
    let config = story.core.config.clone();
    story.apply(input::Reconfigure { config });
    story.catch_up();
    assert_eq!(story.received(scripted), ["later"]);
}
