//! Races and faults that the real Codex can't be made to show on demand. The test plays its side.

use rouse_sdk::provider::testing::Host;
use rouse_sdk::provider::{
    Answer, Decision, Event, FailureClass, Input, Outcome, RequestKind, Session,
};
use serde_json::{Value, json};

use crate::Codex;
use crate::items::unwrap_shell;

type Agent = Host<Codex>;

fn last(host: &Agent) -> Value {
    host.sent().pop().unwrap()
}

fn reply(host: &mut Agent, result: Value) {
    host.line(json!({"id": last(host)["id"], "result": result}));
}

fn refuse(host: &mut Agent, message: &str) {
    host.line(json!({"id": last(host)["id"], "error": {"code": -32600, "message": message}}));
}

/// An event of `thread`'s turn, whose id is `thread` too.
fn event(host: &mut Agent, thread: &str, method: &str, mut params: Value) {
    (params["threadId"], params["turnId"]) = (thread.into(), thread.into());
    host.line(json!({"method": method, "params": params}));
}

fn begin(host: &mut Agent, thread: &str) {
    event(host, thread, "turn/started", json!({"turn": {"id": thread}}));
}

fn end(host: &mut Agent, thread: &str, status: &str) {
    event(host, thread, "turn/completed", json!({"turn": {"id": thread, "status": status}}));
}

fn ask(host: &mut Agent, method: &str, params: Value) {
    host.line(json!({"id": "asked", "method": method, "params": params}));
}

fn has(host: &Agent, event: &Event) -> bool {
    host.events().any(|it| it == event)
}

/// As far as the request that opens the thread.
fn opening(resume: Option<Value>) -> Agent {
    let resume = resume.map(|saved| saved.to_string());
    let mut host = Host::open(Session { resume, ..Session::example() });
    reply(&mut host, json!({}));
    reply(&mut host, json!({}));
    host
}

fn resuming() -> Agent {
    opening(Some(json!({"thread": "old", "used": true})))
}

fn prompted() -> Agent {
    let mut host = opening(None);
    reply(&mut host, json!({"thread": {"id": "main"}}));
    host.start_turn("work");
    host
}

fn working() -> Agent {
    let mut host = prompted();
    begin(&mut host, "main");
    host
}

#[test]
fn a_resume_whose_reply_is_too_long_is_not_tried_again() {
    let mut host = resuming();
    host.feed(Input::OverlongLine(format!(r#"{{"id":{},"result":{{"th"#, last(&host)["id"])));
    assert_eq!(last(&host)["method"], "thread/start");
    reply(&mut host, json!({"thread": {"id": "new"}}));
    assert!(has(&host, &Event::SessionLost("The agent's reply was over 16 MiB".into())));
    assert!(host.is_ready());
}

#[test]
fn a_thread_that_another_process_holds_is_waited_for_and_never_replaced() {
    let mut host = resuming();
    for _ in 0..20 {
        assert_eq!((host.outcome(), &last(&host)["method"]), (None, &json!("thread/resume")));
        refuse(&mut host, "thread old already has an active writer");
        host.advance(500);
    }
    assert!(host.failure().message.contains("Close the other Codex"));
    assert_eq!(host.saved_session(), None);
}

#[test]
fn a_fault_that_stops_any_thread_from_opening_does_not_lose_the_old_one() {
    let mut host = resuming();
    refuse(&mut host, "failed to load configuration");
    refuse(&mut host, "failed to load configuration");
    assert!(host.failure().message.contains("failed to load configuration"));
    assert_eq!(host.events().count(), 1);
}

#[test]
fn a_thread_that_never_had_a_turn_is_replaced_without_a_notice() {
    let mut host = opening(Some(json!({"thread": "old", "used": false})));
    refuse(&mut host, "no rollout found for thread id old");
    reply(&mut host, json!({"thread": {"id": "new"}}));
    assert!(matches!(
        host.events().collect::<Vec<_>>()[..],
        [Event::SessionSaved(_), Event::Other(_), Event::Ready(_)]
    ));
}

#[test]
fn a_steer_and_an_interrupt_wait_for_the_turn_to_start() {
    let mut host = prompted();
    assert_eq!(host.steer(1, "turn left"), []);
    begin(&mut host, "main");
    assert_eq!(last(&host)["params"]["expectedTurnId"], "main");
    refuse(&mut host, "no active turn to steer");
    assert!(has(&host, &Event::SteerMissed(1)));

    let mut host = prompted();
    assert_eq!(host.interrupt(), []);
    begin(&mut host, "main");
    assert_eq!(last(&host)["method"], "turn/interrupt");
    end(&mut host, "main", "interrupted");
    assert_eq!(host.outcome(), None, "its commands have not ended yet");
    reply(&mut host, json!({}));
    assert_eq!(host.outcome(), Some(&Outcome::Interrupted));
}

#[test]
fn a_refused_prompt_fails_the_run() {
    let mut host = prompted();
    refuse(&mut host, "Input exceeds the maximum length");
    assert!(host.failure().message.starts_with("Input exceeds the maximum length. "));
}

#[test]
fn a_turn_that_codex_begins_is_reported() {
    let mut host = working();
    end(&mut host, "main", "completed");
    begin(&mut host, "main");
    assert_eq!(host.events().last(), Some(&Event::TurnBegan));
}

#[test]
fn a_subagent_counts_from_its_spawning_but_not_for_ever() {
    let mut host = working();
    let item =
        json!({"type": "collabAgentToolCall", "tool": "spawnAgent", "receiverThreadIds": ["sub"]});
    event(&mut host, "main", "item/completed", json!({"item": item}));
    end(&mut host, "main", "completed");
    assert!(has(&host, &Event::Background(true)) && !has(&host, &Event::Background(false)));
    host.advance(60_000);
    assert!(has(&host, &Event::Background(false)));
}

#[test]
fn a_subagents_request_outlasts_the_turn_that_spawned_it() {
    let mut host = working();
    begin(&mut host, "sub");
    ask(&mut host, "item/commandExecution/requestApproval", json!({"command": "make"}));
    end(&mut host, "main", "completed");
    host.answer(Decision::Accept);
    assert_eq!((host.outcome(), &last(&host)["result"]), (None, &json!({"decision": "accept"})));
    end(&mut host, "sub", "completed");
    assert_eq!(host.outcome(), Some(&Outcome::Completed));
}

#[test]
fn retries_end_after_half_an_hour_without_progress() {
    let mut host = working();
    let retry = json!({"willRetry": true, "error": {"message": "Reconnecting"}});
    event(&mut host, "main", "error", retry.clone());
    event(&mut host, "main", "item/agentMessage/delta", json!({"itemId": "a", "delta": "back"}));
    host.advance(3_600_000);
    assert_eq!(last(&host)["method"], "turn/start");

    event(&mut host, "main", "error", retry);
    host.advance(1_800_000);
    end(&mut host, "main", "interrupted");
    reply(&mut host, json!({}));
    assert_eq!(host.failure().class, FailureClass::TimedOut);
}

#[test]
fn a_limit_lasts_until_the_last_full_window_resets() {
    let now = Session::example().now / 1000;
    for (secondary, reset) in [(100, now + 9000), (99, now + 60)] {
        let mut host = working();
        let limits = json!({
            "primary": {"usedPercent": 100, "resetsAt": now + 60},
            "secondary": {"usedPercent": secondary, "resetsAt": now + 9000},
        });
        host.line(
            json!({"method": "account/rateLimits/updated", "params": {"rateLimits": limits}}),
        );
        let error = json!({"message": "Limit", "codexErrorInfo": "usageLimitExceeded"});
        let turn = json!({"id": "main", "status": "failed", "error": error});
        event(&mut host, "main", "turn/completed", json!({"turn": turn}));
        assert_eq!(host.failure().class, FailureClass::UsageLimit(Some(reset * 1000)));
    }
}

#[test]
fn a_move_asks_for_both_of_its_paths() {
    let mut host = working();
    let kind = json!({"type": "update", "move_path": "/etc/b"});
    let changes = json!([{"path": "/project/a", "kind": kind, "diff": "@@ -1 +1 @@\n-a\n+b\n"}]);
    let item = json!({"type": "fileChange", "id": "edit", "changes": changes});
    event(&mut host, "main", "item/started", json!({"item": item}));
    ask(&mut host, "item/fileChange/requestApproval", json!({"itemId": "edit"}));
    let request = host.requests()[0];
    assert_eq!(request.paths, ["/project/a", "/etc/b"]);
    assert_eq!(request.diff.as_deref(), Some("--- /project/a\n+++ /etc/b\n@@ -1 +1 @@\n-a\n+b\n"));
}

#[test]
fn a_rule_for_a_command_cannot_allow_its_network_access_or_its_input() {
    for (key, value, kind) in [
        ("networkApprovalContext", json!({"host": "example.com"}), RequestKind::Fetch),
        ("kind", json!("writeStdin"), RequestKind::Tool),
    ] {
        let mut host = working();
        ask(
            &mut host,
            "item/commandExecution/requestApproval",
            json!({"command": "ls", key: value}),
        );
        assert_eq!((&host.requests()[0].kind, &host.requests()[0].command), (&kind, &None));
    }
}

#[test]
fn a_wider_sandbox_is_granted_only_when_accepted() {
    let wanted = json!({"network": {"enabled": true}});
    for (decision, granted) in [(Decision::Accept, &wanted), (Decision::Decline, &json!({}))] {
        let mut host = working();
        ask(&mut host, "item/permissions/requestApproval", json!({"permissions": wanted}));
        host.answer(decision);
        assert_eq!(&last(&host)["result"]["permissions"], granted);
    }
}

#[test]
fn every_request_gets_one_answer() {
    let mut host = working();
    ask(&mut host, "attestation/generate", json!({}));
    assert_eq!(last(&host)["error"]["code"], -32601);

    ask(&mut host, "item/commandExecution/requestApproval", json!({"command": "make"}));
    end(&mut host, "main", "failed");
    assert_eq!(last(&host)["result"]["decision"], "cancel");
    assert_eq!(host.answer(Decision::Cancel), []);
}

#[test]
fn any_command_comes_out_of_its_shell_as_it_went_in() {
    let mut rng = fastrand::Rng::with_seed(3);
    let pieces = ["'", "\"", "\\", "$(", " ", "\n", "#", "é", "ls", "!", "`", "bash -lc "];
    for _ in 0..2000 {
        let script: String = (0..rng.usize(..10)).filter_map(|_| rng.choice(pieces)).collect();
        let wrapped = shlex::try_join(["/bin/bash", "-lc", &script]).unwrap();
        assert_eq!(unwrap_shell(&wrapped), script);
        for other in [format!("{wrapped} more"), wrapped.replacen("bash", "python", 1)] {
            assert_eq!(unwrap_shell(&other), other);
        }
    }
}

#[test]
fn a_rule_for_a_command_does_not_let_it_leave_the_sandbox() {
    let mut host = working();
    let params = json!({"command": "make", "cwd": "/etc", "reason": "it needs the network"});
    ask(&mut host, "item/commandExecution/requestApproval", params);
    let first = host.requests()[0].clone();
    assert_eq!((first.command.as_deref(), first.cwd()), (Some("make"), Some("/etc")));
    assert_eq!(first.title, "Run outside the sandbox: make (it needs the network)");

    let (decision, reason) = (Decision::Accept, Some("a rule allows `make`".into()));
    host.feed(Input::Answer(Answer { request: first.id, decision, answers: Vec::new(), reason }));
    assert_eq!(
        (&host.requests()[1].command, &last(&host)["method"]),
        (&None, &json!("turn/start"))
    );
    host.answer(Decision::Decline);
    assert_eq!(last(&host), json!({"id": "asked", "result": {"decision": "decline"}}));
}

fn asking() -> Agent {
    let mut host = working();
    let item = json!({"type": "agentMessage", "id": "q", "questions": [{"title": "Which?"}]});
    event(&mut host, "main", "item/completed", json!({"item": item}));
    host
}

#[test]
fn an_answer_that_joins_the_live_turn_waits_for_no_other() {
    let mut host = asking();
    host.answer(Decision::Decline);
    assert_eq!(
        last(&host)["params"]["input"][0]["text"],
        "> Which?\n(The user declined to answer.)"
    );
    reply(&mut host, json!({"turn": {"id": "main"}}));
    end(&mut host, "main", "completed");
    assert_eq!(host.outcome(), Some(&Outcome::Completed));
}

#[test]
fn an_open_question_keeps_the_run_until_it_is_cancelled() {
    let mut host = asking();
    end(&mut host, "main", "completed");
    assert_eq!(host.outcome(), None);
    host.answer(Decision::Cancel);
    assert_eq!(host.outcome(), Some(&Outcome::Interrupted));
}
