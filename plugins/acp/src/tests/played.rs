//! Stories in which the test plays an agent, for what the real ones can't be made to do.

use rouse_sdk::provider::testing::check;
use rouse_sdk::provider::{
    Action, Decision, FailureClass, Input, Lenient, Mode, Outcome, Request, RequestKind,
};
use serde_json::{Value, json};

use super::*;

/// Answers the provider's latest request, with a `result` or an `error`.
pub fn respond(host: &mut Host<Acp>, field: &str, value: Value) {
    let sent = host.sent();
    let request = sent.iter().rfind(|sent| sent.get("method").and(sent.get("id")).is_some());
    host.line(json!({"id": request.unwrap()["id"], field: value}));
}

pub fn initialized(session: Session) -> Host<Acp> {
    let mut host = Host::open(session);
    respond(&mut host, "result", json!({"agentCapabilities": {"loadSession": true}}));
    host
}

pub fn resuming() -> Host<Acp> {
    initialized(Session { resume: Some("old".into()), ..Session::example() })
}

pub fn ready(session: Session) -> Host<Acp> {
    let mut host = initialized(session);
    respond(&mut host, "result", json!({"sessionId": "s"}));
    host
}

pub fn working() -> Host<Acp> {
    let mut host = ready(Session::example());
    host.start_turn("go");
    host
}

pub fn last_sent(host: &Host<Acp>) -> Value {
    host.sent().pop().unwrap()
}

pub fn update(host: &mut Host<Acp>, update: Value) {
    host.line(json!({"method": "session/update", "params": {"sessionId": "s", "update": update}}));
}

pub fn ask(host: &mut Host<Acp>, call: Value) -> Option<Request> {
    let options = [
        ("server", "allow_always"),
        ("tool", "allow_always"),
        ("always_and_save", "allow_always"),
        ("yes", "allow_once"),
        ("no", "reject_once"),
    ];
    let options = options.map(|(id, kind)| json!({"optionId": id, "kind": kind}));
    let params = json!({"toolCall": call, "options": options});
    let line = json!({"id": 7, "method": "session/request_permission", "params": params});
    host.line(line).iter().find_map(|action| match action {
        Action::Emit(Event::Request(request)) => Some(request.clone()),
        _ => None,
    })
}

fn prompt(host: &mut Host<Acp>, text: &str) -> Vec<String> {
    host.start_turn(text);
    let blocks = last_sent(host)["params"]["prompt"].take();
    blocks.list().iter().map(|block| block["text"].as_str().unwrap().into()).collect()
}

#[test]
fn a_prompt_is_unchanged_and_never_taken_for_a_command() {
    let mut host = ready(Session::example());
    assert_eq!(prompt(&mut host, " $5 a/b\n"), [" $5 a/b\n"]);
    assert_eq!(prompt(&mut host, " /tmp is full"), ["Message:\n", " /tmp is full"]);
    assert_eq!(prompt(&mut ready(running("gemini")), "$help"), ["Message:\n", "$help"]);
}

#[test]
fn instructions_stand_for_every_turn() {
    let mut session = Session::example();
    session.options.instructions = Some("Be brief.".into());
    let mut host = ready(session.clone());
    for text in ["one", "/two"] {
        let blocks = prompt(&mut host, text);
        assert!(blocks[0].contains("Be brief.") && blocks[1] == text);
    }

    let mut host = ready(Session { options: session.options, ..running("opencode") });
    assert_eq!(host.launch().unwrap().files, [("instructions.md".into(), "Be brief.".into())]);
    let env = &last_sent(&host)["params"]["mcpServers"][0]["env"];
    assert_eq!(
        env[1],
        json!({"name": "ROUSE_INSTRUCTIONS_FILE", "value": "/private/instructions.md"})
    );
    assert_eq!(prompt(&mut host, "one"), ["one"]);
}

#[test]
fn opencode_is_set_up_for_each_mode_even_behind_a_wrapper() {
    for (mode, edit) in [
        (Mode::ReadOnly, json!("deny")),
        (Mode::ApprovalRequired, json!({"*": "ask"})),
        (Mode::AutoAcceptEdits, json!({"*": "ask"})),
        (Mode::FullAccess, Value::Null),
    ] {
        let mut session = running("wrapper");
        session.options.mode = mode;
        let mut host = Host::<Acp>::open(session);
        assert!(host.launch().unwrap().env.is_empty());
        respond(&mut host, "result", json!({"agentInfo": {"name": "OpenCode"}}));
        assert_eq!(last_sent(&host)["method"], "initialize");
        let launch = host.launch().unwrap();
        let (_, rules) = launch.env.iter().find(|(name, _)| name == "OPENCODE_PERMISSION").unwrap();
        let rules: Value = serde_json::from_str(rules).unwrap();
        assert_eq!([&rules["edit"], &rules["rouse_*"]], [&edit, &json!("allow")]);
        assert!(launch.unset.contains(&"CLAUDECODE".into()));
    }
}

#[test]
fn the_users_own_word_on_geminis_trust_holds() {
    assert_eq!(Host::<Acp>::open(running("gemini")).launch().unwrap().env.len(), 1);
    let env_names = vec!["GEMINI_CLI_TRUST_WORKSPACE".into()];
    let host = Host::<Acp>::open(Session { env_names, ..running("gemini") });
    assert_eq!(host.launch().unwrap().env, []);
}

#[test]
fn an_agent_is_put_in_the_mode_that_asks_or_the_one_that_is_set() {
    let open = |settings: Value| {
        let mut host =
            initialized(Session { settings: settings.to_string(), ..Session::example() });
        let modes = ["yolo", "default", "careful"].map(|id| json!({"id": id}));
        let modes = json!({"currentModeId": "yolo", "availableModes": modes});
        respond(&mut host, "result", json!({"sessionId": "s", "modes": modes}));
        assert!(!host.is_ready());
        host
    };
    assert_eq!(last_sent(&open(json!({})))["params"]["modeId"], "default");
    let host = open(json!({"modes": {"approval-required": "careful"}}));
    assert_eq!(last_sent(&host)["params"]["modeId"], "careful");
    let host = open(json!({"modes": {"approval-required": "carful"}}));
    assert!(host.failure().message.ends_with("Choose one of: yolo, default, careful."));
    assert!(check::<Acp>(r#"{"modes": {"readonly": "x"}}"#).unwrap_err().contains("read-only"));
}

#[test]
fn a_model_that_cannot_be_chosen_leaves_a_notice() {
    let mut session = Session::example();
    session.options.model = Some("big".into());
    let mut host = ready(session);
    host.start_turn("go");
    assert!(
        host.events().any(|event| matches!(event, Event::Notice(text) if text.contains("`big`")))
    );
}

#[test]
fn an_agent_that_cannot_resume_saves_no_session() {
    let mut host = Host::<Acp>::open(Session { resume: Some("old".into()), ..Session::example() });
    respond(&mut host, "result", json!({"protocolVersion": 1}));
    respond(&mut host, "result", json!({"sessionId": "s"}));
    assert!(lost(&host).is_some());
    host.start_turn("go");
    assert_eq!(host.saved_session(), None);
}

#[test]
fn a_session_that_is_too_long_or_kills_its_agent_is_given_up() {
    let mut host = resuming();
    host.feed(Input::OverlongLine(r#"{"id":2,"result":{"history":"aaa"#.into()));
    assert_eq!(last_sent(&host)["method"], "session/new");
    respond(&mut host, "result", json!({"sessionId": "s"}));
    assert!(lost(&host).unwrap().contains("16 MiB"));

    let mut host = resuming();
    for method in ["session/load", "session/new"] {
        host.exit(134, "out of memory");
        respond(&mut host, "result", json!({"agentCapabilities": {"loadSession": true}}));
        assert_eq!(last_sent(&host)["method"], method);
    }
    assert_eq!(host.exit(134, "out of memory"), []);
}

#[test]
fn a_lapsed_login_does_not_cost_the_session() {
    let mut host = resuming();
    respond(&mut host, "error", json!({"code": -32000, "message": "Sign in first"}));
    assert_eq!((&host.failure().class, lost(&host)), (&FailureClass::NotLoggedIn, None));

    let mut host = resuming();
    for _ in ["session/load", "session/new"] {
        respond(&mut host, "error", json!({"code": -32000, "message": "Your session expired"}));
    }
    assert_eq!((&host.failure().class, lost(&host)), (&FailureClass::NotLoggedIn, None));
}

#[test]
fn a_path_in_an_error_is_not_taken_for_its_cause() {
    let (mut host, cause) = (resuming(), "No session in /work/quota-service");
    respond(&mut host, "error", json!({"code": -32603, "message": cause}));
    respond(&mut host, "result", json!({"sessionId": "s"}));
    assert_eq!((host.is_ready(), lost(&host)), (true, Some(cause)));
}

#[test]
fn another_version_of_the_protocol_is_refused() {
    let mut host = Host::<Acp>::open(Session::example());
    respond(&mut host, "result", json!({"protocolVersion": 2}));
    assert!(host.failure().message.contains("version 2 of ACP. Check that the `command`"));
}

#[test]
fn a_turn_that_was_cut_short_is_no_success() {
    for reason in ["max_tokens", "max_turn_requests", "refusal"] {
        let mut host = working();
        respond(&mut host, "result", json!({"stopReason": reason}));
        assert!(matches!(host.outcome(), Some(Outcome::Failed(_))), "{reason}");
    }
}

#[test]
fn input_from_the_cache_is_not_counted() {
    for (input, total) in [(100, 110), (20, 110)] {
        let mut host = working();
        let usage = json!({"inputTokens": input, "cachedReadTokens": 80, "outputTokens": 10,
            "totalTokens": total});
        respond(&mut host, "result", json!({"stopReason": "end_turn", "usage": usage}));
        assert_eq!(host.usage(), (20, 10));
    }
}

#[test]
fn an_interrupted_turn_stays_so_however_it_ends() {
    let endings: [fn(&mut Host<Acp>); 3] = [
        |host| respond(host, "result", json!({"stopReason": "end_turn"})),
        |host| respond(host, "error", json!({"code": -32603, "message": "aborted"})),
        |host| _ = host.exit(1, ""),
    ];
    for end in endings {
        let mut host = working();
        host.interrupt();
        assert_eq!(ask(&mut host, json!({})), None);
        assert_eq!(last_sent(&host)["result"]["outcome"]["outcome"], "cancelled");
        end(&mut host);
        assert_eq!(host.outcome(), Some(&Outcome::Interrupted));
    }
}

#[test]
fn every_request_is_answered() {
    let mut host = working();
    host.line(json!({"id": "a", "method": "terminal/create"}));
    assert_eq!(last_sent(&host)["error"]["code"], -32601);

    let cancelled =
        json!({"jsonrpc": "2.0", "id": 7, "result": {"outcome": {"outcome": "cancelled"}}});
    ask(&mut host, json!({})).unwrap();
    host.line(json!({"method": "$/cancel_request", "params": {"requestId": 7}}));
    assert_eq!((host.sent().len(), last_sent(&host)), (3, cancelled.clone()));
    ask(&mut host, json!({})).unwrap();
    respond(&mut host, "result", json!({"stopReason": "end_turn"}));
    assert_eq!((host.sent().len(), last_sent(&host)), (4, cancelled.clone()));
    assert_eq!(ask(&mut host, json!({})), None);
    assert_eq!((host.sent().len(), last_sent(&host)), (5, cancelled));
}

#[test]
fn accepting_for_the_session_picks_the_narrowest_option_that_is_not_stored() {
    let mut host = working();
    ask(&mut host, json!({}));
    host.answer(Decision::AcceptForSession);
    assert_eq!(last_sent(&host)["result"]["outcome"]["optionId"], "tool");
}

#[test]
fn a_command_is_shown_as_the_shell_would_get_it() {
    for (command, line) in [
        (json!(["/bin/bash", "-lc", "git push"]), Some("git push")),
        (json!(["./bash", "-c", "git status"]), Some("./bash -c 'git status'")),
        (json!(["echo", "it's; rm x", ""]), Some(r"echo 'it'\''s; rm x' ''")),
        (Value::Null, None),
    ] {
        let mut host = working();
        let (title, input) = ("cargo test", json!({"command": command}));
        let call = json!({"sessionUpdate": "tool_call", "toolCallId": "c", "title": title,
            "kind": "execute", "rawInput": input});
        update(&mut host, call);
        let request = ask(&mut host, json!({"toolCallId": "c"})).unwrap();
        assert_eq!((request.kind, request.command.as_deref()), (RequestKind::Command, line));
    }
}

#[test]
fn only_a_real_call_of_rouses_tools_skips_the_request() {
    let mut host = working();
    for (title, kind, asks) in [
        ("mcp__rouse__delegate_task", "other", false),
        ("rouse/task_status", "other", false),
        ("rouse_queue", "execute", true),
        ("mcp__rouse__other__queue", "other", true),
        ("delegate_task", "other", true),
    ] {
        assert_eq!(
            ask(&mut host, json!({"title": title, "kind": kind})).is_some(),
            asks,
            "{title}"
        );
    }
}

#[test]
fn output_that_is_sent_whole_again_is_shown_once() {
    let mut host = working();
    for (text, status) in
        [("a", "in_progress"), ("ab", "in_progress"), ("…c", "in_progress"), ("…cd", "completed")]
    {
        let content = json!([{"type": "content", "content": {"type": "text", "text": text}}]);
        let change = json!({"sessionUpdate": "tool_call_update", "toolCallId": "c",
            "status": status, "content": content});
        update(&mut host, change);
    }
    assert_eq!((&*host.tool_output(), host.events().count()), ("…cd", 7));
}

fn junk(rng: &mut fastrand::Rng, depth: u8) -> Value {
    const WORDS: &str = "sessionUpdate tool_call tool_call_update agent_message_chunk plan entries \
        toolCallId content text type diff path oldText newText status completed kind execute move \
        rawInput command locations title options é";
    let word = |rng: &mut fastrand::Rng| rng.choice(WORDS.split(' ').collect::<Vec<_>>()).unwrap();
    match rng.u8(..if depth == 0 { 3 } else { 6 }) {
        0 => rng.i64(..).into(),
        1 => Value::Null,
        2 => word(rng).into(),
        3 => (0..rng.usize(..4)).map(|_| junk(rng, depth - 1)).collect(),
        _ => (0..rng.usize(..16)).map(|_| (word(rng), junk(rng, depth - 1))).collect(),
    }
}

#[test]
fn no_shape_of_message_ends_a_turn_or_goes_unanswered() {
    let mut rng = fastrand::Rng::with_seed(4);
    for _ in 0..500 {
        let mut host = working();
        let mut call = junk(&mut rng, 3);
        if call.is_object() {
            let kinds = ["tool_call", "tool_call_update", "agent_message_chunk", "plan"];
            (call["sessionUpdate"], call["toolCallId"]) = (rng.choice(kinds).into(), "c".into());
        }
        host.line(&call);
        update(&mut host, call.clone());
        ask(&mut host, call).unwrap();
        host.answer(Decision::Decline);
        assert_eq!(last_sent(&host)["result"]["outcome"]["optionId"], "no");
        assert_eq!(host.outcome(), None);
    }
}
