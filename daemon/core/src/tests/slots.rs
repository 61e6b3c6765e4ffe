//! Who gets a slot, and when.

use rouse_api::ThreadState::{Running, WaitingForApproval, WaitingForSlot};
use rouse_api::{Decision, Payload, PluginKind, RequestKind};
use serde_json::json;

use super::story::Story;
use crate::decide::MAX_ASKING;
use crate::policy::VISIBLE_WORK;
use crate::report::{Activity, AgentRequest};
use crate::{ThreadNo, input};

fn with_one_slot() -> Story {
    Story::with(|config| config.limits.max_running = 1)
}

impl Story {
    /// A new thread that has been sent a message.
    fn sent(&mut self, fields: serde_json::Value) -> ThreadNo {
        let no = self.thread_with(fields);
        self.send(no, "work");
        no
    }

    fn asks_a_person(&mut self, no: ThreadNo) {
        let (id, kind, title) = ("q".into(), RequestKind::Command, "May I?".into());
        let (command, paths, diff, questions) = Default::default();
        self.act(
            no,
            Activity::Request(AgentRequest {
                id,
                kind,
                title,
                command,
                cwd: None,
                paths,
                diff,
                questions,
            }),
        );
        self.catch_up();
    }

    fn schedule_by(&mut self, policy: &str) {
        let config = crate::CoreConfig { scheduling: policy.into(), ..self.core.config.clone() };
        self.apply(input::Reconfigure { config });
        self.catch_up();
    }

    /// Finishes each run as it starts, and returns the threads in that order.
    fn order_of_work(&mut self) -> Vec<ThreadNo> {
        std::iter::from_fn(|| {
            let no = *self.core.running.first()?;
            self.finish(no, "done");
            Some(no)
        })
        .collect()
    }

    fn why_waiting(&self, no: ThreadNo) -> String {
        let slots = self.core.slots();
        self.reader().with_slots(&slots).explain(&format!("th{no}")).unwrap().summary
    }
}

#[test]
fn a_higher_priority_goes_first_and_then_the_older_even_across_a_restart() {
    let mut story = with_one_slot();
    let [busy, low, old, new, urgent] = [0, -1, 0, 0, 5].map(|priority| {
        story.wait(1);
        story.sent(json!({"priority": priority}))
    });
    story.restart();
    assert!(story.why_waiting(low).ends_with("this is 4th in line."));
    assert_eq!(story.order_of_work(), [busy, urgent, old, new, low]);
}

#[test]
fn a_new_priority_moves_a_waiting_thread_and_its_tasks() {
    let mut story = with_one_slot();
    let lead = story.sent(json!({"priority": 1}));
    let [a, b] = ["A", "B"].map(|title| story.delegate(lead, title).child);
    assert_eq!(story.view(b).thread.priority, 1);
    let other = story.sent(json!({"priority": 2}));
    story.finish(lead, "delegated");
    story.command(lead, "thread.update", json!({"priority": 3}));
    assert_eq!(story.order_of_work(), [a, lead, b, lead, other]);
}

#[test]
fn a_wake_passes_new_work_of_its_own_priority_only() {
    let mut story = with_one_slot();
    let lead = story.sent(json!({}));
    let task = story.delegate(lead, "A");
    story.finish(lead, "delegated");
    let [plain, urgent] = [0, 1].map(|priority| story.sent(json!({"priority": priority})));
    story.wait(1);
    assert_eq!(story.order_of_work(), [task.child, urgent, lead, plain]);
}

#[test]
fn a_long_queue_takes_turns_with_other_threads() {
    let mut story = with_one_slot();
    let talker = story.sent(json!({}));
    story.send(talker, "more");
    story.wait(1);
    let other = story.sent(json!({}));
    story.wait(1);
    assert_eq!(story.order_of_work(), [talker, other, talker]);
}

#[test]
fn a_run_that_asks_gives_up_its_slot_and_goes_on_past_the_limit() {
    let mut story = with_one_slot();
    let [a, b, c] = [(); 3].map(|()| story.sent(json!({})));
    story.asks_a_person(a);
    assert_eq!([a, b, c].map(|no| story.state(no)), [WaitingForApproval, Running, WaitingForSlot]);

    let request = story.reader().pending_requests().remove(0).id;
    story.command(
        a,
        "runtime-request.respond",
        json!({"requestId": request, "decision": "accept"}),
    );
    story.finish(b, "done");
    assert_eq!([a, c].map(|no| story.state(no)), [Running, WaitingForSlot]);
}

#[test]
fn only_so_many_agents_are_started_to_wait_for_a_person() {
    let mut story = with_one_slot();
    for _ in 0..=MAX_ASKING {
        let no = story.sent(json!({}));
        story.asks_a_person(no);
    }
    let last = story.sent(json!({}));
    assert_eq!(story.state(last), WaitingForSlot);
}

#[test]
fn an_unanswered_request_is_declined_and_the_agent_is_told_why() {
    for can_steer in [false, true] {
        let mut story = Story::new();
        story.can_steer = can_steer;
        let no = story.sent(json!({"declineAfterMs": 600_000}));
        story.asks_a_person(no);
        story.wait(599_999);
        assert_eq!(story.state(no), WaitingForApproval);
        story.wait(1);
        assert_eq!(story.view(no).runtime_requests[0].decision, Some(Decision::Decline));
        if can_steer {
            story.take_steer(no);
        } else {
            story.finish(no, "I may not");
            story.send(no, "next");
        }
        assert!(story.last_received(no).contains("nobody answered within 10m"), "{can_steer}");
        story.finish(no, "done");
        story.send(no, "later");
        assert_eq!(story.last_received(no), "later");
    }
}

#[test]
fn a_request_is_declined_in_time_though_the_clock_is_set_back() {
    let mut story = Story::new();
    let no = story.sent(json!({"declineAfterMs": 600_000}));
    story.asks_a_person(no);
    story.wait(599_999);
    story.now -= 3_600_000;
    story.apply(crate::input::ClockSetBack { by_ms: 3_600_000 });
    assert_eq!(story.state(no), WaitingForApproval);
    story.wait(1);
    assert_eq!(story.view(no).runtime_requests[0].decision, Some(Decision::Decline));
}

#[test]
fn a_policy_that_waits_says_why_and_is_asked_again_when_a_run_ends() {
    let mut story = Story::with(|config| config.scheduling = "solo".into());
    let [a, b] = [(); 2].map(|()| story.sent(json!({})));
    assert_eq!(
        story.why_waiting(b),
        "thread-2 waits for a slot: the scheduling policy `solo` waits (because); this is 1st in line."
    );
    story.finish(a, "done");
    assert_eq!((story.state(b), story.core.next_timer()), (Running, None));
}

#[test]
fn no_policy_holds_back_an_owed_child_or_an_overdue_wake() {
    let mut story = Story::with(|config| config.limits.max_wake_delay_ms = 1000);
    let lead = story.sent(json!({}));
    story.schedule_by("never");
    let [a, b] = ["A", "B"].map(|title| story.delegate(lead, title).child);
    assert_eq!([a, b].map(|no| story.state(no)), [Running, WaitingForSlot]);

    story.finish(lead, "delegated");
    story.finish(a, "result of A");
    story.wait(999);
    assert_eq!(story.state(lead), WaitingForSlot);
    story.wait(1);
    assert!(story.last_received(lead).contains("result of A"));
}

#[test]
fn a_policy_that_fails_is_reported_and_priority_decides() {
    let mut story = with_one_slot();
    story.schedule_by("broken");
    let [busy, plain, urgent] = [0, 0, 1].map(|priority| story.sent(json!({"priority": priority})));
    assert_eq!(story.order_of_work(), [busy, urgent, plain]);
    let is_fault =
        |it: &&Payload| matches!(it, Payload::PolicyFailed { kind: PluginKind::Scheduling, .. });
    assert_eq!(story.history.events.iter().filter(is_fault).count(), 3);
}

#[test]
fn of_a_long_line_the_policy_sees_the_front_and_the_head_of_each_project() {
    let mut story = Story::with(|config| config.scheduling = "never".into());
    (0..VISIBLE_WORK + 2).for_each(|_| _ = story.sent(json!({"projectId": "large"})));
    story.sent(json!({"projectId": "small", "priority": -1}));
    let shown = &story.core.line.deferral.as_ref().unwrap().hook.waiting;
    assert_eq!(shown.len(), VISIBLE_WORK);
    assert_eq!([&shown[0].id, &shown[VISIBLE_WORK - 1].project], ["th1", "small"]);
}
