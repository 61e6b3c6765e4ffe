//! Changing agents, handovers, fallbacks and retries.

use rouse_api::{AttemptReason, Failure, FailureClass, HoldReason, RefusalCode, Status};
use serde_json::{Value, json};

use super::story::{QueuedWake, Story};
use crate::ThreadNo;
use crate::report::{Activity, Outcome, Stream};

const HOUR: u64 = 3_600_000;

fn agent(name: &str) -> Value {
    json!(rouse_api::ModelSelection::parse(name))
}

impl Story {
    fn thread_on(&mut self, agents: &[&str], retries: u32) -> ThreadNo {
        let no = self.thread_with(json!({"retries": retries}));
        self.move_to(no, agents);
        no
    }

    fn move_to(&mut self, no: ThreadNo, agents: &[&str]) {
        let fallbacks = Vec::from_iter(agents[1..].iter().map(|name| agent(name)));
        let change = json!({"modelSelection": agent(agents[0]), "fallbacks": fallbacks});
        self.command(no, "thread.update", change);
    }

    fn hit_limit(&mut self, no: ThreadNo, ms: u64) {
        let resets_at = Some(self.now + ms);
        self.end(no, Outcome::UsageLimit { resets_at, message: "Limit.".into() });
    }

    /// The agent that was given the thread's live turn.
    fn speaker(&mut self, no: ThreadNo) -> Option<String> {
        let agent = self.agent(no);
        let start = agent.started.as_ref().filter(|_| agent.turn.is_some())?;
        Some(start.model.iter().fold(start.provider.clone(), |name, model| name + ":" + model))
    }

    pub fn handover(&self, no: ThreadNo) -> String {
        let reader = self.reader();
        reader.handover(&reader.tables.thread(no).unwrap(), Vec::new()).unwrap_or_default()
    }

    fn began_anew(&mut self, no: ThreadNo) -> bool {
        let start = self.agent(no).started.as_ref().unwrap();
        start.needs_handover && start.session.is_none()
    }
}

#[test]
fn a_switch_waits_for_the_next_turn_and_keeps_the_queue_and_owed_results() {
    let mut story = Story::new();
    let QueuedWake { lead, a, b, .. } = story.queued_wake();
    story.move_to(lead, &["other"]);
    assert_eq!(story.speaker(lead).unwrap(), "agent");

    story.finish(lead, "I chose Postgres.");
    assert_eq!((story.speaker(lead).unwrap(), story.began_anew(lead)), ("other".into(), true));
    assert_eq!(story.last_received(lead), a.block("A", "result of A"));
    let handover = story.handover(lead);
    for told in ["User: origin", "User: busy", "Agent: I chose Postgres.", &b.id, "thread_read"] {
        assert!(handover.contains(told), "{told} is not in {handover}");
    }
    assert!(!handover.contains("result of A"), "{handover}");

    story.finish(lead, "noted");
    story.send(lead, "more");
    assert!(!story.agent(lead).started.as_ref().unwrap().needs_handover);
}

#[test]
fn a_thread_that_is_moved_back_in_time_keeps_its_session() {
    let mut story = Story::new();
    let thread = story.thread();
    story.send(thread, "one");
    story.finish(thread, "done");
    story.move_to(thread, &["other"]);
    story.move_to(thread, &["agent"]);
    story.send(thread, "two");
    assert!(!story.began_anew(thread));
}

#[test]
fn a_handover_is_bounded_and_has_the_first_and_the_latest_request() {
    let mut story = Story::new();
    story.reload_every = 1000;
    let thread = story.thread();
    for turn in 0..250 {
        story.send(thread, &format!("ask {turn} {} end {turn}.", "é".repeat(turn % 7 * 900)));
        story.act(thread, Activity::Plan(format!("step {turn}")));
        story.finish(thread, &format!("answer {turn} {}", "word ".repeat(turn % 5 * 400)));
    }
    let handover = story.handover(thread);
    assert!(handover.len() < 40_000, "{}", handover.len());
    for told in ["ask 0 ", "ask 249 ", "end 249.", "answer 249 ", "step 249", "left out"] {
        assert!(handover.contains(told), "{told}");
    }
}

#[test]
fn a_cut_run_goes_on_with_the_first_free_fallback_and_new_work_returns_after_the_reset() {
    let mut story = Story::new();
    let thread = story.thread_on(&["a", "b", "c"], 0);
    let run = story.send(thread, "job");
    let half = Activity::Text { stream: Stream::Message, id: "1".into(), text: "half".into() };
    story.act(thread, half);
    story.hit_limit(thread, HOUR);
    assert_eq!(story.speaker(thread).unwrap(), "b");
    assert!(story.handover(thread).contains("Agent: half"));
    story.finish(thread, "done");
    let reasons = Vec::from_iter(story.view(thread).attempts.iter().map(|it| it.reason));
    assert_eq!(reasons, [AttemptReason::Initial, AttemptReason::UsageLimit]);
    assert_eq!(story.status(&run), Status::Completed);

    let fresh = story.thread_on(&["a", "c"], 0);
    story.send(fresh, "new work");
    assert_eq!(story.speaker(fresh).unwrap(), "c");

    story.wait(2 * HOUR);
    story.send(thread, "later");
    assert_eq!(story.speaker(thread).unwrap(), "a");
}

#[test]
fn with_no_agent_free_a_run_waits_for_the_earliest_reset() {
    let mut story = Story::new();
    let thread = story.thread_on(&["a", "b", "c"], 0);
    story.send(thread, "job");
    [3, 1, 2].into_iter().for_each(|hours| story.hit_limit(thread, hours * HOUR));
    story.restart();
    assert_eq!((story.hold(thread), story.speaker(thread)), (Some(HoldReason::UsageLimit), None));
    story.wait(HOUR + 10_000);
    assert_eq!(story.speaker(thread).unwrap(), "b");
}

#[test]
fn moving_a_thread_continues_its_cut_run_at_once() {
    let mut story = Story::new();
    let thread = story.thread();
    story.send(thread, "job");
    story.hit_limit(thread, HOUR);
    story.move_to(thread, &["other"]);
    assert_eq!(story.speaker(thread).unwrap(), "other");
}

#[test]
fn a_limit_is_that_of_the_agent_that_had_the_turn() {
    let mut story = Story::new();
    let thread = story.thread();
    story.send(thread, "job");
    story.move_to(thread, &["other"]);
    story.hit_limit(thread, HOUR);
    assert_eq!(story.speaker(thread).unwrap(), "other");
    assert_eq!(story.reader().provider_holds("agent").len(), 1);
}

#[test]
fn a_limit_on_one_model_holds_only_its_threads_and_the_session_goes_on_with_another() {
    let mut story = Story::new();
    let threads = [&["a:big", "a:small"][..], &["a:big"], &["a"]].map(|it| story.thread_on(it, 0));
    story.send(threads[0], "job");
    story.hit_limit(threads[0], HOUR);
    threads[1..].iter().for_each(|&no| drop(story.send(no, "job")));
    let speakers = threads.map(|no| story.speaker(no));
    assert_eq!(speakers, [Some("a:small".into()), None, Some("a".into())]);
    assert!(!story.began_anew(threads[0]));
}

#[test]
fn a_policy_that_gives_up_or_fails_leaves_the_run_to_wait_for_its_own_reset() {
    for policy in ["give-up", "broken"] {
        let mut story = Story::with(|config| config.recovery_policy = policy.into());
        let thread = story.thread_on(&["a", "b"], 3);
        let run = story.send(thread, "job");
        story.hit_limit(thread, HOUR);
        assert_eq!(story.speaker(thread), None);
        story.wait(2 * HOUR);
        assert_eq!(story.speaker(thread).unwrap(), "a");
        story.fail(thread);
        assert_eq!(story.status(&run), Status::Failed);
    }
}

#[test]
fn a_task_inherits_retries_and_fallbacks_and_its_parent_hears_only_of_the_end() {
    let mut story = Story::new();
    let lead = story.thread_on(&["a", "b"], 1);
    story.send(lead, "lead");
    let task = story.delegate(lead, "A");
    story.finish(lead, "delegated");
    for provider in ["a", "b"] {
        assert_eq!(story.speaker(task.child).unwrap(), provider);
        story.fail(task.child);
        assert_eq!(story.hold(task.child), Some(HoldReason::Retrying));
        story.restart();
        story.wait(60_000);
        assert_eq!(story.speaker(task.child).unwrap(), provider);
        assert_eq!((story.task(&task).status, story.received(lead).len()), (Status::Running, 1));
        story.fail(task.child);
    }
    assert_eq!((story.task(&task).status, story.received(lead).len()), (Status::Failed, 2));
}

#[test]
fn a_full_context_goes_on_in_a_new_session() {
    for retries in [0, 1] {
        let mut story = Story::new();
        let thread = story.thread_on(&["a"], retries);
        story.send(thread, "job");
        story.end(thread, Outcome::Failed(Failure::new(FailureClass::ContextFull, "Too long.")));
        story.tell(thread, "run.retry");
        assert!(story.began_anew(thread) && story.speaker(thread).is_some());
    }
}

#[test]
fn retries_end_at_the_limit_on_attempts() {
    let mut story = Story::new();
    let thread = story.thread_on(&["a", "b"], 31);
    let run = story.send(thread, "job");
    while story.status(&run) != Status::Failed {
        story.fail(thread);
        story.wait(24 * HOUR);
    }
    assert_eq!(story.view(thread).attempts.len(), 32);
}

#[test]
fn a_retry_by_hand_goes_before_the_queue_and_only_after_a_failure() {
    let mut story = Story::new();
    let thread = story.thread();
    story.send(thread, "job");
    story.send(thread, "next");
    story.fail(thread);
    story.tell(thread, "run.retry");
    story.finish(thread, "done");
    story.finish(thread, "done");
    assert_eq!(story.received(thread), ["job", "job", "next"]);
    let refusal = story.submit_only(thread, "run.retry", json!({})).unwrap_err();
    assert_eq!(refusal.code, RefusalCode::RunNotFailed);
}
