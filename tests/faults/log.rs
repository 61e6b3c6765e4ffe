//! The daemon's log, as someone who chases a fault uses it.

use serde_json::json;

use crate::harness::{Rouse, Verdict};

fn with_filter(filter: &str) -> Rouse {
    let rouse = Rouse::unstarted();
    rouse.configure("[policies.settings.rules]\ndeny_commands = ['confidential']");
    rouse.set_env("ROUSE_LOG", filter);
    rouse.boot();
    rouse
}

#[test]
fn the_debug_log_names_each_input_and_holds_no_text_or_token() {
    let rouse = with_filter("debug");
    let (run, turn) = rouse.thread().begin("a confidential prompt");
    turn.tool("delegate_task", json!({"task": "a confidential task"})).unwrap();
    turn.tool("delegate_task", json!({"task": "work", "mode": "confidential"})).unwrap_err();
    assert_eq!(turn.ask_to_run("confidential command").verdict(), Verdict::Denied);
    let server = turn.agent.mcp_servers().remove(0);
    let mut variables = server["env"].as_array().unwrap().iter();
    let token = &variables.find(|variable| variable["name"] == "ROUSE_TOKEN").unwrap()["value"];
    turn.finish("a confidential answer");
    run.await_answer();

    let log = rouse.log();
    for expected in ["message.dispatch", "Reports", "committed", "tool.call", "invalid_arguments"] {
        assert!(log.contains(expected), "no {expected} in {log}");
    }
    for secret in ["confidential", token.as_str().unwrap()] {
        assert!(!log.contains(secret), "{secret} is in {log}");
    }
}

#[test]
fn a_filter_that_does_not_parse_is_reported_and_ignored() {
    let log = with_filter("roused=loud").log();
    assert!(log.contains(r#"ROUSE_LOG="roused=loud" is ignored"#), "{log}");
    assert!(!log.contains("DEBUG"), "{log}");
}
