//! A conversation outlasts its agent's process.

use std::fs;

use rouse_api::Status;

use super::{Lab, pick, processes};
use crate::agents::mock::{CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS};
use crate::harness::{Signal, until_eq};

on_both! {
    a_crash_of_the_daemon_loses_no_history_and_doubles_none,
    a_restart_of_the_daemon_cuts_no_turn,
    a_session_that_is_gone_is_replaced_with_a_notice,
    idle_agents_are_ended_and_resume_on_demand,
}

fn a_crash_of_the_daemon_loses_no_history_and_doubles_none(agent: &str) {
    let lab = Lab::start(&[agent]);
    let thread = lab.thread(agent);
    let first = thread.send("the word is quince");
    let cut = thread.send("% wait restart\n% knows quince");
    lab.await_gate("restart");

    lab.shut_down(Signal::KILL);
    lab.model.open("restart");
    lab.boot();
    assert_eq!(cut.await_answer(), "yes");
    assert_eq!(first.answer(), "echo: the word is quince");
    assert_eq!(cut.get().usage.unwrap().tokens(), INPUT_TOKENS - CACHED_TOKENS + OUTPUT_TOKENS);
}

fn a_restart_of_the_daemon_cuts_no_turn(agent: &str) {
    let lab = Lab::start(&[agent]);
    let run = lab.thread(agent).send("% wait restart\n% say done");
    lab.await_gate("restart");
    lab.run("daemon restart").ok();
    lab.model.open("restart");
    assert_eq!((run.await_answer(), run.attempts().len()), ("done".into(), 1));
}

fn a_session_that_is_gone_is_replaced_with_a_notice(agent: &str) {
    let lab = Lab::start(&[agent]);
    let thread = lab.thread(agent);
    thread.send("the word is quince").await_answer();
    lab.shut_down(Signal::TERM);
    fs::remove_dir_all(lab.root().join(pick(agent, ".codex/sessions", ".claude/projects")))
        .unwrap();
    lab.boot();

    let run = thread.send("% knows quince");
    assert_eq!(run.await_answer(), "no");
    assert_eq!(run.notices().len(), 1, "{:?}", run.notices());
}

fn idle_agents_are_ended_and_resume_on_demand(agent: &str) {
    let lab = Lab::unstarted(&[agent]);
    lab.configure("[limits]\nmax_idle_agents = 1");
    lab.boot();
    let threads = [lab.thread(agent), lab.thread(agent)];
    for thread in &threads {
        thread.send(&format!("I am {}", thread.id)).await_status(Status::Completed);
    }
    let agents = || processes(&lab).iter().filter(|(_, args)| args.ends_with("rouse mcp")).count();
    until_eq("the number of agents", 1, agents);

    assert_eq!(threads[0].send(&format!("% knows I am {}", threads[0].id)).await_answer(), "yes");
}
