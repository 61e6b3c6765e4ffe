use serde_json::Value;

use super::assert_has;
use crate::harness::{Rouse, until};

/// The exit status, and the checks that found a problem.
fn faults(rouse: &Rouse) -> (i32, Vec<String>) {
    let output = rouse.run("doctor --json");
    let report: Value = serde_json::from_str(&output.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap().iter();
    let problems = checks.filter(|check| check["status"] == "problem");
    (output.code.unwrap(), problems.map(|check| check["check"].as_str().unwrap().into()).collect())
}

#[test]
fn doctor_shakes_hands_with_each_agent() {
    let rouse = Rouse::start();
    assert_has(&rouse.run("doctor").ok(), &["fake", "its handshake works", "rouse daemon install"]);
    assert!(rouse.agents.prompts().is_empty());

    rouse.fake_program("broken", "echo 'please log in first' >&2; exit 1");
    let provider = |name| format!("[providers.{name}]\nplugin = \"acp\"\ncommand = [\"{name}\"]\n");
    rouse.configure(&(provider("absent") + &provider("broken")));
    until("the config to load", || faults(&rouse) == (1, vec!["absent".into(), "broken".into()]));
    assert_has(&rouse.run("doctor").stdout, &["please log in first", "try it by hand: `broken`"]);
}

#[test]
fn doctor_finds_a_refused_config_and_a_broken_policy() {
    let rouse = Rouse::start();
    rouse.configure("[limits]\nmax_runing = 3");
    rouse.save("policies/mine.wasm", "not wasm");
    until("both to be refused", || faults(&rouse) == (1, vec!["config".into(), "plugins".into()]));
    assert_has(&rouse.run("doctor").stdout, &["max_runing", "mine.wasm"]);
}

#[test]
fn doctor_is_of_use_when_the_daemon_cannot_start() {
    let rouse = Rouse::unstarted();
    rouse.save("config.toml", "[limits]\nmax_runing = 3\n");
    assert_eq!(faults(&rouse), (5, vec!["daemon".into(), "config".into()]));
    assert_has(&rouse.run("doctor").stdout, &["max_runing", " free", "rouse.sock"]);

    rouse.save("config.toml", "");
    rouse.save("state.redb", "not a store".repeat(1_000));
    assert_eq!(faults(&rouse).0, 5);
    assert_has(&rouse.run("doctor").stdout, &["state.redb", "backup"]);
}
