//! Efforts, commands and attachments.

use serde_json::json;

use super::played::{initialized, last_sent, ready, respond, update};
use super::*;

const COMMAND: [(&str, &str); 1] = [("command", "true")];

#[test]
fn an_effort_is_set_before_its_prompt_and_taken_back_after() {
    let mut host = initialized(Session::example());
    let levels = json!([{"value": "low"}, {"value": "high"}]);
    let option = json!({"id": "think", "category": "thought_level", "currentValue": "low", "options": levels});
    respond(&mut host, "result", json!({"sessionId": "s", "configOptions": [option]}));
    for (labels, level) in [(&[("effort", "high")][..], "high"), (&[], "low")] {
        host.start_turn_with("go", labels);
        let params = json!({"sessionId": "s", "configId": "think", "value": level});
        assert_eq!(last_sent(&host)["params"], params);
        respond(&mut host, "result", json!({}));
        assert_eq!(last_sent(&host)["method"], "session/prompt");
    }

    host.start_turn_with("go", &[("effort", "ultra")]);
    assert_eq!(last_sent(&host)["method"], "session/prompt");
    let notice = "The effort `ultra` is not used: this model's levels are low, high.";
    assert_eq!(host.events().next(), Some(&Event::Notice(notice.into())));
}

#[test]
fn a_command_waits_for_the_agents_list_and_must_be_on_it() {
    let mut host = ready(Session::example());
    host.start_turn_with("/review 42", &COMMAND);
    assert!(host.sent().is_empty());
    let listed = json!([{"name": "review"}]);
    update(
        &mut host,
        json!({"sessionUpdate": "available_commands_update", "availableCommands": listed}),
    );
    assert_eq!(
        last_sent(&host)["params"]["prompt"],
        json!([{"type": "text", "text": "/review 42"}])
    );

    host.start_turn_with("/reveiw", &COMMAND);
    assert_eq!(host.failure().message, "The agent has no command /reveiw. It has /review.");

    let mut host = ready(Session::example());
    host.start_turn_with("/review", &COMMAND);
    host.advance(3000);
    assert!(host.failure().message.contains("It offers none"));
}

#[test]
fn a_file_goes_whole_or_as_a_link() {
    let mut host = ready(Session::example());
    let files = [
        "{\"path\": \"/a.png\", \"mediaType\": \"image/png\"}\nAAAA",
        "{\"path\": \"/a.txt\", \"mediaType\": \"text/plain\"}\none\ntwo",
        "{\"path\": \"/my #1.zip\", \"mediaType\": \"application/zip\"}",
    ];
    host.start_turn_with("look", &files.map(|file| ("attachment", file)));
    let blocks = last_sent(&host)["params"]["prompt"].take();
    assert_eq!(blocks[1], json!({"type": "image", "mimeType": "image/png", "data": "AAAA"}));
    assert_eq!(blocks[2]["resource"]["text"], "one\ntwo");
    assert_eq!(blocks[3]["uri"], "file:///my%20%231.zip");
}
