//! Whole scenarios in which wakes are merged, cancelled, held and reordered.

use rouse_api::DeliveryState::{Delivered, Disposed, Pending};
use rouse_api::Status::{Cancelled, Completed, Queued, Running, Starting, Waiting};
use rouse_api::{Command, Disposition, HoldReason, RefusalCode, Role, Settled, Wake};
use serde_json::json;

use crate::harness::{FAKE, QueuedWake, Rouse, Run};

#[test]
fn cancelling_a_wake_spares_a_sibling_that_still_runs() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    let QueuedWake { lead, origin, wake, a, b, .. } = &setup;
    wake.cancel().unwrap();
    origin.assert_cohort(Disposition::Open, 2);

    setup.finish_b();
    let successor = lead.queue()[0].prompt();
    assert_eq!(successor.text, format!("Delegated task {} (B) [completed]:\nresult of B", b.id));
    assert_eq!(
        (successor.role, &*successor.created_by, &*successor.creation_source),
        (Role::User, "agent", "server")
    );
    let carried =
        Wake { parent_run_id: origin.id.clone(), generation: 2, task_ids: vec![b.id.clone()] };
    assert_eq!(successor.delegated_completion, Some(carried));

    setup.busy_turn.finish("done");
    b.wake().finish("noted");
    lead.await_idle();
    assert_eq!(lead.statuses(), [Completed, Completed, Cancelled, Completed]);
    assert_eq!((a.delivery(), b.delivery()), (Some(Disposed), Some(Delivered)));
    assert_eq!(a.get().result.unwrap(), "result of A");
    origin.assert_cohort(Disposition::Open, 3);
    wake.assert_cancelled_once();
}

#[test]
fn with_close_cohort_cancelling_a_wake_withholds_the_sibling_too() {
    let rouse = Rouse::with_config("[policies.settings.eager]\non_cancel = 'close-cohort'");
    let setup = rouse.queued_wake();
    setup.wake.cancel().unwrap();
    setup.finish_b();
    setup.busy_turn.finish("done");

    setup.lead.await_idle();
    assert_eq!(setup.lead.statuses(), [Completed, Completed, Cancelled]);
    assert_eq!((setup.a.delivery(), setup.b.delivery()), (Some(Disposed), Some(Disposed)));
    assert_eq!(setup.b.get().result.unwrap(), "result of B");
    setup.origin.assert_cohort(Disposition::Disposed, 2);
}

#[test]
fn a_sibling_that_finishes_joins_the_queued_wake() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    let QueuedWake { lead, wake, a, b, .. } = &setup;
    lead.send("a later message");
    let position = wake.get().queue_position;
    setup.finish_b();
    assert_eq!((lead.queue().len(), wake.get().queue_position), (2, position));
    let delivery = setup.origin.cohort().delivery.unwrap();
    assert_eq!((delivery.generation, delivery.task_ids), (1, vec![a.id.clone(), b.id.clone()]));

    setup.busy_turn.finish("done");
    let turn = a.wake();
    assert_eq!(
        turn.text,
        format!(
            "Delegated task {} (A) [completed]:\nresult of A\n\n\
             Delegated task {} (B) [completed]:\nresult of B",
            a.id, b.id
        )
    );
    turn.finish("noted");
    wake.await_status(Completed);
    assert_eq!((a.delivery(), b.delivery()), (Some(Delivered), Some(Delivered)));
    setup.origin.assert_cohort(Disposition::Open, 2);
}

#[test]
fn a_sibling_that_misses_the_wake_goes_into_the_next_generation() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    setup.busy_turn.finish("done");
    let first = setup.a.wake();
    setup.finish_b();
    assert_eq!((setup.b.delivery(), setup.lead.queue().len()), (Some(Pending), 0));

    first.finish("noted");
    let second = setup.b.wake();
    assert!(!second.text.contains("result of A"), "{}", second.text);
    assert!(!first.was_cancelled());
    second.finish("noted");
    setup.lead.await_idle();
    setup.origin.assert_cohort(Disposition::Open, 3);
}

#[test]
fn cancelling_the_only_wake_closes_the_cohort() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let (origin, turn) = lead.begin("plan");
    let (task, child) = lead.delegate("review");
    task.finish(&child, "two findings");
    let wake = lead.queue().remove(0);

    wake.cancel().unwrap();
    turn.finish("done");
    lead.await_idle();
    assert_eq!(lead.statuses(), [Completed, Cancelled]);
    assert_eq!(task.delivery(), Some(Disposed));
    origin.assert_cohort(Disposition::Disposed, 2);
    wake.assert_cancelled_once();
}

#[test]
fn settling_with_a_held_wake_withholds_a_late_sibling_too() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    let QueuedWake { lead, wake, a, b, .. } = &setup;
    let too_early = rouse.refusal(Command::Settle { thread_id: lead.id() });
    assert_eq!(too_early.code, RefusalCode::ThreadBusy);
    let project = lead.view().thread.project_id;
    rouse.enable(FAKE, Some(&project), false);
    setup.busy_turn.finish("done");
    setup.busy.await_status(Completed);
    assert_eq!(lead.held_for(), Some(HoldReason::ProviderDisabled));
    assert_eq!((wake.status(), wake.get().queue_held), (Queued, true));

    lead.settle();
    rouse.enable(FAKE, Some(&project), true);
    setup.finish_b();
    lead.await_idle();
    assert_eq!(lead.statuses(), [Completed, Completed, Cancelled]);
    assert_eq!(lead.view().thread.settled_override, Some(Settled::Settled));
    assert_eq!((a.delivery(), b.delivery()), (Some(Disposed), Some(Disposed)));
    assert_eq!(b.get().result.unwrap(), "result of B");
    setup.origin.assert_cohort(Disposition::Disposed, 2);
    wake.assert_cancelled_once();
}

#[test]
fn wakes_go_first_and_an_agent_reorders_the_messages_behind_them() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    // One spawning run each: siblings would share a wake.
    let tasks = ["first", "second", "third"].map(|title| {
        let (run, turn) = lead.begin(&format!("spawn the {title}"));
        let task = lead.delegate(title);
        turn.finish("spawned");
        run.await_status(Completed);
        task
    });
    let (_, turn) = lead.begin("keep busy");
    let finish = |n: usize| {
        tasks[n].0.finish(&tasks[n].1, "a result");
        lead.runs().pop().unwrap()
    };
    let (c1, c2) = (finish(0), finish(1));
    let [u, v, w] = ["U", "V", "W"].map(|text| lead.send(text));
    let reorder = |run: &Run, before: &Run| {
        let input = json!({"action": "reorder", "queuedRunId": run.id, "beforeRunId": before.id});
        turn.tool("queue", input)
    };

    let refused = reorder(&u, &c2).unwrap_err();
    assert_eq!(refused["code"], "orchestration_error");
    assert_eq!(
        refused["message"],
        "Queued messages cannot be reordered ahead of automatic completion delivery."
    );
    reorder(&v, &u).unwrap();
    let c3 = finish(2);
    let order = [&c1, &c2, &c3, &v, &u, &w];
    assert_eq!(order.map(|run| run.get().queue_position.unwrap()), [1, 2, 6, 3, 4, 5]);

    let before = rouse.sequence();
    let listed = turn.tool("queue", json!({"action": "list"})).unwrap();
    let listed = listed["items"].as_array().unwrap().iter().map(|item| &item["queuedRunId"]);
    assert_eq!(listed.collect::<Vec<_>>(), order.map(|run| &*run.id));
    assert_eq!(rouse.sequence(), before, "listing changes nothing");

    turn.finish("done");
    for (n, run) in order.iter().enumerate() {
        let next = rouse.agents.turn_after(&turn);
        assert_eq!(next.text, run.prompt().text);
        assert_eq!(lead.queue(), order[n + 1..]);
        next.finish("done");
    }
    lead.await_idle();
    assert!(!turn.was_cancelled());
    for run in order {
        assert_eq!(run.history(), [Queued, Starting, Running, Waiting, Completed]);
    }
    rouse.assert_orderly_history();
}
