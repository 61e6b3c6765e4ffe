//! Agents that want a login, change their mode, or speak after their turn.

use rouse_sdk::provider::extension::PROJECT_FILES;
use rouse_sdk::provider::{FailureClass, Mode, Outcome};
use serde_json::{Value, json};

use super::played::{initialized, last_sent, ready, respond, update, working};
use super::*;

fn say(host: &mut Host<Acp>, text: &str) {
    update(host, json!({"sessionUpdate": "agent_message_chunk", "content": {"text": text}}));
}

fn finish(host: &mut Host<Acp>) {
    respond(host, "result", json!({"stopReason": "end_turn"}));
}

fn demand_login(host: &mut Host<Acp>) {
    respond(host, "error", json!({"code": -32000, "message": "Authentication required"}));
}

fn with_logins(methods: Value) -> Host<Acp> {
    let mut host = Host::open(Session::example());
    respond(&mut host, "result", json!({"authMethods": methods}));
    host
}

#[test]
fn each_login_that_needs_no_terminal_is_tried_once_and_a_key_first() {
    let methods = json!([{"id": "tty", "type": "terminal"}, {"id": "oauth"}, {"id": "api-key"}]);
    let mut host = with_logins(methods);
    for method in ["api-key", "oauth"] {
        demand_login(&mut host);
        assert_eq!(last_sent(&host)["params"], json!({"methodId": method}));
        respond(&mut host, "error", json!({"code": -32603, "message": "no"}));
        assert_eq!(last_sent(&host)["method"], "session/new");
    }
    demand_login(&mut host);
    assert_eq!(host.failure().class, FailureClass::NotLoggedIn);
}

#[test]
fn a_prompt_that_is_refused_for_want_of_a_login_is_sent_again() {
    let mut host = with_logins(json!([{"id": "token"}]));
    respond(&mut host, "result", json!({"sessionId": "s"}));
    host.start_turn("go");
    demand_login(&mut host);
    respond(&mut host, "result", json!({}));
    let methods: Vec<_> = host.sent().iter().map(|sent| sent["method"].clone()).collect();
    assert_eq!(methods, ["session/prompt", "authenticate", "session/prompt"]);
}

#[test]
fn a_resumed_session_that_lists_no_modes_still_gets_the_one_that_is_set() {
    let settings = json!({"modes": {"approval-required": "careful"}}).to_string();
    let mut host =
        initialized(Session { settings, resume: Some("s".into()), ..Session::example() });
    respond(&mut host, "result", Value::Null);
    assert_eq!(last_sent(&host)["params"], json!({"sessionId": "s", "modeId": "careful"}));
    respond(&mut host, "result", Value::Null);
    assert!(host.is_ready());
}

#[test]
fn an_agent_that_leaves_its_mode_is_put_back_or_stopped() {
    let mut host = initialized(Session::example());
    let modes = json!({"currentModeId": "default", "availableModes": [{"id": "default"}]});
    respond(&mut host, "result", json!({"sessionId": "s", "modes": modes}));
    host.start_turn("go");
    let prompt = last_sent(&host)["id"].clone();
    for id in ["plan", "yolo"] {
        assert_eq!(last_sent(&host)["method"], "session/prompt");
        update(&mut host, json!({"sessionUpdate": "current_mode_update", "currentModeId": id}));
    }
    assert_eq!(last_sent(&host)["params"]["modeId"], "default");

    respond(&mut host, "error", json!({"code": -32603, "message": "busy"}));
    assert_eq!(last_sent(&host)["method"], "session/cancel");
    host.line(json!({"id": prompt, "result": {"stopReason": "cancelled"}}));
    assert!(host.failure().message.contains("`yolo`"));
}

#[test]
fn text_that_trails_the_turn_is_part_of_it() {
    let mut host = working();
    say(&mut host, "Safe");
    finish(&mut host);
    for word in [" after", " a backup."] {
        say(&mut host, word);
        host.advance(400);
    }
    assert_eq!(host.outcome(), None);
    host.advance(100);
    assert_eq!(messages(&host), ["Safe after a backup."]);
    assert_eq!(host.outcome(), Some(&Outcome::Completed));
}

#[test]
fn text_that_comes_too_late_is_shown_with_the_next_turn_which_waits_longer() {
    let mut host = working();
    finish(&mut host);
    host.advance(20);
    say(&mut host, "One more thing.");
    host.start_turn("again");
    let is_notice = |it: &Event| matches!(it, Event::Notice(text) if text.ends_with("more thing."));
    assert!(host.events().any(is_notice));
    finish(&mut host);
    host.advance(400);
    assert_eq!(host.outcome(), None);
}

#[test]
fn the_wait_for_late_text_can_be_set() {
    for quiet_ms in [0, 900] {
        let settings = json!({"quiet_ms": quiet_ms}).to_string();
        let mut host = ready(Session { settings, ..Session::example() });
        host.start_turn("go");
        finish(&mut host);
        if quiet_ms > 0 {
            host.advance(quiet_ms - 1);
            assert_eq!(host.outcome(), None);
            host.advance(1);
        }
        assert!(host.outcome().is_some());
    }
}

#[test]
fn the_contexts_growth_counts_until_exact_figures_come() {
    let mut host = working();
    for used in [1000, 1500, 300, 400] {
        update(&mut host, json!({"sessionUpdate": "usage_update", "used": used, "size": 9000}));
    }
    assert_eq!(host.usage(), (1600, 0));
    let usage = json!({"inputTokens": 70, "outputTokens": 7});
    respond(&mut host, "result", json!({"stopReason": "end_turn", "usage": usage}));
    assert_eq!(host.usage(), (70, 7));
}

#[test]
fn read_only_distrusts_only_a_project_that_has_a_config() {
    for (agent, switch) in [("gemini", "GEMINI_RESTRICTED_MODE"), ("opencode", "OPENCODE_PURE")] {
        for (found, is_off) in [(json!([]), false), (json!(["/project/config"]), true)] {
            let mut session = running(agent).with_feature(PROJECT_FILES);
            session.options.mode = Mode::ReadOnly;
            let mut host = Host::<Acp>::open(session);
            assert_eq!(host.launch(), None);
            host.extension_input(PROJECT_FILES, found);
            if is_off && agent == "opencode" {
                // It has no plugins.
                host.extension_input(PROJECT_FILES, json!([]));
            }
            assert_eq!(host.launch().unwrap().env.iter().any(|(name, _)| name == switch), is_off);
        }
    }
}
