//! A program or a config that changes under a running daemon.

use std::fs;
use std::path::PathBuf;

use rouse_api::method::GetStatus;

use crate::harness::{ROUSE, Rouse, Running, Signal, signal, until};

/// Starts the daemon from a link to the binary, which the test may move or remove.
fn installed(rouse: &Rouse) -> (tempfile::TempDir, PathBuf) {
    let dir = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let program = dir.path().join("rouse");
    fs::hard_link(ROUSE, &program).unwrap();
    rouse.configure("");
    Running::spawn(rouse.program(&program).args(["daemon", "start"])).finish().ok();
    (dir, program)
}

#[test]
fn agents_keep_their_tools_when_the_program_is_moved_or_removed() {
    let rouse = Rouse::unstarted();
    let (_dir, program) = installed(&rouse);
    let moved = program.with_extension("old");
    fs::rename(&program, &moved).unwrap();
    rouse.thread().begin("moved").1.tool("capabilities", serde_json::json!({})).unwrap();
    fs::remove_file(moved).unwrap();
    rouse.thread().begin("removed").1.tool("capabilities", serde_json::json!({})).unwrap();
}

#[test]
fn a_wait_restarts_a_crashed_daemon_after_the_program_is_removed() {
    let rouse = Rouse::unstarted();
    let (_dir, program) = installed(&rouse);
    let waiting = Running::spawn(rouse.program(&program).args(["run", "--agent", "fake", "work"]));
    let turn = rouse.agents.turn("work");
    until("the turn to be on record", || rouse.run("ls").ok().contains("running"));
    fs::remove_file(program).unwrap();
    signal(rouse.pid(), Signal::KILL);
    rouse.agents.turn_after(&turn).finish("done");
    assert_eq!(waiting.finish().ok(), "done\n");
}

#[test]
fn a_refused_config_is_told_and_keeps_a_restart_from_stopping_the_daemon() {
    let rouse = Rouse::start();
    let pid = rouse.pid();
    rouse.configure("[limits]\nno_such_key = 1");
    until("the refusal", || rouse.call(&GetStatus {}).config_error.is_some());
    let said = rouse.run("new --agent fake").stderr;
    assert!(
        said.contains("an earlier config is in force") && said.contains("no_such_key"),
        "{said}"
    );
    assert!(rouse.run("daemon restart").fails(3).contains("no_such_key"));
    assert_eq!(rouse.pid(), pid);
}

#[test]
fn the_draft_of_a_backup_that_was_cut_is_removed_at_the_next_start() {
    let rouse = Rouse::start();
    let thread = rouse.thread();
    thread.hold();
    (0..16).for_each(|_| drop(thread.send(&"x".repeat(1 << 20))));
    let files =
        || Vec::from_iter(rouse.work().read_dir().unwrap().map(|it| it.unwrap().file_name()));
    let backup = rouse.run_in_background("daemon backup copy");
    until("the backup to begin", || !files().is_empty());
    rouse.restart(Signal::KILL);
    drop(backup);
    assert!(files().iter().all(|name| name == "copy"), "{:?}", files());
}

#[test]
fn a_refused_policy_is_told_to_whoever_starts_work() {
    let rouse = Rouse::start();
    let file = rouse.home().join("policies/mine.rhai");
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, r#"fn approve(request, ctx) { allow("fine") }"#).unwrap();
    rouse.run("new --agent fake --approval mine").ok();
    fs::write(&file, r#"fn approve(request, ctx) { deny("no" }"#).unwrap();
    let warns = || rouse.run("new --agent fake").stderr.contains("an earlier version of mine");
    until("the warning", warns);
}
