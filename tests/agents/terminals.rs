//! `rouse attach` opens each agent's real terminal interface.

use std::time::Duration;

use serde_json::json;

use super::{CLAUDE, CODEX, GEMINI, Lab, OPENCODE, PI};
use crate::harness::until;

/// Codex and Gemini take an Enter that follows text any sooner for part of a paste.
const HUMAN_PAUSE: Duration = Duration::from_millis(300);

/// Answers what the interface would ask on its first start.
fn settle_in(lab: &Lab, agent: &str) {
    let work = lab.work().display().to_string();
    match agent {
        CLAUDE => {
            let projects = json!({work: {"hasTrustDialogAccepted": true}});
            lab.write(
                ".claude.json",
                json!({"hasCompletedOnboarding": true, "projects": projects}),
            );
        }
        CODEX => lab.trust_in_codex(),
        _ => {}
    }
}

fn a_turn_typed_there_is_known_to_the_next(agent: &str, quit: &str) {
    let lab = Lab::unstarted(&[agent]);
    settle_in(&lab, agent);
    lab.run(&format!("new --agent {agent} --name job")).ok();
    let job = lab.find("job");
    job.send("% say quince").await_answer();

    let terminal = lab.terminal("$ROUSE attach job");
    let enter = |line: &str| {
        terminal.press(line);
        terminal.expect(line);
        std::thread::sleep(HUMAN_PAUSE);
        terminal.press("\r");
    };
    terminal.expect("quince");
    enter("medlar");
    terminal.expect("echo: medlar");
    enter(quit);
    terminal.expect("job is back with Rouse");

    until("the hold to lift", || job.held_for().is_none());
    assert_eq!(job.send("% knows medlar").await_answer(), "yes");
}

#[test]
fn claude() {
    a_turn_typed_there_is_known_to_the_next(CLAUDE, "/exit");
}

#[test]
fn codex() {
    a_turn_typed_there_is_known_to_the_next(CODEX, "/quit");
}

#[test]
fn gemini() {
    a_turn_typed_there_is_known_to_the_next(GEMINI, "/quit");
}

#[test]
fn opencode() {
    a_turn_typed_there_is_known_to_the_next(OPENCODE, "/exit");
}

#[test]
fn pi() {
    a_turn_typed_there_is_known_to_the_next(PI, "/quit");
}
