//! Tasks, and how their results reach the parent.

use rouse_api::DeliveryState::{Acknowledged, Claimed, Delivered, Disposed, Pending};
use rouse_api::{Disposition, HoldReason, Status, ThreadState};
use serde_json::json;

use super::policies::BATCH_WAIT_MS;
use super::story::{QueuedWake, Story, Task};
use crate::ThreadNo;
use crate::effect::{NotificationKind, Turn};
use crate::report::{Outcome, Report};

/// A lead that is in its first turn, and its task.
fn delegating(story: &mut Story) -> (ThreadNo, Task) {
    let lead = story.thread();
    story.send(lead, "lead");
    (lead, story.delegate(lead, "A"))
}

#[test]
fn a_result_is_steered_into_a_live_turn_and_then_frees_its_cohort() {
    let mut story = Story::new();
    story.can_steer = true;
    let (lead, a) = delegating(&mut story);
    story.finish(a.child, "one");
    story.take_steer(lead);
    assert_eq!(story.received(lead), ["lead", &a.block("A", "one")]);
    assert_eq!(story.cohort("r1-1"), (Disposition::Open, 2));

    story.finish(lead, "done");
    assert_eq!((story.delivery(&a), story.state(lead)), (Some(Delivered), ThreadState::Idle));
}

#[test]
fn a_steered_result_that_the_agent_missed_is_queued() {
    let mut story = Story::new();
    story.can_steer = true;
    let (lead, a) = delegating(&mut story);
    story.finish(a.child, "one");
    story.finish(lead, "ended before it read that");
    assert_eq!(story.received(lead), ["lead", &a.block("A", "one")]);
}

#[test]
fn what_a_failed_turn_read_is_owed_again() {
    let mut story = Story::new();
    let QueuedWake { lead, wake, a, .. } = story.queued_wake();
    assert_eq!(story.read(lead, &a).result.unwrap(), "result of A");
    assert_eq!((story.delivery(&a), story.status(&wake)), (Some(Acknowledged), Status::Cancelled));

    story.fail(lead);
    assert_eq!(
        (story.delivery(&a), story.hold(lead)),
        (Some(Claimed), Some(HoldReason::RunFailed))
    );
    story.tell(lead, "queue.resume");
    assert_eq!(story.last_received(lead), a.block("A", "result of A"));
}

#[test]
fn a_wake_that_is_interrupted_before_its_prompt_is_sent_comes_again() {
    let mut story = Story::new();
    let QueuedWake { lead, wake, a, .. } = story.queued_wake();
    story.end_turn(lead, Outcome::Completed);
    story.command(lead, "run.interrupt", json!({"runId": wake}));
    assert_eq!(story.status(&wake), Status::Interrupted);
    assert_eq!(story.received(lead), ["origin", "busy", &a.block("A", "result of A")]);
}

#[test]
fn a_task_waits_for_its_own_children_and_for_its_agents_subagents() {
    let mut story = Story::new();
    let (_, a) = delegating(&mut story);
    let grandchild = story.delegate(a.child, "B");
    story.finish(a.child, "I will report back");
    story.finish(grandchild.child, "details");
    story.report(a.child, Report::Background(true));
    story.finish(a.child, "my subagent is on it");
    assert_eq!(story.task(&a).status, Status::Running);

    story.agent(a.child).turn = Some(Turn::Unprompted(1));
    story.report(
        a.child,
        Report::Began { turn: Turn::Unprompted(1), can_steer: false, checkpoints: false },
    );
    story.report(a.child, Report::Background(false));
    story.finish(a.child, "the real answer");
    assert_eq!(story.task(&a).result.unwrap(), "the real answer");
}

#[test]
fn a_new_turn_on_a_child_that_has_reported_opens_a_new_task() {
    let mut story = Story::new();
    let (lead, a) = delegating(&mut story);
    story.finish(lead, "delegated");
    story.finish(a.child, "one");
    story.finish(lead, "noted");
    story.send(a.child, "and another thing");
    story.finish(a.child, "two");
    let second = Task { id: lead.task_id(2), child: a.child };
    assert_eq!(story.last_received(lead), second.block("A", "two"));
    assert_eq!(story.task(&second).run_id, lead.run_id(2));
}

#[test]
fn a_cancelled_task_does_not_swallow_the_answer_to_a_follow_up() {
    let mut story = Story::new();
    let (lead, a) = delegating(&mut story);
    story.submit_only(lead, "delegated_task.cancel", json!({"taskId": a.id})).unwrap();
    story.send(a.child, "do this instead");
    story.finish(a.child, "did that");
    story.finish(lead, "waiting");
    assert_eq!(story.delivery(&a), Some(Disposed));
    assert!(story.last_received(lead).ends_with("[completed]:\ndid that"));
}

#[test]
fn a_child_at_a_usage_limit_is_unfinished_until_it_has_gone_on() {
    let mut story = Story::new();
    let (lead, a) = delegating(&mut story);
    story.finish(lead, "delegated");
    let resets_at = Some(story.now + 3_600_000);
    story.end(a.child, Outcome::UsageLimit { resets_at, message: "Limit.".into() });
    story.restart();
    assert_eq!((story.task(&a).status, story.state(lead)), (Status::Running, ThreadState::Held));

    story.wait(3_610_000);
    story.finish(a.child, "after the reset");
    assert_eq!(story.last_received(lead), a.block("A", "after the reset"));
}

#[test]
fn batch_waits_for_the_cohort_but_not_for_ever() {
    let mut story = Story::with(|config| config.delivery = "batch".into());
    let (lead, a) = delegating(&mut story);
    story.delegate(lead, "B");
    story.finish(lead, "delegated");
    story.finish(a.child, "one");
    story.wait(BATCH_WAIT_MS - 1);
    story.restart();
    assert_eq!(story.delivery(&a), Some(Pending));
    story.wait(100);
    assert_eq!(story.last_received(lead), a.block("A", "one"));
}

#[test]
fn no_policy_keeps_a_result_past_the_limit() {
    let mut story = Story::with(|config| config.delivery = "never".into());
    let (lead, a) = delegating(&mut story);
    story.finish(lead, "delegated");
    story.finish(a.child, "one");
    assert_eq!(story.core.next_timer(), Some(story.now + 3_600_000));
    story.wait(3_600_000);
    assert_eq!(story.delivery(&a), Some(Claimed));
}

#[test]
fn results_go_in_whole_while_they_fit() {
    let mut story = Story::new();
    let QueuedWake { lead, a, b, .. } = story.queued_wake();
    story.finish(b.child, &"é".repeat(8000));
    story.finish(lead, "no longer busy");
    let pointer = format!(
        "Delegated task {0} reached a terminal state. Use task_status with taskId {0} to read the result.",
        b.id
    );
    assert_eq!(story.last_received(lead), format!("{}\n\n{pointer}", a.block("A", "result of A")));
    assert_eq!(story.read(lead, &b).result.unwrap().len(), 16_000);
}

#[test]
fn a_tree_that_keeps_waking_itself_is_held_and_the_user_is_told_once() {
    let mut story = Story::with(|config| config.limits.max_unattended_wakes = 1);
    let QueuedWake { lead, b, .. } = story.queued_wake();
    story.finish(lead, "no longer busy");
    story.finish(lead, "noted A");
    story.finish(b.child, "result of B");
    story.restart();
    assert_eq!(story.hold(lead), Some(HoldReason::Budget));

    story.tell(lead, "queue.resume");
    story.finish(lead, "noted B");
    let events = Vec::from_iter(story.notifications.iter().map(|it| it.event));
    assert_eq!(events, [NotificationKind::Held, NotificationKind::Finished]);
}

#[test]
fn a_waiting_lead_cannot_starve_its_own_task() {
    let mut story = Story::with(|config| config.limits.max_running = 1);
    let (lead, a) = delegating(&mut story);
    let b = story.delegate(lead, "B");
    assert_eq!(
        [story.state(a.child), story.state(b.child)],
        [ThreadState::Running, ThreadState::WaitingForSlot]
    );
    story.finish(a.child, "one");
    assert_eq!(story.state(b.child), ThreadState::Running);
}

#[test]
fn a_deleted_child_reports_first() {
    let mut story = Story::new();
    let (lead, a) = delegating(&mut story);
    story.tell(a.child, "thread.delete");
    story.finish(lead, "waiting");
    assert!(story.last_received(lead).contains("[interrupted]"));
}

#[test]
fn a_wake_that_hit_a_usage_limit_keeps_its_results_when_it_is_restarted() {
    let mut story = Story::new();
    let wake = story.queued_wake();
    story.finish(wake.lead, "no longer busy");
    story.end(wake.lead, Outcome::UsageLimit { resets_at: None, message: "Limit.".into() });
    story.send_as("restart_active", wake.lead, "be brief");
    story.tell(wake.lead, "queue.resume");
    let both = format!("{}\n\nbe brief", wake.a.block("A", "result of A"));
    assert!(story.last_received(wake.lead).ends_with(&both));
}

#[test]
fn a_cancelled_task_does_not_swallow_the_answer_to_a_message_that_is_resumed() {
    let mut story = Story::new();
    let lead = story.thread();
    story.send(lead, "plan");
    let task = story.delegate(lead, "A");
    story.finish(lead, "delegated");
    story.send(task.child, "a follow-up");
    story.submit_only(lead, "delegated_task.cancel", json!({"taskId": task.id})).unwrap();
    story.tell(task.child, "queue.resume");
    story.finish(task.child, "an answer");
    assert!(story.last_received(lead).ends_with("an answer"));
}

#[test]
fn reading_a_delivered_result_acknowledges_it_for_good() {
    let mut story = Story::new();
    let QueuedWake { lead, a, .. } = story.queued_wake();
    story.finish(lead, "no longer busy");
    story.finish(lead, "noted");
    story.send(lead, "look again");
    story.read(lead, &a);
    story.fail(lead);
    assert_eq!((story.delivery(&a), story.queue(lead).len()), (Some(Acknowledged), 0));
}

#[test]
fn settling_disposes_of_cohorts_that_a_stop_had_closed() {
    let mut story = Story::new();
    let QueuedWake { lead, origin, .. } = story.queued_wake();
    story.tell(lead, "thread.stop");
    assert_eq!(story.cohort(&origin).0, Disposition::Stopped);
    story.tell(lead, "thread.settle");
    assert_eq!(story.cohort(&origin).0, Disposition::Disposed);
}
