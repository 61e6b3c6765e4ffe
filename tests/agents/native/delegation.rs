//! Tasks between the two agents, and the work that each starts by itself.

use rouse_api::{Decision, DeliveryState, RuntimeMode, Status};
use serde_json::json;

use super::{CLAUDE, Lab, delegate, other_than, pick, subagent};
use crate::harness::{Task, Thread, until, until_some};

on_both! {
    a_lead_hands_work_to_the_other_agent_and_is_woken,
    a_result_is_steered_into_a_live_turn,
    a_task_is_unfinished_while_its_subagent_works_and_asks,
}

fn await_task<'a>(lead: &Thread<'a>) -> Task<'a> {
    lead.task(until_some("a task", || lead.view().tasks.pop()).id)
}

fn a_lead_hands_work_to_the_other_agent_and_is_woken(agent: &str) {
    let lab = Lab::start(&[agent, other_than(agent)]);
    let lead = lab.thread(agent);
    let review = delegate(other_than(agent), "% wait review\n% say two findings");
    assert_eq!(lead.send(&format!("{review}\n% say delegated")).await_answer(), "delegated");

    lab.model.open("review");
    let task = await_task(&lead);
    task.await_delivery(DeliveryState::Delivered);
    let wake = format!("echo: Delegated task {} [completed]:\ntwo findings", task.id);
    assert_eq!(lead.runs()[1].answer(), wake);
    assert_eq!(lead.view().runtime_requests, []);
}

fn a_result_is_steered_into_a_live_turn(agent: &str) {
    let lab = Lab::start(&[agent]);
    let lead = lab.thread_in(agent, RuntimeMode::FullAccess);
    let busy = "% run touch began; until test -e go; do sleep 0.1; done";
    let run =
        lead.send(&format!("{}\n{busy}", delegate(agent, "% wait review\n% say two findings")));
    until("the lead's command", || lab.work().join("began").exists());

    lab.model.open("review");
    let task = await_task(&lead);
    task.await_delivery(DeliveryState::Claimed);
    lab.write("work/go", "");
    assert!(run.await_answer().ends_with("[completed]:\ntwo findings"), "{}", run.answer());
    task.await_delivery(DeliveryState::Delivered);
    assert_eq!(lead.statuses(), [Status::Completed]);
}

fn a_task_is_unfinished_while_its_subagent_works_and_asks(agent: &str) {
    let lab = Lab::start(&[agent]);
    let lead = lab.thread(agent);
    let helper = subagent(agent, "% wait helper\n% run touch made\n% say helped");
    lead.send(&delegate(agent, &format!("{helper}\n% say started"))).await_answer();
    let task = await_task(&lead);
    let child = task.child();
    assert_eq!(child.runs()[0].await_answer(), "started");
    assert_eq!(task.get().status, Status::Running);

    lab.model.open("helper");
    child.decide(Decision::Accept);
    task.await_delivery(DeliveryState::Delivered);
    assert!(lab.work().join("made").exists());
    assert_eq!(child.statuses(), [Status::Completed; 2]);
    let result = pick(agent, "helped", "echo: Agent \"helper\" finished");
    assert_eq!(task.get().result.as_deref(), Some(result));
}

#[test]
fn a_turn_that_claude_begins_by_itself_is_a_run_and_its_child_reports_it() {
    let lab = Lab::unstarted(&[CLAUDE]);
    lab.configure("[limits]\nmax_idle_agents = 0");
    lab.boot();
    let lead = lab.thread_in(CLAUDE, RuntimeMode::FullAccess);
    let command = "until test -e go; do sleep 0.1; done";
    let input = json!({"command": command, "description": "tests", "run_in_background": true});
    lead.send(&delegate(CLAUDE, &format!("% call Bash {input}\n% say started")));
    let first = await_task(&lead);
    first.await_delivery(DeliveryState::Delivered);
    assert_eq!(first.get().result.as_deref(), Some("started"));

    lab.write("work/go", "");
    let second = lead.task(until_some("a second task", || lead.view().tasks.get(1).cloned()).id);
    second.await_delivery(DeliveryState::Delivered);
    assert!(
        second.get().result.unwrap().starts_with("echo: Background command \"tests\" completed")
    );
    assert_eq!(first.child().statuses(), [Status::Completed; 2]);
}
