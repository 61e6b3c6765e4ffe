//! Stories on the traffic of the real agents.

use rouse_sdk::provider::testing::Recording;
use rouse_sdk::provider::{Decision, FailureClass, Outcome, Progress, RequestKind};

use super::*;

const AGENTS: [&str; 2] = ["opencode", "gemini"];

fn recording(agent: &str, parts: &[&str]) -> Recording {
    let folder = concat!(env!("CARGO_MANIFEST_DIR"), "/recordings");
    let read = |part| std::fs::read_to_string(format!("{folder}/{agent}/{part}.jsonl")).unwrap();
    Recording::new(&parts.iter().map(read).collect::<String>())
}

/// Plays on, and then lets the quiet pass that ends a turn.
fn play(host: &mut Host<Acp>, recording: &mut Recording) {
    host.play(recording);
    host.advance(1000);
}

/// Plays the handshake and a turn, up to its first request or its end.
fn turn(agent: &str, part: &str) -> (Host<Acp>, Recording) {
    let (mut host, mut recording) = (Host::open(running(agent)), recording(agent, &["open", part]));
    play(&mut host, &mut recording);
    assert!(host.is_ready());
    host.start_turn("go");
    play(&mut host, &mut recording);
    (host, recording)
}

fn answered(agent: &str, part: &str, decision: Decision) -> Host<Acp> {
    let (mut host, mut recording) = turn(agent, part);
    assert_eq!((host.requests().len(), host.outcome()), (1, None));
    host.answer(decision);
    play(&mut host, &mut recording);
    assert!(recording.is_finished());
    host
}

fn chosen(host: &Host<Acp>) -> String {
    let option = |message: &serde_json::Value| {
        message["result"]["outcome"]["optionId"].as_str().map(String::from)
    };
    host.sent().iter().find_map(option).unwrap()
}

#[test]
fn a_turn_shows_its_thought_its_messages_and_its_command_once() {
    let command = "touch a; echo one; sleep 1; echo two";
    for (agent, option, usage) in
        [("opencode", "once", (100, 10)), ("gemini", "proceed_once", (200, 20))]
    {
        let host = answered(agent, "command", Decision::Accept);
        let request = host.requests()[0];
        assert_eq!(
            (&request.kind, request.command.as_deref()),
            (&RequestKind::Command, Some(command))
        );
        assert_eq!(chosen(&host), option);
        assert_eq!(host.reasoning(), "hmm");
        assert_eq!(messages(&host), ["Running it.", "Done."]);
        let [tool] = &host.tools()[..] else { panic!("{:?}", host.tools()) };
        assert_eq!(
            (tool.title.as_deref(), tool.progress),
            (Some(command), Some(Progress::Completed))
        );
        assert_eq!(host.tool_output().split_whitespace().collect::<Vec<_>>(), ["one", "two"]);
        assert_eq!((host.usage(), host.outcome()), (usage, Some(&Outcome::Completed)));
    }
}

#[test]
fn a_declined_command_fails_but_its_turn_does_not() {
    for (agent, option) in [("opencode", "reject"), ("gemini", "cancel")] {
        let host = answered(agent, "declined", Decision::Decline);
        assert_eq!(chosen(&host), option);
        assert_eq!(host.tools()[0].progress, Some(Progress::Failed));
        assert_eq!(host.outcome(), Some(&Outcome::Completed));
    }
}

#[test]
fn an_edit_shows_its_path_and_its_diff() {
    for (agent, option) in [("opencode", "always"), ("gemini", "proceed_always")] {
        let host = answered(agent, "edit", Decision::AcceptForSession);
        let request = host.requests()[0];
        assert_eq!(chosen(&host), option);
        assert_eq!(
            (&request.kind, request.paths.join(" ").as_str()),
            (&RequestKind::Edit, "/project/note.txt")
        );
        assert!(request.diff.as_ref().unwrap().ends_with("-old\n+new\n"));
        assert_eq!(host.tools()[0].diff, request.diff);
    }
}

#[test]
fn rouses_own_tools_need_no_permission() {
    for agent in AGENTS {
        let (host, recording) = turn(agent, "rouse-tool");
        assert!(recording.is_finished() && host.requests().is_empty());
        assert!(host.tool_output().contains("review"));
    }
}

#[test]
fn opencodes_to_do_list_is_a_plan() {
    let (host, _) = turn("opencode", "plan");
    let Some(Event::Plan(steps)) = host.events().find(|event| matches!(event, Event::Plan(_)))
    else {
        panic!("no plan")
    };
    let steps: Vec<_> = steps.iter().map(|step| (step.text.as_str(), step.progress)).collect();
    assert_eq!(steps, [("one", Progress::Completed), ("two", Progress::Running)]);
}

#[test]
fn an_interrupt_answers_the_open_request_once() {
    for agent in AGENTS {
        let (mut host, mut recording) = turn(agent, "interrupt");
        host.interrupt();
        assert!(host.answer(Decision::Cancel).is_empty());
        play(&mut host, &mut recording);
        assert_eq!(host.sent()[2]["result"]["outcome"]["outcome"], "cancelled");
        assert_eq!(host.outcome(), Some(&Outcome::Interrupted));
    }
}

#[test]
fn a_bad_login_names_the_cure() {
    for (agent, login) in [("opencode", "opencode auth login"), ("gemini", "gemini")] {
        let (host, _) = turn(agent, "not-logged-in");
        let hint = format!("mock failure 401. Log in with `{login}`, then send the message again.");
        assert_eq!(
            (&host.failure().class, &host.failure().message),
            (&FailureClass::NotLoggedIn, &hint)
        );
    }
}

#[test]
fn geminis_usage_limit_has_its_reset() {
    let (host, _) = turn("gemini", "usage-limit");
    // The turn began a second after the session.
    let reset = Session::example().now + 1000 + 3_601_000;
    assert_eq!(host.failure().class, FailureClass::UsageLimit(Some(reset)));
}

#[test]
fn a_resumed_session_repeats_none_of_its_history() {
    for agent in AGENTS {
        let resume = turn(agent, "command").0.saved_session().map(String::from);
        let mut host = Host::<Acp>::open(Session { resume: resume.clone(), ..running(agent) });
        let mut recording = recording(agent, &["resume"]);
        play(&mut host, &mut recording);
        assert_eq!(host.sent()[1]["params"]["sessionId"].as_str(), resume.as_deref());
        assert!(matches!(
            host.events().collect::<Vec<_>>()[..],
            [Event::Other(_), Event::Ready(_)]
        ));
        host.start_turn("go");
        play(&mut host, &mut recording);
        assert_eq!(host.text(), "recall: yes");
    }
}

fn after_a_lost_session(agent: &str, model: &str, part: &str) -> Host<Acp> {
    let mut session = Session { resume: Some("ses_gone".into()), ..running(agent) };
    session.options.model = Some(model.into());
    let (mut host, mut recording) = (Host::open(session), recording(agent, &["lost", part]));
    play(&mut host, &mut recording);
    assert!(recording.is_finished());
    host
}

#[test]
fn a_lost_session_is_reported_and_replaced_by_one_with_the_chosen_model() {
    for (agent, model, field) in
        [("opencode", "mock/other", "value"), ("gemini", "gemini-2.5-flash", "modelId")]
    {
        let mut host = after_a_lost_session(agent, model, "model");
        assert!(lost(&host).is_some() && host.is_ready());
        assert_eq!(host.sent()[3]["params"][field], model);
        host.start_turn("go");
        assert_eq!(host.saved_session(), host.sent()[0]["params"]["sessionId"].as_str());
        assert_ne!(host.saved_session(), Some("ses_gone"));
    }
}

#[test]
fn an_unknown_model_fails_with_the_choices() {
    let host = after_a_lost_session("opencode", "nope", "bad-model");
    let message = &host.failure().message;
    assert!(
        message.ends_with("not found: nope. Choose one of: mock/mock, mock/other."),
        "{message}"
    );
}
