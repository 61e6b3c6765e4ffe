//! Commands say what happened, once, and as people write it.

use rouse_api::{HoldReason, RuntimeMode, Status};
use serde_json::json;

use crate::harness::{Rouse, Signal, until_eq};

#[test]
fn a_resume_or_a_move_that_changes_nothing_says_so() {
    let rouse = Rouse::start();
    rouse.save("policies/sorted.rhai", "fn order(queue, ctx) { queue.sort(|a, b| if a.text < b.text { -1 } else { 1 }); ordered(queue.map(|it| it.id), `by text`) }\n\
         fn check_move(proposed, moved, ctx) { allow(`why not`) }");
    rouse.run("new --agent fake --name fix --ordering sorted").ok();
    assert!(rouse.run("resume fix").stderr.contains("nothing to resume"));
    for line in ["hold fix", "send fix a", "send fix b"] {
        rouse.run(line).ok();
    }
    assert!(rouse.run("queue fix move 2 1").fails(3).contains("at place 2"));
    assert!(rouse.run("resume fix").stderr.contains("Resumed fix."));
}

#[test]
fn the_log_marks_each_restart_where_it_happened() {
    let rouse = Rouse::start();
    let (run, first) = rouse.named("fix").begin("work");
    first.say("one");
    until_eq("the text", "one", || run.answer());
    rouse.restart(Signal::KILL);
    let second = rouse.agents.turn_after(&first);
    second.say("two");
    until_eq("the text", true, || run.answer().ends_with("two"));
    rouse.run("send fix --restart again").ok();
    rouse.agents.turn("again").finish("three");
    run.await_status(Status::Completed);
    let log = rouse.run("log fix").ok();
    let marks = ["one\n", "The daemon restarted", "two\n", "› again", "begins again", "three"];
    assert!(marks.map(|mark| log.find(mark).expect(&log)).is_sorted(), "{log}");
}

#[test]
fn a_hold_ends_at_a_local_time() {
    let rouse = Rouse::start();
    let thread = rouse.named("fix");
    thread.begin("work").1.fail("Usage limit reached. Try again in 600s.");
    until_eq("the hold", Some(HoldReason::UsageLimit), || thread.held_for());
    let shown = rouse.run("show fix").ok();
    let local = regex_lite::Regex::new(r"automatically at [-\d ]+:\d\d\.\n").unwrap();
    assert!(local.is_match(&shown), "{shown}");
}

#[test]
fn an_edit_request_names_its_path_once_and_is_no_error() {
    let rouse = Rouse::start();
    let thread = rouse.thread_with(|it| {
        (it.name, it.runtime_mode) = (Some("fix".into()), Some(RuntimeMode::ApprovalRequired))
    });
    let (_, turn) = thread.begin("work");
    let path = rouse.work().join("notes.txt");
    let content = json!([{"type": "diff", "path": path, "oldText": "old\n", "newText": "new\n"}]);
    let _ask = turn.ask(json!({"kind": "edit", "title": "Edit notes.txt", "content": content, "locations": [{"path": path}]}));
    thread.await_request();
    let shown = rouse.run("show fix").ok();
    let request = shown.split_once("wants to edit").unwrap().1;
    assert!(request.matches("notes.txt").count() == 1 && request.contains("+new"), "{shown}");
    assert!(rouse.run("wait fix").fails(4).starts_with("fix needs approval"));
}

#[test]
fn a_command_that_the_mode_allows_is_logged_once() {
    let rouse = Rouse::start();
    let thread = rouse.thread_with(|it| {
        (it.name, it.runtime_mode) = (Some("fix".into()), Some(RuntimeMode::FullAccess))
    });
    let (run, turn) = thread.begin("work");
    turn.update(json!({"sessionUpdate": "tool_call", "toolCallId": "c", "title": "make test"}));
    turn.ask_to_run("make test").response();
    turn.finish("done");
    run.await_status(Status::Completed);
    let log = rouse.run("log fix").ok();
    assert_eq!(log.matches("make test").count(), 1, "{log}");
}

#[test]
fn each_result_in_a_wake_has_its_arrow() {
    let rouse = Rouse::start();
    let lead = rouse.named("lead");
    let (_, turn) = lead.begin("work");
    for (task, child) in [lead.delegate("a"), lead.delegate("b")] {
        child.finish("result");
        until_eq("the task", Status::Completed, || task.get().status);
    }
    turn.finish("delegated");
    rouse.agents.turn("Delegated task");
    assert_eq!(rouse.run("log lead").ok().matches("← Delegated task").count(), 2);
}

#[test]
fn mcp_annotates_each_tool_and_refuses_an_unknown_one() {
    let rouse = Rouse::start();
    let (_, turn) = rouse.thread().begin("work");
    let listed = turn.agent.mcp("tools/list", json!({}));
    let tools = listed["result"]["tools"].as_array().unwrap();
    let reads =
        |name| &tools.iter().find(|it| it["name"] == name).unwrap()["annotations"]["readOnlyHint"];
    assert_eq!([reads("thread_read"), reads("task_merge")], [true, false]);
    assert_eq!(turn.agent.mcp("tools/call", json!({"name": "no_such"}))["error"]["code"], -32602);
}
