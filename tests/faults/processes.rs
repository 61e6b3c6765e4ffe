//! No process of an agent outlives its thread or the daemon.

use crate::harness::{Rouse, Run, Signal, Turn, is_alive, signal, until, until_some};

/// Starts an agent that leaves behind a process in a session of its own, deaf to SIGTERM and with
/// no parent, and asserts that `end` ends that too.
fn assert_no_survivor(end: impl FnOnce(&Rouse, Run, Turn)) {
    let rouse = Rouse::with_config("[limits]\nmax_idle_agents = 0\ninterrupt_grace_ms = 100");
    rouse.allow_program("setsid");
    let pid_file = rouse.root().join("pid");
    rouse.agents.on_start(&format!(
        "(setsid sh -c 'trap \"\" TERM HUP; echo $$ >{pid_file:?}; exec sleep 300' </dev/null &)"
    ));
    let (run, turn) = rouse.thread().begin("start a server");
    let read_pid = || std::fs::read_to_string(&pid_file).ok()?.trim().parse().ok();
    let stray = Stray(until_some("the stray process", read_pid));
    assert!(is_alive(stray.0));

    end(&rouse, run, turn);
    until("the stray process to end", || !is_alive(stray.0));
}

struct Stray(u32);

impl Drop for Stray {
    fn drop(&mut self) {
        if is_alive(self.0) {
            signal(self.0, Signal::KILL);
        }
    }
}

#[test]
fn none_survives_an_archive() {
    assert_no_survivor(|_, run, _| drop(run.thread.archive()));
}

#[test]
fn none_survives_a_delete() {
    assert_no_survivor(|_, run, _| drop(run.thread.delete()));
}

#[test]
fn none_survives_its_agents_crash_or_holds_up_the_failure() {
    assert_no_survivor(|_, run, turn| {
        turn.crash();
        run.await_failure();
    });
}

#[test]
fn none_survives_an_idle_agent_that_is_ended() {
    assert_no_survivor(|_, _, turn| turn.finish("done"));
}

#[test]
fn none_survives_an_interrupt_that_is_ignored() {
    assert_no_survivor(|rouse, run, _| {
        rouse.agents.behave(|agents| agents.ignores_cancel = true);
        run.interrupt().unwrap();
    });
}

#[test]
fn none_survives_the_daemons_sigterm() {
    assert_no_survivor(|rouse, _, _| assert!(rouse.shut_down(Signal::TERM).success()));
}

#[test]
fn none_survives_the_daemons_crash() {
    assert_no_survivor(|rouse, _, _| assert!(!rouse.shut_down(Signal::KILL).success()));
}
