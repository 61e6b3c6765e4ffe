//! Races and faults that the real Claude Code can't be made to show on demand. The test plays its
//! side.

use rouse_sdk::provider::testing::Host;
use rouse_sdk::provider::{Decision, Event, FailureClass, Input, Mode, Outcome, Session};
use serde_json::{Value, json};

use crate::Claude;

type Agent = Host<Claude>;

fn last(host: &Agent) -> Value {
    host.sent().pop().unwrap()
}

fn reply(host: &mut Agent, response: Value) {
    let id = &last(host)["request_id"];
    let response = json!({"subtype": "success", "request_id": id, "response": response});
    host.line(json!({"type": "control_response", "response": response}));
}

/// Moves on the latest message that was sent.
fn lifecycle(host: &mut Agent, state: &str) {
    let message = host.sent().into_iter().rfind(|message| message["type"] == "user").unwrap();
    host.line(
        json!({"type": "command_lifecycle", "command_uuid": message["uuid"], "state": state}),
    );
}

fn state(host: &mut Agent, state: &str) {
    host.line(json!({"type": "system", "subtype": "session_state_changed", "state": state}));
}

fn finish(host: &mut Agent) {
    host.line(json!({"type": "result", "is_error": false}));
}

fn ask(host: &mut Agent, request: Value) {
    host.line(json!({"type": "control_request", "request_id": "asked", "request": request}));
}

fn ask_for(host: &mut Agent, tool: &str, input: Value) {
    ask(host, json!({"subtype": "can_use_tool", "tool_name": tool, "input": input}));
}

fn prompted() -> Agent {
    let mut host = Host::open(Session::example());
    reply(&mut host, json!({}));
    host.start_turn("work");
    host
}

fn working() -> Agent {
    let mut host = prompted();
    state(&mut host, "running");
    lifecycle(&mut host, "started");
    host
}

#[test]
fn the_result_of_a_turn_that_got_in_first_does_not_end_the_run() {
    let mut host = prompted();
    host.line(json!({"type": "system", "subtype": "init"}));
    finish(&mut host);
    state(&mut host, "idle");
    assert_eq!(host.outcome(), None);
    lifecycle(&mut host, "started");
    finish(&mut host);
    assert_eq!(host.outcome(), Some(&Outcome::Completed));
}

#[test]
fn an_interrupt_before_the_prompt_is_read_needs_no_result() {
    let mut host = prompted();
    host.interrupt();
    lifecycle(&mut host, "cancelled");
    reply(&mut host, json!({}));
    assert_eq!(host.outcome(), Some(&Outcome::Interrupted));
}

#[test]
fn a_prompt_that_is_dropped_fails_the_run() {
    let mut host = prompted();
    lifecycle(&mut host, "discarded");
    assert!(host.failure().message.contains("dropped the prompt"));
}

#[test]
fn an_error_stays_visible_when_a_late_steer_goes_well() {
    let mut host = working();
    host.steer(1, "turn left");
    host.line(json!({"type": "result", "is_error": true, "result": "API Error: 529"}));
    lifecycle(&mut host, "started");
    finish(&mut host);
    assert!(host.events().any(|it| matches!(it, Event::Notice(text) if text.contains("529"))));
    assert_eq!(host.outcome(), Some(&Outcome::Completed));
}

#[test]
fn a_subagents_request_outlasts_the_turn_that_spawned_it() {
    let mut host = working();
    ask_for(&mut host, "Bash", json!({"command": "make"}));
    finish(&mut host);
    host.answer(Decision::Accept);
    assert_eq!(last(&host)["response"]["response"], json!({"behavior": "allow"}));
    assert_eq!(host.outcome(), None);
    state(&mut host, "idle");
    assert_eq!(host.outcome(), Some(&Outcome::Completed));
}

#[test]
fn a_turn_ends_though_its_result_was_too_long_to_read() {
    let mut host = working();
    host.feed(Input::OverlongLine(r#"{"duration_api_ms":28,"result":"aaa"#.into()));
    state(&mut host, "idle");
    assert_eq!(host.outcome(), Some(&Outcome::Completed));
}

#[test]
fn a_request_that_is_unknown_or_too_long_is_refused_at_once() {
    let mut host = working();
    ask(&mut host, json!({"subtype": "mcp_message"}));
    assert_eq!(last(&host)["response"]["error"], "Rouse does not handle mcp_message");

    let line = r#"{"type":"control_request","request_id":"big","request":{"input":"ééé"#;
    for (cut, _) in line.char_indices() {
        let mut host = working();
        host.feed(Input::OverlongLine(line[..cut].into()));
        let is_refused = last(&host)["response"]["request_id"] == "big";
        assert_eq!(is_refused, line[..cut].contains(r#""big""#), "{}", &line[..cut]);
    }
}

#[test]
fn only_rouses_own_tools_are_allowed_unasked() {
    let mut host = working();
    for tool in ["mcp__rouse__queue", "mcp__rouse__too__queue", "mcp__rouser__queue"] {
        ask_for(&mut host, tool, json!({"command": "ls"}));
    }
    let asked: Vec<_> =
        host.requests().iter().map(|it| (&*it.title, it.command.is_some())).collect();
    let titles = [r#"rouse__too: queue {"command":"ls"}"#, r#"rouser: queue {"command":"ls"}"#];
    assert_eq!(asked, titles.map(|title| (title, false)));
}

#[test]
fn an_edit_accepted_for_the_session_covers_that_file_alone() {
    let mut host = working();
    ask_for(&mut host, "Write", json!({"file_path": "/project/a"}));
    host.answer(Decision::AcceptForSession);
    for path in ["/project/a", "/project/b"] {
        ask_for(&mut host, "Edit", json!({"file_path": path}));
    }
    let asked: Vec<_> = host.requests().iter().map(|request| &request.paths[0]).collect();
    assert_eq!(asked, ["/project/a", "/project/b"]);
}

#[test]
fn an_applied_edit_shows_its_true_lines() {
    let mut host = working();
    let hunk =
        json!({"oldStart": 7, "oldLines": 1, "newStart": 7, "newLines": 1, "lines": ["-a", "+b"]});
    host.line(json!({
        "type": "user",
        "message": {"content": [{"type": "tool_result", "tool_use_id": "edit"}]},
        "tool_use_result": {"filePath": "f", "structuredPatch": [hunk]},
    }));
    assert_eq!(host.tools()[0].diff.as_deref(), Some("--- f\n+++ f\n@@ -7,1 +7,1 @@\n-a\n+b\n"));
}

#[test]
fn a_message_that_was_not_streamed_is_still_shown() {
    let mut host = working();
    let message = json!({"id": "whole", "content": [{"type": "text", "text": "hello"}]});
    host.line(json!({"type": "assistant", "message": message}));
    host.line(json!({"type": "assistant", "message": message, "parent_tool_use_id": "subagent"}));
    assert_eq!(host.text(), "hello");
}

#[test]
fn read_only_overrules_each_rule_that_allows_a_command_to_write() {
    let mut session = Session::example();
    session.options.mode = Mode::ReadOnly;
    let mut host = Host::<Claude>::open(session);
    reply(&mut host, json!({}));
    let writers = ["Bash", "Bash(git:*)", "Bash(ls*)", "Bash(git difftool *)", "Monitor(make)"];
    let others = ["Bash(git diff:*)", "Bash(ls)", "Read", "mcp__rouse"];
    let allow = |rule| json!({"behavior": "allow", "rule": rule});
    reply(
        &mut host,
        json!({"state": {"rules": Vec::from_iter(writers.iter().chain(&others).map(allow))}}),
    );
    assert_eq!(last(&host)["request"]["settings"]["permissions"]["ask"], json!(writers));
    assert!(!host.is_ready());
}

#[test]
fn no_value_can_become_an_option_and_no_secret_is_launched() {
    let mut session = Session::example();
    session.options.model = Some("--dangerously-skip-permissions".into());
    let host = Host::<Claude>::open(session);
    let launch = host.launch().unwrap();
    assert!(launch.args.contains(&"--model=--dangerously-skip-permissions".into()));
    assert!(!format!("{launch:?}").contains("secret") && host.written().contains("secret"));
}

#[test]
fn a_session_that_never_had_a_turn_is_replaced_without_a_notice() {
    let resume = Some(json!({"session": "old", "used": false}).to_string());
    let mut host = Host::<Claude>::open(Session { resume, ..Session::example() });
    host.line(json!({"type": "result", "startup_failure_reason": "resume_target_not_found"}));
    host.exit(1, "");
    assert!(host.launch().unwrap().args.last().unwrap().starts_with("--session-id="));
    assert_eq!(host.events().count(), 0);
}

#[test]
fn a_version_that_is_too_old_is_told_to_upgrade() {
    let mut host = Host::<Claude>::open(Session::example());
    host.exit(1, "error: unknown option '--await-initialize'\n");
    assert_eq!(host.failure().class, FailureClass::NotInstalled);
    assert!(host.failure().message.contains("`claude update`"));
}
