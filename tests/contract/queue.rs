//! Positions, order and the queue commands.

use rouse_api::RefusalCode::{LimitExceeded, PolicyRefused, RunIsWake, RunNotQueued};
use rouse_api::{DeliveryState, DispatchType, PolicyChoice};

use crate::harness::{Rouse, Run};

fn positions<const N: usize>(runs: [&Run; N]) -> [Option<u32>; N] {
    runs.map(|run| run.get().queue_position)
}

#[test]
fn a_new_entry_goes_after_the_highest_and_nothing_else_renumbers() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    let (_, turn) = thread.begin("work");
    let [a, b, c, d] = ["first", "second", "third", "fourth"].map(|text| thread.send(text));
    b.cancel().unwrap();
    d.cancel().unwrap();
    turn.finish("done");
    rouse.agents.turn("first");

    let e = thread.send("fifth");
    assert_eq!(positions([&a, &b, &c, &d, &e]), [None, None, Some(3), None, Some(4)]);
    b.assert_cancelled_once();
}

#[test]
fn a_reorder_renumbers_with_one_event_for_each_run_that_moved() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    thread.hold();
    let [a, b, c, d] = ["a", "b", "c", "d"].map(|text| thread.send(text));

    let before = rouse.sequence();
    c.move_before(Some(&b)).unwrap();
    let events = rouse.events_after(before);
    assert!(events.len() == 2 && events.iter().all(|e| e.r#type == "run.updated"), "{events:#?}");
    assert_eq!(thread.queue(), [&a, &c, &b, &d]);
    assert_eq!(d.move_before(None).unwrap().sequence, before + 2);

    c.cancel().unwrap();
    a.move_before(None).unwrap();
    assert_eq!(positions([&b, &d, &a]), [1, 2, 3].map(Some));
}

#[test]
fn an_edit_keeps_the_runs_id_and_place() {
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    thread.hold();
    let [first, second] = ["tpyo", "second"].map(|text| thread.send(text));
    first.edit("typo").unwrap();
    assert_eq!(thread.queue(), [&first, &second]);
    thread.resume();
    assert_eq!(first.await_answer(), "typo");
}

#[test]
fn only_a_queued_run_can_be_changed_and_a_wake_only_cancelled() {
    let rouse = Rouse::start();
    let setup = rouse.queued_wake();
    let message = setup.lead.send("later");
    let before = rouse.sequence();

    let cases =
        [(&setup.origin, RunNotQueued), (&setup.busy, RunNotQueued), (&setup.wake, RunIsWake)];
    for (run, code) in cases {
        let answers = [run.edit("other"), run.move_before(None), run.promote()];
        assert_eq!(answers.map(|answer| answer.unwrap_err().code), [code; 3]);
    }
    assert_eq!(setup.busy.cancel().unwrap_err().code, RunNotQueued);
    assert_eq!(message.move_before(Some(&setup.busy)).unwrap_err().code, RunNotQueued);
    assert_eq!(message.move_before(Some(&setup.wake)).unwrap_err().code, PolicyRefused);
    assert_eq!(rouse.sequence(), before);
}

#[test]
fn a_threads_own_policy_orders_its_queue() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    let (_, turn) = lead.begin("plan");
    let (task, child) = lead.delegate("review");
    let early = lead.send("early");
    task.finish(&child, "two findings");
    let wake = lead.runs().pop().unwrap();
    let late = lead.send("late");
    assert_eq!(lead.queue(), [&wake, &early, &late]);

    let choose = |name: &str| {
        let choice = PolicyChoice { ordering: Some(name.into()), ..PolicyChoice::default() };
        lead.update(|update| update.policies = Some(choice)).unwrap();
        lead.queue()
    };
    assert_eq!(choose("fair"), [&early, &late, &wake]);
    assert_eq!(choose("fifo"), [&early, &wake, &late]);
    late.move_before(Some(&early)).unwrap();
    turn.finish("done");
    assert_eq!(rouse.agents.turn_after(&turn).text, "late");
}

#[test]
fn a_wake_passes_more_messages_than_a_policy_is_shown() {
    let rouse = Rouse::start();
    let lead = rouse.thread();
    lead.begin("plan");
    let (task, child) = lead.delegate("review");
    let messages: Vec<_> = (0..300).map(|n| lead.send(&n.to_string())).collect();
    task.finish(&child, "two findings");

    let queue = lead.queue();
    assert!(queue[0].prompt().delegated_completion.is_some());
    assert_eq!(queue[1..], messages);
    messages[299].move_before(Some(&messages[0])).unwrap();
    assert_eq!(lead.queue()[1], messages[299]);
}

#[test]
fn a_full_queue_refuses_a_message_but_never_a_result() {
    let rouse = Rouse::with_config("[limits]\nmax_queue = 2");
    let lead = rouse.thread();
    lead.begin("plan");
    let (task, child) = lead.delegate("review");
    lead.send("first");
    lead.send("second");

    assert_eq!(rouse.refusal(lead.message("third", DispatchType::default())).code, LimitExceeded);
    task.finish(&child, "two findings");
    assert_eq!((task.delivery(), lead.queue().len()), (Some(DeliveryState::Claimed), 3));
}
