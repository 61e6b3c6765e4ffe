//! What keeps a queue from starting, and what lifts it. Usage limits are in `faults`.

use rouse_api::HoldReason::{Budget, Manual, ProviderDisabled, RunFailed, Stopped};
use rouse_api::Status::{Completed, Interrupted, Queued};
use rouse_api::{DeliveryState, ThreadState};

use crate::harness::{FAKE, Rouse, Signal};

#[test]
fn a_manual_hold_spares_the_live_turn_and_is_lifted_by_resume_alone() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (run, turn) = thread.begin("work");
    let queued = thread.send("next");
    thread.hold();
    turn.finish("done");
    run.await_answer();
    assert_eq!((thread.explain().state, queued.get().queue_held), (ThreadState::Held, true));

    queued.cancel().unwrap();
    let later = thread.send("later");
    rouse.restart(Signal::KILL);
    assert_eq!((thread.held_for(), later.status()), (Some(Manual), Queued));
    thread.resume();
    rouse.agents.turn("later");
    assert_eq!((thread.held_for(), later.get().queue_held), (None, false));
}

#[test]
fn a_failure_or_a_stop_holds_nothing_when_nothing_is_queued() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (run, turn) = thread.begin("work");
    turn.fail("the model is unavailable");
    assert!(run.await_failure().message.contains("the model is unavailable"));
    assert_eq!(thread.held_for(), None);

    let (run, _) = thread.begin("again");
    thread.stop();
    run.await_status(Interrupted);
    assert_eq!((thread.held_for(), thread.explain().state), (None, ThreadState::Idle));
}

#[test]
fn a_hold_after_a_failure_or_a_stop_is_lifted_in_three_ways() {
    let rouse = Rouse::start();
    for reason in [RunFailed, Stopped] {
        let held = || {
            let thread = rouse.thread();
            let (_, turn) = thread.begin("work");
            let queued = thread.send("next");
            match reason {
                RunFailed => turn.fail("no luck"),
                _ => drop(thread.stop()),
            }
            thread.await_state(ThreadState::Held);
            assert_eq!((thread.held_for(), queued.get().queue_held), (Some(reason), true));
            (thread, queued, turn)
        };

        let (thread, _, turn) = held();
        thread.resume();
        assert_eq!(rouse.agents.turn_after(&turn).text, "next");

        let (thread, _, turn) = held();
        thread.begin("a correction goes first").1.finish("done");
        assert_eq!(rouse.agents.turn_after(&turn).text, "next");

        let (thread, queued, _) = held();
        queued.cancel().unwrap();
        assert_eq!(thread.held_for(), None);
    }
}

#[test]
fn a_correction_goes_before_a_failed_wakes_successor() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    setup.busy_turn.finish("done");
    setup.a.wake().fail("no luck");
    setup.wake.await_failure();
    assert_eq!(setup.lead.held_for(), Some(RunFailed));

    setup.lead.send("try another way");
    let correction = rouse.agents.turn_after(&setup.busy_turn);
    assert_eq!(correction.text, "try another way");
    correction.finish("done");
    setup.a.wake().finish("noted");
    setup.a.await_delivery(DeliveryState::Delivered);
}

#[test]
fn a_disabled_provider_holds_its_project_and_the_setting_is_stored() {
    let rouse = Rouse::start();
    let [shop, blog] = ["shop", "blog"]
        .map(|project| rouse.thread_with(|thread| thread.project_id = Some(project.into())));
    rouse.enable(FAKE, Some("shop"), false);
    assert_eq!(shop.held_for(), None, "there is no next run");
    rouse.restart(Signal::KILL);

    let waiting = shop.send("for the shop");
    let (run, turn) = blog.begin("for the blog");
    shop.resume();
    assert_eq!((shop.held_for(), waiting.status()), (Some(ProviderDisabled), Queued));

    rouse.enable(FAKE, None, false);
    let next = blog.send("more for the blog");
    turn.finish("a live turn goes on");
    run.await_status(Completed);
    assert_eq!(blog.held_for(), Some(ProviderDisabled));
    next.cancel().unwrap();
    assert_eq!(blog.held_for(), None);

    rouse.enable(FAKE, None, true);
    assert_eq!(shop.held_for(), Some(ProviderDisabled));
    rouse.enable(FAKE, Some("shop"), true);
    rouse.agents.turn("for the shop");
}

#[test]
fn each_of_several_holds_is_lifted_by_itself() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (run, turn) = thread.begin("work");
    thread.send("next");
    rouse.enable(FAKE, None, false);
    assert_eq!(thread.held_for(), Some(ProviderDisabled));
    turn.fail("no luck");
    run.await_failure();
    assert_eq!(thread.held_for(), Some(RunFailed));
    thread.hold();
    assert_eq!(thread.held_for(), Some(Manual));

    thread.resume();
    assert_eq!(thread.held_for(), Some(ProviderDisabled));
    rouse.enable(FAKE, None, true);
    rouse.agents.turn("next");
}

#[test]
fn a_spent_budget_holds_the_tree_and_resume_grants_as_much_again() {
    let rouse = Rouse::start();
    let lead = rouse.thread_with(|thread| thread.token_budget = Some(100));
    let (run, turn) = lead.begin("plan");
    let (task, child) = lead.delegate("review");
    turn.finish_spending("delegated", 50, 10);
    run.await_answer();
    child.finish_spending("two findings", 30, 10);
    task.await_delivery(DeliveryState::Claimed);
    assert_eq!((lead.held_for(), lead.explain().state), (Some(Budget), ThreadState::Held));

    lead.send("next");
    let last = lead.send("last");
    rouse.restart(Signal::KILL);
    assert_eq!(lead.held_for(), Some(Budget));
    lead.resume();
    task.wake().finish_spending("noted", 90, 9);
    rouse.agents.turn("next").finish_spending("done", 1, 0);
    lead.await_state(ThreadState::Held);
    assert_eq!((lead.held_for(), lead.queue()), (Some(Budget), vec![last]));
}

#[test]
fn a_tree_is_held_before_it_passes_its_unattended_wakes() {
    let rouse = Rouse::with_config("[limits]\nmax_unattended_wakes = 2");
    let lead = rouse.thread();
    // A turn that delegates again, as an agent would: no person writes to the tree.
    let round = |turn: crate::harness::Turn| {
        let made = turn.tool("delegate_task", serde_json::json!({"task": "dig deeper"})).unwrap();
        turn.finish("delegated");
        rouse.agents.turn("dig deeper").finish("found more");
        lead.task(made["taskId"].as_str().unwrap())
    };
    let first = round(lead.begin("research").1);
    let third = round(round(first.wake()).wake());
    lead.await_state(ThreadState::Held);
    assert_eq!((lead.held_for(), lead.runs().len()), (Some(Budget), 4));

    lead.resume();
    round(round(third.wake()).wake());
    lead.await_state(ThreadState::Held);
    assert_eq!((lead.held_for(), lead.runs().len()), (Some(Budget), 6));
}
