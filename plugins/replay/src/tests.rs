use rouse_sdk::provider::testing::{Host, check};
use rouse_sdk::provider::{Action, Event, FailureClass, Input};
use serde_json::json;

use super::*;

fn session(model: &str) -> Session {
    let mut session = Session::example();
    session.options.model = Some(model.into());
    session
}

fn users(steps: Value) -> Host<Replay> {
    let settings = json!({"scripts": {"mine": {"turn": steps}}}).to_string();
    Host::open(Session { settings, ..session("mine") })
}

/// Answers the latest call of a tool, and returns its input.
fn reply(host: &mut Host<Replay>, is_error: bool, output: Value) -> Value {
    let Some(Action::CallTool(call)) = host.actions().last().cloned() else { panic!("no call") };
    host.feed(Input::ToolResult(ToolResult { id: call.id, is_error, json: output.to_string() }));
    serde_json::from_str(&call.json).unwrap()
}

#[test]
fn echo_answers_at_once_with_the_very_text() {
    let mut host = Host::<Replay>::open(session("echo"));
    for text in [" four\n", "{reports} {prompt}", "Delegated task t1 [failed]:\nno"] {
        assert_eq!(host.start_turn(text).len(), 2, "the answer and the end, with nothing saved");
        assert_eq!((host.text().as_str(), host.outcome()), (text, Some(&Outcome::Completed)));
    }
    assert!(host.launch().is_none() && host.saved_session().is_some());
}

#[test]
fn showcase_stops_at_one_request_and_any_answer_lets_it_finish() {
    let mut host = Host::<Replay>::open(Session::example());
    for (decision, closing) in [
        (Decision::Accept, "it passes"),
        (Decision::AcceptForSession, "it passes"),
        (Decision::Decline, "did not run it"),
        (Decision::Cancel, "did not run it"),
    ] {
        host.start_turn("go");
        host.advance(60_000);
        assert!(host.reasoning().contains("login") && host.tools().len() == 2);
        assert!(host.events().any(|event| matches!(event, Event::Plan(_))));
        assert_eq!((host.requests().len(), host.outcome()), (1, None));
        host.answer(decision);
        assert!(host.text().contains(closing));
        assert_eq!(host.outcome(), Some(&Outcome::Completed));
    }
}

#[test]
fn the_lead_delegates_twice_and_sums_up_after_a_restart() {
    let mut host = Host::<Replay>::open(session("lead"));
    host.start_turn("ship it");
    host.advance(60_000);
    let tasks = ["t1", "t2"].map(|id| reply(&mut host, false, json!({"taskId": id})));
    assert_eq!(host.outcome(), Some(&Outcome::Completed));
    let [tests, review] = tasks.map(|task| {
        let mut child = Host::<Replay>::open(session(task["model"].as_str().unwrap()));
        child.start_turn(task["task"].as_str().unwrap());
        child.advance(60_000);
        child.text()
    });

    host.start_turn(&format!("Delegated task t2 (review) [completed]:\n{review}"));
    assert!(host.text().contains("wait for the other"));
    let resume = host.saved_session().map(String::from);
    let mut host = Host::<Replay>::open(Session { resume, ..session("lead") });
    host.start_turn(&format!("Go on.\n\nDelegated task t1 (tests) [completed]:\n{tests}"));
    let summary = format!("Both tasks have reported.\n- tests: {tests}\n- review: {review}");
    assert_eq!(host.text(), summary);
}

#[test]
fn a_refused_call_fails_the_turn_with_the_cause() {
    let mut host =
        users(json!([{"call": {"tool": "delegate_task", "input": {"task": "{prompt}"}}}]));
    host.start_turn("a \"job\"");
    let input = reply(&mut host, true, json!({"message": "Too deep."}));
    assert_eq!(input, json!({"task": "a \"job\""}));
    assert_eq!(host.failure().message, "The script's call of `delegate_task` failed: Too deep.");
}

#[test]
fn stream_keeps_its_pace_until_it_is_interrupted() {
    let mut host = Host::<Replay>::open(session("stream"));
    host.start_turn("go");
    host.advance(999);
    host.interrupt();
    host.advance(60_000);
    assert_eq!(host.text().matches("fox").count(), 50);
    assert_eq!(host.outcome(), Some(&Outcome::Interrupted));

    host.start_turn("again");
    host.advance(10_000);
    assert_eq!(host.text().matches("fox").count(), 500);
    assert_eq!(host.outcome(), Some(&Outcome::Completed));
}

#[test]
fn a_late_answer_to_an_interrupted_turn_does_not_open_the_next_gate() {
    let mut host = users(json!([{"ask": {"paths": ["a.txt"]}}]));
    host.start_turn("one");
    let request = host.requests()[0].id.clone();
    host.interrupt();
    host.start_turn("two");
    let decision = Decision::Cancel;
    host.feed(Input::Answer(Answer { request, decision, answers: Vec::new(), reason: None }));
    assert_eq!((&host.requests()[0].kind, host.outcome()), (&RequestKind::Edit, None));
}

#[test]
fn a_users_script_can_spend_tokens_and_hit_a_limit() {
    let mut host = users(json!([
        {"usage": {"input_tokens": 7, "output_tokens": 2}},
        {"fail": {"message": "No more", "class": "usage_limit", "resets_in_ms": 500}},
        {"say": "never"},
    ]));
    host.start_turn("go");
    assert_eq!((host.usage(), host.text().as_str()), ((7, 2), ""));
    assert_eq!(host.failure().class, FailureClass::UsageLimit(Some(Session::example().now + 500)));
}

#[test]
fn an_unknown_script_or_step_is_refused_with_the_choices() {
    let host = Host::<Replay>::open(session("ecko"));
    assert!(host.failure().message.contains("`ecko`. Set the model to one of: echo, lead"));
    let error = check::<Replay>(r#"{"scripts": {"a": {"turn": [{"sai": "x"}]}}}"#).unwrap_err();
    assert!(error.contains("`sai`, expected one of `think`, `say`"), "{error}");
}
