//! A provider that says to come back later.

use rouse_api::{DeliveryState, HoldReason, Status, ThreadState};

use crate::harness::{Rouse, Signal, Thread, until};

const FOR_A_MOMENT: &str = "Usage limit reached. Try again in 1s.";
const FOR_HOURS: &str = "Usage limit reached. Try again in 5h.";

/// Reads the event log, since a short hold may be over before the test sees it.
fn was_held_for_a_limit(thread: &Thread) -> bool {
    thread.rouse.events_after(0).iter().any(|event| {
        event.payload["id"] == thread.id && event.payload["hold"]["reason"] == "usage_limit"
    })
}

#[test]
fn the_cut_run_continues_at_the_reset_and_then_the_queue_in_order() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (_, turn) = thread.begin("a long job");
    let queued = ["first", "second", "third"];
    queued.iter().for_each(|text| drop(thread.send(text)));
    rouse.agents.on_prompt(|turn| turn.finish("done"));

    turn.fail(FOR_A_MOMENT);
    thread.await_idle();
    assert!(was_held_for_a_limit(&thread));
    assert_eq!(thread.statuses(), [Status::Completed; 4]);
    let prompts = rouse.agents.prompts();
    assert!(prompts[1].ends_with("\na long job"), "{prompts:#?}");
    assert_eq!(prompts[2..], queued);
    rouse.assert_orderly_history();
}

#[test]
fn a_limit_holds_every_thread_of_that_provider_also_across_a_crash() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (run, turn) = thread.begin("a long job");
    turn.fail(FOR_HOURS);
    thread.await_state(ThreadState::Held);
    let hold = thread.view().thread.hold.unwrap();
    assert!(hold.reason == HoldReason::UsageLimit && hold.until.is_some(), "{hold:?}");

    rouse.restart(Signal::KILL);
    let other = rouse.thread().send("another job");
    assert_eq!(thread.view().thread.hold, Some(hold));
    assert_eq!((other.thread.held_for(), other.status()), (Some(hold.reason), Status::Queued));
    assert_eq!(rouse.replay("echo").send("hello").await_answer(), "hello");

    thread.resume();
    rouse.agents.turn_after(&turn).finish("done");
    run.await_answer();
}

#[test]
fn a_reset_that_is_due_after_a_crash_still_lifts_the_hold() {
    let rouse = Rouse::start();
    let (run, turn) = rouse.thread().begin("a long job");
    turn.fail(FOR_A_MOMENT);
    until("the hold", || was_held_for_a_limit(&run.thread));
    rouse.shut_down(Signal::KILL);
    rouse.agents.on_prompt(|turn| turn.finish("done"));
    rouse.boot();
    run.await_answer();
}

#[test]
fn a_limit_with_no_known_reset_is_tried_again_later_unless_config_says_otherwise() {
    for by_itself in [true, false] {
        let rouse = Rouse::with_config(&format!("[recovery]\nafter_usage_limit = {by_itself}"));
        let thread = rouse.thread();
        thread.begin("a long job").1.fail("Quota exceeded");
        thread.await_state(ThreadState::Held);
        let hold = thread.view().thread.hold.unwrap();
        assert_eq!((hold.reason, hold.until.is_some()), (HoldReason::UsageLimit, by_itself));
    }
}

#[test]
fn a_child_that_hits_a_limit_is_not_reported_until_it_has_finished() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let [(task, child)] = lead.delegate_and_end_turn(["review"]);
    child.say("You have hit your limit");
    child.fail(FOR_HOURS);
    task.child().await_state(ThreadState::Held);
    assert_eq!((task.get().status, task.delivery()), (Status::Running, None));
    assert_eq!(lead.explain().state, ThreadState::Held);

    task.child().resume();
    rouse.agents.turn_after(&child).finish("two findings");
    task.await_delivery(DeliveryState::Claimed);
    assert_eq!(task.get().result.unwrap(), "two findings");
}

#[test]
fn a_run_that_waits_for_a_reset_can_be_stopped() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (run, turn) = thread.begin("a long job");
    turn.fail(FOR_HOURS);
    thread.await_state(ThreadState::Held);
    thread.stop();
    run.await_status(Status::Interrupted);
}
