//! Tasks: when they may start, when they are finished, and what they report.

use rouse_api::DeliveryState::{Claimed, Delivered, Disposed};
use rouse_api::RefusalCode::{LimitExceeded, ParentNotActive};
use rouse_api::Status::{Cancelled, Completed, Failed, Interrupted, Running};
use rouse_api::{Disposition, NodeKind, PolicyChoice, ThreadState};
use serde_json::json;

use crate::harness::{Rouse, Thread};

#[test]
fn a_child_gets_the_tasks_text_alone_and_inherits_its_parents_set_up() {
    let rouse = Rouse::start();
    let lead = rouse.thread_with(|thread| {
        thread.name = Some("login".into());
        thread.policies =
            Some(PolicyChoice { ordering: Some("fifo".into()), ..Default::default() });
    });
    let (run, turn) = lead.begin("plan");
    let (task, child_turn) = lead.delegate("review");
    assert_eq!(child_turn.text, "work on review");
    assert_ne!(child_turn.session, turn.session);

    let (parent, child) = (lead.view().thread, task.child().view().thread);
    assert_eq!((&*child.name, child.parent_thread_id), ("login/1", Some(parent.id)));
    assert_eq!(
        (child.model_selection, child.cwd, child.project_id, child.policies),
        (parent.model_selection, parent.cwd, parent.project_id, parent.policies)
    );
    assert_eq!((&task.get().run_id, task.get().status, task.delivery()), (&run.id, Running, None));
    assert_eq!(run.nodes(NodeKind::Task)[0].task_id, Some(task.id));
    run.assert_cohort(Disposition::Open, 1);
}

#[test]
fn delegating_needs_an_active_run_that_is_not_being_stopped() {
    let rouse = Rouse::with_config("[limits]\ninterrupt_grace_ms = 600000");
    rouse.agents.behave(|agents| agents.ignores_cancel = true);
    let lead = rouse.thread();
    assert_eq!(lead.try_delegate("early", |_| {}).unwrap_err().code, ParentNotActive);
    lead.begin("plan");
    lead.stop();
    assert_eq!(lead.try_delegate("late", |_| {}).unwrap_err().code, ParentNotActive);
}

#[test]
fn depth_and_open_tasks_are_limited_in_each_tree() {
    let rouse = Rouse::with_config("[limits]\nmax_depth = 2\nmax_open_tasks = 3");
    let refusal = |thread: &Thread| thread.try_delegate("more", |_| {}).unwrap_err().code;
    let lead = rouse.thread();
    lead.begin("plan");
    let child = lead.delegate("child").0.child();
    let grandchild = child.delegate("grandchild").0.child();
    assert_eq!(refusal(&grandchild), LimitExceeded);

    let (third, turn) = lead.delegate("third");
    assert_eq!((refusal(&lead), refusal(&child)), (LimitExceeded, LimitExceeded));
    rouse.thread().begin("another tree").0.thread.delegate("its own");
    third.finish(&turn, "done");
    lead.delegate("fourth");
}

#[test]
fn the_result_is_the_last_message_with_any_text() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    lead.begin("plan");
    let (task, child) = lead.delegate("review");
    for (call, text) in [("first", "Let me look."), ("second", "Two findings.")] {
        child.say(text);
        child.update(json!({"sessionUpdate": "tool_call", "toolCallId": call, "title": "Read"}));
    }
    task.finish(&child, "");
    assert_eq!(task.get().result.unwrap(), "Two findings.");

    let (silent, child) = lead.delegate("silence");
    silent.finish(&child, "");
    assert!(silent.get().result.unwrap().contains("no answer"), "{:#?}", silent.get());
}

#[test]
fn every_way_of_ending_reports_to_the_parent() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    lead.begin("plan");
    let ends = |title: &str, status, end: &dyn Fn(Thread, crate::harness::Turn)| {
        let (task, turn) = lead.delegate(title);
        end(task.child(), turn);
        task.await_delivery(Claimed);
        let wake = lead.queue()[0].prompt().text;
        assert!(wake.contains(&format!("{} ({title}) [{status}]:\n", task.id)), "{wake}");
        task.get().result.unwrap()
    };

    assert!(ends("failure", Failed, &|_, turn| turn.fail("no luck")).contains("no luck"));
    ends("crash", Failed, &|_, turn| turn.crash());
    ends("interrupt", Interrupted, &|child, _| drop(child.runs()[0].interrupt().unwrap()));
    ends("stop", Interrupted, &|child, _| drop(child.stop()));
    ends("archive", Interrupted, &|child, _| drop(child.archive()));
    ends("failure with a queue", Failed, &|child, turn| {
        child.send("next");
        turn.fail("no luck");
    });

    let (deleted, _) = lead.delegate("delete");
    deleted.child().delete();
    deleted.await_delivery(Claimed);
}

#[test]
fn a_task_whose_only_run_is_cancelled_reports_that() {
    let rouse = Rouse::with_config("[limits]\nmax_running = 1");
    let lead = rouse.thread();
    lead.begin("plan");
    lead.delegate("takes the slot");
    let task = lead.try_delegate("never starts", |_| {}).unwrap();
    task.child().queue()[0].cancel().unwrap();
    assert_eq!((task.get().status, task.delivery()), (Cancelled, Some(Claimed)));
}

#[test]
fn a_task_is_unfinished_while_its_child_has_queued_work() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    lead.begin("plan");
    let (task, first) = lead.delegate("review");
    task.child().send("and the tests");
    task.child().hold();
    first.finish("the code is fine");
    task.child().await_state(ThreadState::Held);
    assert_eq!(task.get().status, Running);

    task.child().resume();
    task.finish(&rouse.agents.turn("and the tests"), "the tests are not");
    assert_eq!(task.get().result.unwrap(), "the tests are not");
}

#[test]
fn a_task_waits_for_its_own_tasks_and_their_results() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let (_, turn) = lead.begin("plan");
    let (task, child) = lead.delegate("review");
    let (subtask, grandchild) = task.child().delegate("detail");
    turn.finish("delegated");
    child.finish("I will report back");
    task.child().await_state(ThreadState::WaitingForChildren);

    grandchild.finish("details");
    let woken = subtask.wake();
    assert_eq!(task.get().status, Running);
    woken.finish("the real answer");
    assert!(task.wake().text.ends_with("[completed]:\nthe real answer"));
}

#[test]
fn a_new_turn_on_a_child_that_has_reported_is_a_new_task() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    setup.busy_turn.finish("done");
    setup.a.wake().finish("noted");
    setup.a.await_delivery(Delivered);

    let (_, turn) = setup.a.child().begin("one more thing");
    let again = setup.lead.view().tasks.into_iter().find(|task| task.run_id == setup.wake.id);
    let again = setup.lead.task(again.expect("a task of the latest run").id);
    turn.finish("a second result");
    assert!(again.wake().text.ends_with("a second result"));
    assert_eq!(setup.a.get().result.unwrap(), "result of A");
}

#[test]
fn cancelling_a_task_stops_its_descendants_and_spares_its_sibling() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    let (_, grandchild) = setup.b.child().delegate("detail");

    setup.b.cancel().unwrap();
    setup.b_turn.await_cancel();
    grandchild.await_cancel();
    setup.busy_turn.finish("done");
    let wake = setup.a.wake();
    assert!(!wake.text.contains(&setup.b.id), "{}", wake.text);
    wake.finish("noted");
    setup.lead.await_idle();
    assert_eq!((setup.a.delivery(), setup.b.delivery()), (Some(Delivered), Some(Disposed)));
    assert_eq!(setup.lead.statuses(), [Completed; 3]);
    setup.origin.assert_cohort(Disposition::Open, 2);
}

#[test]
fn cancelling_a_finished_task_takes_it_out_of_the_wake() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    setup.finish_b();
    setup.a.cancel().unwrap();
    assert_eq!(setup.origin.cohort().delivery.unwrap().task_ids, [&*setup.b.id]);
    assert!(!setup.wake.prompt().text.contains("result of A"));
    assert_eq!(setup.a.get().result.unwrap(), "result of A");

    setup.b.cancel().unwrap();
    setup.wake.assert_cancelled_once();
}

#[test]
fn interrupting_the_lead_keeps_its_children_and_their_results() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let (run, _) = lead.begin("plan");
    let (task, child) = lead.delegate("review");
    run.interrupt().unwrap();
    run.await_status(Interrupted);
    child.finish("still wanted");
    assert!(task.wake().text.ends_with("still wanted"));
}

#[test]
fn a_task_added_to_a_closed_cohort_opens_it_again() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let (run, turn) = lead.begin("plan");
    let (first, child) = lead.delegate("A");
    first.finish(&child, "unwanted");
    lead.queue()[0].cancel().unwrap();
    run.assert_cohort(Disposition::Disposed, 2);

    let (second, child) = lead.delegate("B");
    run.assert_cohort(Disposition::Open, 2);
    turn.finish("delegated");
    child.finish("wanted");
    assert!(!second.wake().text.contains("unwanted"));
    assert_eq!(first.delivery(), Some(Disposed));
}

#[test]
fn a_childs_new_turn_does_not_wake_a_settled_parent() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let [(task, child)] = lead.delegate_and_end_turn(["review"]);
    child.finish("two findings");
    task.wake().finish("noted");
    lead.await_idle();
    lead.settle();

    let (run, turn) = task.child().begin("one more thing");
    turn.finish("a third finding");
    run.await_answer();
    assert_eq!((lead.explain().state, lead.runs().len()), (ThreadState::Idle, 2));
}
