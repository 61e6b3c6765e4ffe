//! Agents' requests and questions.

use rouse_api::Decision;
use serde_json::json;

use super::{Editor, NO_SERVERS};
use crate::agents::{CODEX, Lab};
use crate::harness::{Rouse, Verdict};

#[test]
fn requests_from_anywhere_in_the_tree_reach_the_editor_and_no_others() {
    let rouse = Rouse::start();
    let mut editor = Editor::start(&rouse, "");
    let lead = editor.new_session(NO_SERVERS);
    editor.prompt(&lead, "lead");
    let turn = rouse.agents.turn("lead");
    let stranger = rouse.thread();
    let _unseen = stranger.begin("other work").1.ask_to_run("make other");
    stranger.await_request();

    let (task, _child) = lead.delegate("port");
    let (_, grandchild) = task.child().delegate("test");
    let push = grandchild.ask_to_run("git push");
    let asked = editor.ask(0);
    assert_eq!(asked["sessionId"], lead.id);
    assert_eq!(
        [&asked["toolCall"]["title"], &asked["toolCall"]["kind"]],
        ["zed/1/1: git push", "execute"]
    );
    let kinds = asked["options"].as_array().unwrap().iter().map(|option| &option["kind"]);
    assert_eq!(Vec::from_iter(kinds), ["allow_once", "allow_always", "reject_once"]);
    editor.choose(0, "decline");
    assert_eq!(push.verdict(), Verdict::Denied);

    let edit = turn.ask_to_edit(rouse.work().join("a.rs"));
    assert_eq!(
        editor.ask(1)["toolCall"]["locations"],
        json!([{"path": rouse.work().join("a.rs")}])
    );
    editor.choose(1, "accept");
    assert_eq!(edit.verdict(), Verdict::Allowed);

    // An option that was not offered decides nothing.
    let unanswered = turn.ask_to_run("make clean");
    editor.ask(2);
    editor.choose(2, "yes");
    editor.await_text("stays open");
    let elsewhere = grandchild.ask_to_run("make \u{202e}\r");
    assert_eq!(editor.ask(3)["toolCall"]["title"], "zed/1/1: make ‹U+202E›‹U+000D›");
    task.child()
        .view()
        .tasks
        .iter()
        .for_each(|it| rouse.find(&it.child_thread_id).decide(Decision::Accept));
    editor.wait_for(|message| message["withdrawn"] == 3);
    assert_eq!(elsewhere.verdict(), Verdict::Allowed);
    editor.close();
    assert!(!unanswered.is_answered());

    let mut editor = Editor::start(&rouse, "");
    editor.open("session/load", &lead, NO_SERVERS);
    assert_eq!(editor.ask(0)["toolCall"]["title"], "make clean");
    editor.answer(0, json!({"outcome": {"outcome": "cancelled"}}));
    editor.await_text("stays open");
    editor.open("session/resume", &lead, NO_SERVERS);
    editor.ask(1);
    editor.choose(1, "acceptForSession");
    assert_eq!(unanswered.verdict(), Verdict::Allowed);
    editor.close();
}

#[test]
fn a_question_is_a_form_or_else_a_choice() {
    let lab = Lab::start(&[CODEX]);
    let questions = json!({"questions": [{"title": "Which colour?", "options": ["red", "blue"]}]});
    let script = format!("% call request_user_input_async {questions}\n% say waiting");

    // Codex offers that tool only to a model that it knows.
    let forms = json!({"elicitation": {"form": {}}});
    let mut editor = Editor::with_capabilities(&lab, "--agent codex:gpt-6.3-astra", forms);
    let thread = editor.new_session(NO_SERVERS);
    let prompt = editor.prompt(&thread, &script);
    let schema = editor.ask(0)["requestedSchema"].take();
    let field = schema["required"][0].as_str().unwrap();
    assert_eq!(schema["properties"][field]["title"], "Which colour?");
    editor.answer(0, json!({"action": "accept", "content": {field: "teal"}}));
    assert_eq!(editor.stop_reason(&prompt), "end_turn");
    assert!(thread.runs()[0].answer().contains("teal"));
    editor.close();

    let mut editor = Editor::start(&lab, "");
    editor.open("session/resume", &thread, NO_SERVERS);
    let prompt = editor.prompt(&thread, &script);
    let blue = editor.ask(0)["options"][1].take();
    assert_eq!(blue["name"], "blue");
    editor.choose(0, blue["optionId"].as_str().unwrap());
    assert_eq!(editor.stop_reason(&prompt), "end_turn");
    assert!(thread.runs()[1].answer().contains("blue"));
    editor.close();
}
