//! The host's extensions reach a plugin through the `labels` and `other` cases of WIT 1.0.0.

use super::fixtures::{PROVIDER, install};
use crate::harness::Rouse;

fn with_provider(config: &str) -> Rouse {
    let rouse = Rouse::with_config(config);
    install(&rouse, "plugins/old.wasm", &*PROVIDER);
    rouse
}

#[test]
fn a_session_lists_the_hosts_features() {
    let rouse = with_provider("");
    let labels = rouse.thread_on("frozen", None).send("features").await_answer();
    for feature in ["keep-warm", "signal", "http"] {
        assert!(labels.contains(&format!("feature={feature};")), "{labels}");
    }
}

#[test]
fn an_unknown_action_is_answered_as_unsupported() {
    let rouse = with_provider("");
    let answer = rouse.thread_on("frozen", None).send("do teleport").await_answer();
    assert_eq!(answer, "unsupported-action=teleport;done");
}

#[test]
fn a_plugin_that_repeats_an_unknown_action_gets_64_answers_in_each_turn() {
    let rouse = with_provider("");
    let thread = rouse.thread_on("frozen", None);
    for _ in 0..2 {
        let answer = thread.send("repeat teleport").await_answer();
        assert_eq!(answer, "unsupported-action=teleport;".repeat(64) + "done");
    }
}

#[test]
fn the_keep_warm_action_saves_an_idle_agent_from_eviction() {
    let rouse = with_provider("[limits]\nmax_idle_agents = 0");
    let [warm, cold] = ["do keep-warm", "features"].map(|prompt| {
        let thread = rouse.thread_on("frozen", None);
        assert!(!thread.send(prompt).await_answer().contains("unsupported"));
        thread
    });
    // Agents are evicted in the order in which they became idle, and this one is the last.
    let last = rouse.thread();
    let (_, turn) = last.begin("work");
    turn.finish("done");
    turn.agent.await_exit();

    assert_eq!([warm, cold].map(|thread| thread.send("turns").await_answer()), ["2", "1"]);
}
