//! Steering, interrupting and restarting a live turn.

use rouse_api::{Delivery, DispatchType, Role, RuntimeMode, Status};

use super::{Lab, await_file, subagent};
use crate::harness::{Thread, is_alive, until};

on_both! {
    a_late_steer_cuts_nothing_short_and_is_heard_once,
    a_steer_that_an_interrupt_drops_is_queued_again_once,
    an_interrupt_ends_the_running_command,
    a_restart_begins_again_with_the_new_text,
    a_stop_ends_the_subagents_too,
}

fn said(thread: &Thread) -> Vec<String> {
    let messages = thread.view().messages.into_iter();
    messages.filter(|message| message.role == Role::Assistant).map(|message| message.text).collect()
}

fn a_late_steer_cuts_nothing_short_and_is_heard_once(agent: &str) {
    let lab = Lab::start(&[agent]);
    let thread = lab.thread(agent);
    let run = thread.send("% wait steer\n% say last words");
    lab.await_gate("steer");
    let steer = thread.dispatch("turn left", DispatchType::SteerActive);
    assert_eq!(steer.delivery, Some(Delivery::Steered));
    lab.model.open("steer");

    run.await_status(Status::Completed);
    thread.await_idle();
    assert_eq!(said(&thread), ["last words", "echo: turn left"]);
}

fn a_steer_that_an_interrupt_drops_is_queued_again_once(agent: &str) {
    let lab = Lab::start(&[agent]);
    let thread = lab.thread(agent);
    let run = thread.send("% wait never");
    lab.await_gate("never");
    thread.dispatch("turn left", DispatchType::SteerActive);
    run.interrupt().unwrap();
    thread.await_idle();

    assert_eq!(thread.statuses(), [Status::Interrupted, Status::Completed]);
    assert_eq!(said(&thread), ["echo: turn left"]);
    assert_eq!(lab.model.calls().pop().unwrap().to_string().matches("turn left").count(), 1);
}

fn an_interrupt_ends_the_running_command(agent: &str) {
    let lab = Lab::unstarted(&[agent]);
    // The agent must end the command itself, before the daemon would kill them both.
    lab.configure("[limits]\ninterrupt_grace_ms = 600000");
    lab.boot();
    let thread = lab.thread_in(agent, RuntimeMode::FullAccess);
    let run = thread.send("% run sh -c 'echo $$ > pid; exec sleep 600'\n% wait never");
    let pid = await_file(&lab, "pid").parse().unwrap();

    run.interrupt().unwrap();
    run.await_status(Status::Interrupted);
    until("the command to end", || !is_alive(pid));
    assert_eq!(thread.send("% say still here").await_answer(), "still here");
}

fn a_restart_begins_again_with_the_new_text(agent: &str) {
    let lab = Lab::start(&[agent]);
    let thread = lab.thread(agent);
    let run = thread.send("the word is quince\n% wait never");
    lab.await_gate("never");

    thread.dispatch("% knows quince", DispatchType::RestartActive);
    assert_eq!(run.await_answer(), "yes");
    assert_eq!(run.attempts().len(), 2);
}

fn a_stop_ends_the_subagents_too(agent: &str) {
    let lab = Lab::unstarted(&[agent]);
    lab.configure("[limits]\ninterrupt_grace_ms = 600000");
    lab.boot();
    let thread = lab.thread_in(agent, RuntimeMode::FullAccess);
    let helper = subagent(agent, "% run sh -c 'echo $$ > pid; exec sleep 600'\n% wait never");
    let run = thread.send(&format!("{helper}\n% wait lead"));
    lab.await_gate("lead");
    let pid = await_file(&lab, "pid").parse().unwrap();

    thread.stop();
    run.await_status(Status::Interrupted);
    until("the subagent's command to end", || !is_alive(pid));
    assert_eq!(thread.send("% say still here").await_answer(), "still here");
    assert_eq!(thread.statuses(), [Status::Interrupted, Status::Completed]);
}
