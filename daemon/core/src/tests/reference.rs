//! The five scenarios in which other orchestrators lose or double a result.

use rouse_api::DeliveryState::{Claimed, Delivered, Disposed, Pending};
use rouse_api::method::{ProviderSetting, UpdateSettings};
use rouse_api::{Disposition, NodeUpdate, Payload, RefusalCode, Status, ThreadState};
use serde_json::json;

use super::story::{QueuedWake, Story};
use crate::input;

#[test]
fn cancelling_a_queued_wake_spares_a_sibling_that_still_runs() {
    let mut story = Story::new();
    let QueuedWake { lead, origin, wake, a, b } = story.queued_wake();
    story.command(lead, "queued-run.cancel", json!({"runId": wake}));
    story.finish(b.child, "result of B");
    story.finish(lead, "no longer busy");

    assert_eq!(story.last_received(lead), b.block("B", "result of B"));
    story.finish(lead, "noted");
    assert_eq!((story.delivery(&a), story.delivery(&b)), (Some(Disposed), Some(Delivered)));
    assert_eq!(story.cohort(&origin), (Disposition::Open, 3));
}

#[test]
fn with_close_cohort_it_does_not() {
    let mut story = Story::new();
    let QueuedWake { lead, origin, wake, b, .. } = story.queued_wake();
    story.command(lead, "thread.update", json!({"policies": {"delivery": "close-cohort"}}));
    story.command(lead, "queued-run.cancel", json!({"runId": wake}));
    story.finish(b.child, "result of B");
    story.finish(lead, "no longer busy");

    assert_eq!(story.received(lead), ["origin", "busy"]);
    assert_eq!(story.delivery(&b), Some(Disposed));
    assert_eq!(story.task(&b).result.unwrap(), "result of B");
    assert_eq!(story.cohort(&origin), (Disposition::Disposed, 2));
}

#[test]
fn a_sibling_that_finishes_joins_the_queued_wake() {
    let mut story = Story::new();
    let QueuedWake { lead, origin, wake, a, b } = story.queued_wake();
    story.finish(b.child, "result of B");
    assert_eq!((story.queue(lead), story.delivery(&b)), (vec![wake], Some(Claimed)));

    story.finish(lead, "no longer busy");
    let both = [a.block("A", "result of A"), b.block("B", "result of B")].join("\n\n");
    assert_eq!(story.last_received(lead), both);
    story.finish(lead, "noted");
    assert_eq!(story.cohort(&origin), (Disposition::Open, 2));
}

#[test]
fn a_sibling_that_misses_the_wake_gets_the_next_generation() {
    let mut story = Story::new();
    let QueuedWake { lead, origin, b, .. } = story.queued_wake();
    story.finish(lead, "no longer busy");
    story.finish(b.child, "result of B");
    assert_eq!(story.delivery(&b), Some(Pending));

    story.finish(lead, "noted A");
    assert_eq!(story.last_received(lead), b.block("B", "result of B"));
    story.finish(lead, "noted B");
    assert_eq!(story.cohort(&origin), (Disposition::Open, 3));
}

#[test]
fn cancelling_the_only_wake_closes_the_cohort() {
    let mut story = Story::new();
    let QueuedWake { lead, origin, wake, b, .. } = story.queued_wake();
    story.finish(b.child, "result of B");
    let before = story.history.events.len();
    story.command(lead, "queued-run.cancel", json!({"runId": wake}));

    let [
        Payload::RunUpdated(run),
        Payload::AttemptUpdated(attempt),
        Payload::NodeUpdated(NodeUpdate::Whole(node)),
        ..,
    ] = &story.history.events[before..]
    else {
        panic!("{:#?}", &story.history.events[before..]);
    };
    assert_eq!([run.status, attempt.status, node.status], [Status::Cancelled; 3]);
    story.finish(lead, "no longer busy");
    assert_eq!(story.state(lead), ThreadState::Idle);
    assert_eq!(story.cohort(&origin), (Disposition::Disposed, 2));
}

#[test]
fn settling_a_thread_with_a_held_wake_withholds_a_late_sibling_too() {
    let mut story = Story::new();
    let enable = |story: &mut Story, enabled| {
        let provider_instances = [("agent".into(), ProviderSetting { enabled })].into();
        let update = UpdateSettings { project_id: Some("/work".into()), provider_instances };
        story.apply(input::UpdateSettings { update }).unwrap();
    };
    let QueuedWake { lead, origin, wake, a, b } = story.queued_wake();
    let refusal = story.submit_only(lead, "thread.settle", json!({})).unwrap_err();
    assert_eq!(refusal.code, RefusalCode::ThreadBusy);
    enable(&mut story, false);
    story.finish(lead, "no longer busy");
    assert!(story.run(&wake).queue_held);

    story.tell(lead, "thread.settle");
    enable(&mut story, true);
    story.finish(b.child, "result of B");
    assert_eq!(story.received(lead), ["origin", "busy"]);
    assert_eq!((story.delivery(&a), story.delivery(&b)), (Some(Disposed), Some(Disposed)));
    assert_eq!(story.cohort(&origin), (Disposition::Disposed, 2));
}

#[test]
fn wakes_go_first_and_messages_can_be_reordered_behind_them() {
    let mut story = Story::new();
    let lead = story.thread();
    let [early, late] = ["early", "late"].map(|title| {
        story.send(lead, "spawn");
        let task = story.delegate(lead, title);
        story.finish(lead, "delegated");
        task
    });
    story.send(lead, "busy");
    story.finish(early.child, "one");
    let [first_wake] = story.queue(lead).try_into().unwrap();
    let [u, v] = ["U", "V"].map(|text| story.send(lead, text));

    let ahead = json!({"runId": u, "beforeRunId": first_wake});
    let refusal = story.submit_only(lead, "queued-run.reorder", ahead).unwrap_err();
    assert_eq!(refusal.code, RefusalCode::PolicyRefused);
    story.command(lead, "queued-run.reorder", json!({"runId": v, "beforeRunId": u}));
    story.finish(late.child, "two");
    let positions =
        story.queue(lead).into_iter().map(|run| story.run(&run).queue_position.unwrap());
    assert_eq!(Vec::from_iter(positions), [1, 4, 2, 3]);

    (0..5).for_each(|_| story.finish(lead, "done"));
    assert_eq!(
        story.received(lead)[3..],
        [&early.block("early", "one"), &late.block("late", "two"), "V", "U"]
    );
}
