//! `rouse top` at a terminal.

use std::time::Duration;

use insta::assert_snapshot;
use rouse_api::HoldReason;
use rouse_api::Isolation::Shared;

use super::*;
use crate::harness::{Signal, Terminal, Verdict, is_alive, signal, until, until_some};

/// Records the process id of `top`, and the terminal's settings before and after it.
const SESSION: &str = r#"stty -g >before
    sh -c 'echo $$ >pid; exec "$ROUSE" top'; status=$?; stty -g >after; exit $status"#;

#[track_caller]
fn open_top(rouse: &Rouse) -> Terminal<'_> {
    let top = rouse.terminal(SESSION);
    top.expect("q quit");
    top
}

fn recorded(rouse: &Rouse, name: &str) -> String {
    fs::read_to_string(rouse.work().join(name)).unwrap().trim().into()
}

fn top_pid(rouse: &Rouse) -> u32 {
    recorded(rouse, "pid").parse().unwrap()
}

#[track_caller]
fn assert_exits_and_restores(rouse: &Rouse, top: Terminal) {
    let screen = top.exits_with(0).screen();
    assert!(!screen.alternate_screen() && !screen.hide_cursor() && !screen.bracketed_paste());
    assert_eq!(recorded(rouse, "after"), recorded(rouse, "before"));
}

#[test]
fn a_turn_is_watched_and_run_from_the_keyboard() {
    let rouse = Rouse::start();
    let top = open_top(&rouse);
    top.expect("No threads yet");
    let job = named(&rouse, "job", Shared);
    top.expect("› job");
    top.press("sfix the build\r");
    let turn = rouse.agents.turn("fix the build");
    turn.say("Let me ");
    top.expect("Let me");
    turn.say("look.\x1b]0;hijacked\x07");
    top.expect("Let me look.␛]0;hijacked␇");

    let ask = turn.ask_to_run("make clean");
    top.expect("job wants to run a command");
    top.press("a");
    assert_eq!(ask.verdict(), Verdict::Allowed);

    top.press("sfirst\rssecond\r");
    top.expect("2. second");
    top.press("\tJ");
    top.expect("2. first");
    top.press("h");
    until_eq("the hold", Some(HoldReason::Manual), || job.held_for());
    top.press("xy");
    turn.await_cancel();
    top.expect("The turn was interrupted.");
    top.press("r");
    rouse.agents.turn("second");
    top.press("q");
    assert_exits_and_restores(&rouse, top);
}

#[test]
fn it_reconnects_after_restarts_and_follows_a_resize() {
    let rouse = Rouse::start();
    let thread = rouse.replay("echo");
    let mut top = open_top(&rouse);
    for (how, text) in [(Signal::TERM, "after a stop"), (Signal::KILL, "after a crash")] {
        rouse.shut_down(how);
        top.expect("not live");
        rouse.boot();
        thread.send(text);
        top.expect(&format!("› {text}\n{text}"));
    }
    for (rows, columns, text) in [(10, 50, "at least 40x14"), (30, 200, &"─".repeat(100))] {
        top.resize(rows, columns);
        top.expect(text);
    }
}

#[test]
fn when_nothing_changes_no_thread_of_it_wakes() {
    let rouse = Rouse::start();
    rouse.replay("echo").send("hello").await_answer();
    let top = open_top(&rouse);
    top.expect("Done in");
    let wakes = || -> Vec<String> {
        let threads = fs::read_dir(format!("/proc/{}/task", top_pid(&rouse))).unwrap();
        threads
            .map(|it| fs::read_to_string(it.unwrap().path().join("schedstat")).unwrap())
            .collect()
    };
    until_some("two quiet seconds", || {
        let before = wakes();
        std::thread::sleep(Duration::from_secs(2));
        (wakes() == before).then_some(())
    });
}

#[test]
fn a_signal_gives_the_terminal_back() {
    let rouse = Rouse::start();
    for how in [Signal::TERM, Signal::INT, Signal::HUP] {
        let top = open_top(&rouse);
        signal(top_pid(&rouse), how);
        assert_exits_and_restores(&rouse, top);
    }
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_it_is_continued() {
    let rouse = Rouse::start();
    let top = open_top(&rouse);
    top.press("\x1a");
    let status = format!("/proc/{}/status", top_pid(&rouse));
    until("it to stop", || fs::read_to_string(&status).unwrap().contains("(stopped)"));
    until("the shell's screen", || !top.screen().alternate_screen());
    signal(top_pid(&rouse), Signal::CONT);
    top.expect("q quit");
    top.press("\x03");
    assert_exits_and_restores(&rouse, top);
}

#[test]
fn it_ends_with_its_terminal_and_needs_one_to_start() {
    let rouse = Rouse::start();
    let top = open_top(&rouse);
    let pid = top_pid(&rouse);
    drop(top);
    until("it to end", || !is_alive(pid));
    assert_snapshot!(rouse.run("top"), @"
    $ rouse top
    ! error: `rouse top` needs a terminal
    ! hint: `rouse ls` prints the trees once
    [exit 2]
    ");
}
