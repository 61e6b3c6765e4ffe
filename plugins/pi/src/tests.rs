use rouse_sdk::provider::extension::TOOLS;
use rouse_sdk::provider::testing::Host;
use rouse_sdk::provider::{Outcome, Session};
use serde_json::json;

use super::Pi;

fn launched() -> Host<Pi> {
    let mut host = Host::open(Session::example().with_feature(TOOLS));
    host.extension_input(TOOLS, "[]");
    host
}

fn play(host: &mut Host<Pi>, events: &[&str]) {
    for &event in events {
        host.line(match event {
            "probe" => json!({"type": "response", "id": "probe"}),
            kind => json!({"type": kind}),
        });
    }
}

#[test]
fn it_is_never_ready_without_its_extension() {
    let mut host = launched();
    host.line(json!({"type": "response", "id": "commands", "data": {"commands": []}}));
    assert!(host.failure().message.contains("did not load the extension"));
}

#[test]
fn a_turn_goes_on_through_a_retry() {
    let mut host = launched();
    host.start_turn("go");
    play(&mut host, &["agent_start", "agent_end", "auto_retry_start", "probe"]);
    assert_eq!(host.outcome(), None);
    play(&mut host, &["agent_start", "agent_end", "probe"]);
    assert_eq!(host.outcome(), Some(&Outcome::Completed));
}

#[test]
fn an_early_interrupt_waits_until_there_is_something_to_abort() {
    let mut host = launched();
    host.start_turn("go");
    assert_eq!(host.interrupt(), []);
    play(&mut host, &["agent_start"]);
    assert_eq!(host.sent().last(), Some(&json!({"type": "abort"})));
    play(&mut host, &["agent_end", "probe"]);
    assert_eq!(host.outcome(), Some(&Outcome::Interrupted));
}
