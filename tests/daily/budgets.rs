use insta::assert_snapshot;
use rouse_api::{HoldReason, ThreadState};

use super::*;
use crate::harness::{Signal, Task, Turn};

#[track_caller]
fn await_budget_hold(thread: &Thread) {
    until_eq("the hold", Some(HoldReason::Budget), || thread.held_for());
}

#[test]
fn a_tree_that_has_spent_its_budget_is_held_and_resume_grants_as_much_again() {
    let rouse = Rouse::start();
    rouse.run("new --agent fake --name lead --budget 1000").ok();
    let lead = rouse.find("lead");
    let (first, turn) = lead.begin("plan");
    let (task, child) = lead.delegate("review");
    turn.finish_spending("delegated", 300, 100);
    first.await_status(Status::Completed);
    child.finish_spending("reviewed", 500, 100);
    await_budget_hold(&lead);
    assert_snapshot!(rouse.run("ls"), @"
    $ rouse ls
    NAME      AGENT  STATE         QUEUED  TOKENS  AGE  PROJECT  CHANGE  LAST
    lead      fake   held: budget  1       1k/1k   now  work             delegated
    └ lead/1  fake   idle          0       600     now  work             reviewed
    [exit 0]
    ");
    assert_snapshot!(rouse.run("show lead"), @"
    $ rouse show lead
    lead  held: budget
    lead is held: its tree has spent its budget of 1000 tokens.
    next: rouse resume lead

    id            th1
    agent         fake
    session       [SESSION]
    mode          approval-required
    directory     [ROOT]/work
    tokens        1k/1k
    cost          unknown
    created       [TIME]

    NAME      AGENT  STATE         QUEUED  TOKENS  LAST
    lead      fake   held: budget  1       1k/1k   delegated
    └ lead/1  fake   idle          0       600     reviewed

    #  ID    KIND  TEXT
    1  r1-2  wake  Delegated task t1-1 (review) [completed]: reviewed
    [exit 0]
    ");
    assert_snapshot!(rouse.run("wait lead"), @"
    $ rouse wait lead
    ! lead is held: its tree has spent its budget of 1000 tokens.
    ! hint: rouse resume lead
    [exit 4]
    ");

    rouse.restart(Signal::KILL);
    assert_eq!(lead.explain().state, ThreadState::Held);
    rouse.run("resume lead").ok();
    task.wake().finish_spending("read it", 900, 99);
    let (_, turn) = lead.begin("there is one token left");
    let queued = lead.send("one too many");
    turn.finish_spending("done", 1, 0);
    await_budget_hold(&lead);
    assert!(queued.get().queue_held);
}

#[test]
fn a_live_turn_goes_on_past_the_budget_but_a_new_task_does_not_start() {
    let rouse = Rouse::start();
    let lead = rouse.thread_with(|thread| thread.token_budget = Some(100));
    let (run, turn) = lead.begin("plan");
    lead.delegate("costly").1.finish_spending("done", 100, 1);
    until_eq("the spend", 101, || lead.view().thread.tokens);
    let late = lead.try_delegate("late", |_| {}).unwrap();
    await_budget_hold(&late.child());
    turn.finish("all mine is done");
    assert_eq!(run.await_answer(), "all mine is done");
    assert_eq!(late.child().statuses(), [Status::Queued]);

    lead.update(|update| update.token_budget = Some(0)).unwrap();
    rouse.agents.turn("work on late");
}

/// Delegates by tool, since a command on the socket would be a person writing.
#[track_caller]
fn round<'a>(lead: &Thread<'a>, turn: &Turn) -> Task<'a> {
    let text = format!("<{}>", unique("round"));
    let task = turn.tool("delegate_task", json!({"task": text})).unwrap();
    turn.finish("delegated");
    lead.rouse.agents.turn(&text).finish("done");
    lead.task(task["taskId"].as_str().unwrap())
}

#[test]
fn a_tree_that_keeps_waking_itself_is_held_until_it_is_resumed() {
    let rouse = Rouse::with_config("[limits]\nmax_unattended_wakes = 2");
    let lead = named(&rouse, "lead", Isolation::Shared);
    let mut turn = lead.begin("plan").1;
    for _ in 0..2 {
        turn = round(&lead, &turn).wake();
    }
    let third = round(&lead, &turn);
    await_budget_hold(&lead);
    lead.runs()[2].await_status(Status::Completed);
    assert_snapshot!(rouse.run("show lead"), @"
    $ rouse show lead
    lead  held: budget
    lead is held: its tree has reached the limit on unattended wakes (max_unattended_wakes).
    next: rouse resume lead

    id            th1
    agent         fake
    session       [SESSION]
    mode          approval-required
    directory     [ROOT]/work
    tokens        0
    created       [TIME]

    NAME      AGENT  STATE         QUEUED  TOKENS  LAST
    lead      fake   held: budget  1       0       delegated
    ├ lead/1  fake   idle          0       0       done
    ├ lead/2  fake   idle          0       0       done
    └ lead/3  fake   idle          0       0       done

    #  ID    KIND  TEXT
    1  r1-4  wake  Delegated task t1-3 [completed]: done
    [exit 0]
    ");

    lead.resume();
    let turn = round(&lead, &third.wake()).wake();
    round(&lead, &turn);
    await_budget_hold(&lead);
}

#[test]
fn a_persons_message_starts_the_count_of_wakes_again() {
    let rouse = Rouse::with_config("[limits]\nmax_unattended_wakes = 1");
    let lead = rouse.thread();
    for text in ["monday", "tuesday", "wednesday"] {
        round(&lead, &lead.begin(text).1).wake().finish("done");
        lead.await_idle();
    }
    assert_eq!(lead.statuses(), [Status::Completed; 6]);
}
