//! How results reach the parent. `scenarios` has longer cases.

use std::time::Instant;

use rouse_api::DeliveryState::{Acknowledged, Claimed, Delivered, Pending};
use rouse_api::{Disposition, HoldReason, Status, ThreadState};
use serde_json::json;

use crate::harness::{Rouse, Signal};

const BATCH: &str = "[policies]\ndelivery = 'batch'\n";

fn pointer(id: &str) -> String {
    format!(
        "Delegated task {id} reached a terminal state. \
         Use task_status with taskId {id} to read the result."
    )
}

#[test]
fn a_wake_leaves_out_a_title_that_is_missing() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let (_, turn) = lead.begin("plan");
    let (task, child) = lead.delegate_with("review", |task| task.title = None);
    turn.finish("delegated");
    child.finish("two findings\n");
    let wake = task.wake();
    assert_eq!(wake.text, format!("Delegated task {} [completed]:\ntwo findings\n", task.id));
    assert_eq!(wake.session, turn.session);
}

#[test]
fn a_result_that_does_not_fit_is_pointed_to_and_never_cut() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let (_, turn) = lead.begin("plan");
    let results = ["é".repeat(5000), "ü".repeat(5000), "short".into()];
    let [a, b, c] = [0, 1, 2].map(|n| {
        let (task, child) = lead.delegate_with(&n.to_string(), |task| task.title = None);
        task.finish(&child, &results[n]);
        task
    });
    turn.finish("delegated");

    let wake = a.wake();
    let whole = |id, result| format!("Delegated task {id} [completed]:\n{result}");
    let blocks = [whole(&a.id, &results[0]), pointer(&b.id), whole(&c.id, &results[2])];
    assert_eq!(wake.text, blocks.join("\n\n"));
    assert_eq!(wake.tool("task_status", json!({"taskId": b.id})).unwrap()["result"], results[1]);
}

#[test]
fn a_wake_that_a_person_interrupts_counts_as_delivered() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    setup.busy_turn.finish("done");
    setup.a.wake();
    setup.wake.await_status(Status::Running);
    assert_eq!(setup.a.delivery(), Some(Claimed));

    setup.wake.interrupt().unwrap();
    setup.wake.await_status(Status::Interrupted);
    assert_eq!((setup.a.delivery(), setup.lead.queue().len()), (Some(Delivered), 0));
}

#[test]
fn a_wake_that_ends_before_its_prompt_was_sent_is_owed_again() {
    let rouse = Rouse::with_config("[limits]\nmax_idle_agents = 0");
    let lead = rouse.thread();
    let (_, turn) = lead.begin("plan");
    let (task, child) = lead.delegate("review");
    turn.finish("delegated");
    turn.agent.await_exit();
    rouse.agents.behave(|agents| agents.stalls_at = Some("session/load"));
    child.finish("two findings");
    let starting = rouse.agents.process_sent("session/load");

    rouse.agents.behave(|agents| agents.stalls_at = None);
    lead.runs()[1].interrupt().unwrap();
    lead.runs()[1].await_status(Status::Interrupted);
    starting.unstall();
    task.wake().finish("noted");
    lead.await_idle();
    assert_eq!(lead.statuses(), [Status::Completed, Status::Interrupted, Status::Completed]);
}

#[test]
fn a_failed_wake_is_sent_again_with_what_finished_meanwhile() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    setup.busy_turn.finish("done");
    let first = setup.a.wake();
    setup.finish_b();
    first.fail("no luck");
    setup.wake.await_failure();
    assert_eq!(setup.lead.held_for(), Some(HoldReason::RunFailed));

    setup.lead.resume();
    let second = setup.a.wake();
    assert!(second.text.contains("result of A") && second.text.contains("result of B"));
    second.finish("noted");
    setup.lead.await_idle();
    setup.origin.assert_cohort(Disposition::Open, 3);
}

#[test]
fn reading_a_result_takes_it_out_of_the_wake_unless_the_reader_fails() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    let read = |id: &str| setup.busy_turn.tool("task_status", json!({"taskId": id})).unwrap();
    let delivery = || setup.a.get().completion_delivery.map(|d| (d.state, d.observed_by_run_id));
    assert_eq!((&read(&setup.b.id)["status"], setup.b.delivery()), (&json!("running"), None));
    setup.finish_b();

    assert_eq!(read(&setup.a.id)["result"], "result of A");
    assert_eq!(delivery(), Some((Acknowledged, Some(setup.busy.id.clone()))));
    assert!(!setup.wake.prompt().text.contains("result of A"));
    read(&setup.b.id);
    setup.wake.assert_cancelled_once();
    setup.origin.assert_cohort(Disposition::Open, 2);

    setup.busy_turn.fail("no luck");
    setup.busy.await_failure();
    assert_eq!((delivery(), setup.b.delivery()), (Some((Claimed, None)), Some(Claimed)));
}

#[test]
fn batch_wakes_once_the_whole_cohort_has_finished() {
    let rouse = Rouse::with_config(BATCH);
    let lead = rouse.thread();
    let [(a, a_turn), (b, b_turn)] = lead.delegate_and_end_turn(["A", "B"]);
    a.finish(&a_turn, "result of A");
    assert_eq!(a.delivery(), Some(Pending));
    assert_eq!(lead.explain().state, ThreadState::WaitingForChildren);

    b_turn.finish("result of B");
    assert!(b.wake().text.contains("result of A"));
}

#[test]
fn batch_is_asked_again_when_the_last_sibling_is_cancelled() {
    let rouse = Rouse::with_config(BATCH);
    let lead = rouse.thread();
    let [(a, a_turn), (b, _)] = lead.delegate_and_end_turn(["A", "B"]);
    a.finish(&a_turn, "result of A");
    assert_eq!((a.delivery(), lead.runs().len()), (Some(Pending), 1));

    b.cancel().unwrap();
    assert!(a.wake().text.ends_with("result of A"));
}

#[test]
fn a_wait_ends_by_the_policys_limit_or_the_daemons_also_across_a_crash() {
    let limits =
        ["[policies.settings.batch]\nmax_wait_ms = 500", "[limits]\nmax_wake_delay_ms = 500"];
    for (limit, crash) in limits.into_iter().flat_map(|limit| [(limit, false), (limit, true)]) {
        let rouse = Rouse::with_config(&format!("{BATCH}{limit}"));
        let lead = rouse.thread();
        let [(a, a_turn), (b, _)] = lead.delegate_and_end_turn(["A", "B"]);
        let before_the_result = Instant::now();
        a.finish(&a_turn, "result of A");
        if crash {
            rouse.restart(Signal::KILL);
        }
        a.wake();
        // A slow machine can only lengthen the wait. The daemon counts in whole milliseconds.
        assert!(before_the_result.elapsed().as_millis() >= 499, "it did not wait");
        assert_eq!(b.get().status, Status::Running);
    }
}
