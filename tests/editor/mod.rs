//! `rouse acp`, under an editor that is built on the protocol's official client library.

mod client;
mod requests;
mod sessions;

use rouse_api::{Status, ThreadState};
use serde_json::{Value, json};

use self::client::Editor;
use crate::harness::{Rouse, Signal, until};

const NO_SERVERS: Value = Value::Array(Vec::new());

#[test]
fn a_prompt_stays_open_until_the_whole_tree_is_idle_and_a_load_replays_it() {
    let rouse = Rouse::start();
    let mut editor = Editor::start(&rouse, "");
    let lead = editor.new_session(NO_SERVERS);
    let prompt = editor.prompt(&lead, "Fix the login\nand test it");
    let turn = rouse.agents.turn("Fix the login");
    turn.think("hmm");
    let step = |status| json!({"content": "Review", "status": status, "priority": "high"});
    turn.update(
        json!({"sessionUpdate": "plan", "entries": [step("in_progress"), step("pending")]}),
    );
    turn.update(json!({"sessionUpdate": "tool_call", "toolCallId": "c", "title": "ls", "status": "in_progress"}));
    editor.wait_for(|message| message["update"]["title"] == "ls");
    let output = json!([{"type": "content", "content": {"type": "text", "text": "a.rs"}}]);
    turn.update(json!({"sessionUpdate": "tool_call_update", "toolCallId": "c", "status": "completed", "content": output}));
    editor.wait_for(|message| message["update"]["status"] == "completed");
    let (task, child) = lead.delegate("review");
    turn.finish("Delegated.");
    lead.await_state(ThreadState::WaitingForChildren);
    child.finish("two findings");
    let wake = task.wake();
    wake.say("All");
    editor.await_text("All");
    assert!(!editor.is_answered(&prompt));
    wake.finish(" done.");
    assert_eq!(editor.stop_reason(&prompt), "end_turn");
    assert_eq!(
        editor.transcript(),
        [
            "agent_thought_chunk: hmm",
            "plan: Review, in_progress, Review, pending",
            "tool_call: ls, in_progress",
            "tool_call_update: ls, completed, ```\na.rs\n```",
            "tool_call: Task: review, in_progress",
            "agent_message_chunk: Delegated.",
            "tool_call_update: completed, two findings",
            "agent_message_chunk: All",
            "agent_message_chunk:  done.",
        ]
    );
    editor.close();

    let mut editor = Editor::start(&rouse, "");
    let listed = editor.call("session/list", json!({"cwd": rouse.work()}));
    let session = json!({"sessionId": lead.id, "cwd": rouse.work(), "title": "Fix the login"});
    assert_eq!(listed["result"]["sessions"], json!([session]));
    editor.open("session/load", &lead, NO_SERVERS);
    assert_eq!(
        editor.transcript(),
        [
            "user_message_chunk: Fix the login\nand test it",
            "agent_thought_chunk: hmm",
            "tool_call: ls, completed, ```\na.rs\n```",
            "tool_call: Task: review, in_progress",
            "agent_message_chunk: Delegated.",
            "agent_message_chunk: All done.",
            "tool_call_update: completed, two findings",
            "plan: Review, in_progress, Review, pending",
        ]
    );
    editor.close();
}

#[test]
fn closing_the_editor_leaves_the_work_running() {
    let rouse = Rouse::start();
    let mut editor = Editor::start(&rouse, "");
    let [thread, unused] = [(); 2].map(|()| editor.new_session(NO_SERVERS));
    editor.prompt(&thread, "work");
    let turn = rouse.agents.turn("work");
    turn.say("one");
    editor.await_text("one");
    editor.close();
    assert!(unused.view().thread.archived_at.is_some());

    let mut editor = Editor::start(&rouse, "");
    editor.open("session/resume", &thread, NO_SERVERS);
    // It has no prompt open, so there is nothing for it to cancel.
    editor.cancel(&thread);
    editor.call("session/list", json!({}));
    turn.finish(" two");
    assert_eq!(thread.runs()[0].await_answer(), "one two");
    thread.begin("from the phone").1.finish("noted");
    editor.await_text("noted");
    let wanted = [
        "agent_message_chunk:  two",
        "user_message_chunk: from the phone",
        "agent_message_chunk: noted",
    ];
    assert_eq!(editor.transcript(), wanted);

    editor.open("session/load", &unused, NO_SERVERS);
    let prompt = editor.prompt(&unused, "after all");
    rouse.agents.turn("after all").finish("done");
    assert_eq!(editor.stop_reason(&prompt), "end_turn");
    editor.close();
}

#[test]
fn a_cancel_stops_the_tree_and_the_next_prompt_runs() {
    let rouse = Rouse::start();
    let mut editor = Editor::start(&rouse, "");
    let lead = editor.new_session(NO_SERVERS);
    let first = editor.prompt(&lead, "first");
    let turn = rouse.agents.turn("first");
    let (_, child) = lead.delegate("review");
    let queued = editor.prompt(&lead, "queued");
    editor.cancel(&lead);
    assert_eq!([&first, &queued].map(|id| editor.stop_reason(id)), ["cancelled"; 2]);
    assert!(turn.was_cancelled());
    child.await_cancel();

    let next = editor.prompt(&lead, "next");
    rouse.agents.turn("next").fail("out of ideas");
    let error = editor.response(&next)["error"].take();
    assert_eq!(error["code"], -32603);
    assert!(error["message"].as_str().unwrap().contains("out of ideas"), "{error}");
    assert_eq!(lead.statuses(), [Status::Interrupted, Status::Cancelled, Status::Failed]);
    editor.close();
}

#[test]
fn a_held_prompt_says_why_and_outlasts_a_restart_of_the_daemon() {
    let rouse = Rouse::start();
    let mut editor = Editor::start(&rouse, "--agent replay:echo");
    let thread = editor.new_session(NO_SERVERS);
    rouse.command(rouse_api::Command::Hold { thread_id: thread.id() });
    let prompt = editor.prompt(&thread, "hello");
    editor.await_text("rouse resume zed");
    rouse.shut_down(Signal::TERM);
    editor.await_text("The daemon has stopped");
    assert_eq!(
        editor.call("session/close", json!({"sessionId": thread.id}))["error"]["code"],
        -32601
    );
    rouse.boot();
    rouse.run("resume zed").ok();
    assert_eq!(editor.stop_reason(&prompt), "end_turn");
    let said = editor.transcript()[2..].concat().replace("agent_message_chunk: ", "");
    assert_eq!(said, "hello");
    rouse.shut_down(Signal::TERM);
    editor.close();
}

#[test]
fn links_files_and_images_in_a_prompt_reach_the_thread() {
    let rouse = Rouse::start();
    let mut editor = Editor::start(&rouse, "");
    let thread = editor.new_session(NO_SERVERS);
    let prompt = json!([
        {"type": "text", "text": "Compare "},
        {"type": "resource_link", "name": "a.rs", "uri": "file:///p/a.rs"},
        {"type": "text", "text": " with "},
        {"type": "resource", "resource": {"uri": "file:///p/b.md", "text": "```\nunsaved"}},
        {"type": "image", "mimeType": "image/png", "data": "iVBORw0KGgo="},
    ]);
    editor.send("session/prompt", json!({"sessionId": thread.id, "prompt": prompt}));
    until("the message", || !thread.runs().is_empty());
    let message = thread.runs()[0].prompt();
    assert_eq!(
        message.text,
        "Compare [a.rs](file:///p/a.rs) with <file:///p/b.md>\n\n<file:///p/b.md>:\n````\n```\nunsaved\n````"
    );
    let [image] = &message.attachments[..] else { panic!("{message:?}") };
    assert_eq!((&*image.name, &*image.media_type, image.bytes), ("image.png", "image/png", 8));
    editor.close();
}

#[test]
fn bad_lines_get_errors_and_the_next_line_is_served() {
    let rouse = Rouse::start();
    let call = |method, params| {
        json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).to_string()
    };
    let http =
        json!([{"type": "http", "name": "docs", "url": "http://docs.example", "headers": []}]);
    let cases = [
        ("{".into(), -32700, "not JSON"),
        ("[]".into(), -32600, "an object"),
        ("x".repeat((32 << 20) + 1), -32600, "over 32 MiB"),
        (call("session/close", json!({})), -32601, "no method"),
        (call("session/new", json!({})), -32602, "`cwd`"),
        (call("session/new", json!({"cwd": rouse.work().join("gone")})), -32602, "gone"),
        (call("session/new", json!({"cwd": rouse.work(), "mcpServers": http})), -32602, "stdio"),
        (call("session/load", json!({"sessionId": "nobody"})), -32002, "nobody"),
        (call("session/prompt", json!({"sessionId": "nobody", "prompt": []})), -32602, "not open"),
        (call("session/list", json!({"cursor": "stale"})), -32602, "cursor"),
    ];
    let lines: String = cases.iter().map(|(line, ..)| format!("{line}\n\n")).collect();
    let input = lines + &call("initialize", json!({"protocolVersion": 2}));
    let output = rouse.cli_with_input(&["acp"], input).ok();
    let mut responses = output.lines().map(|line| line.parse::<Value>().unwrap());
    for (_, code, cause) in cases {
        let error = responses.next().unwrap()["error"].take();
        assert!(
            error["code"] == code && error["message"].as_str().unwrap().contains(cause),
            "{cause}: {error}"
        );
    }
    assert_eq!(responses.next().unwrap()["result"]["protocolVersion"], 1);
}
