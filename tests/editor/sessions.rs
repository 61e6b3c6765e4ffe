//! A session's settings and MCP servers, and the list of sessions.

use rouse_api::RuntimeMode;
use serde_json::{Value, json};

use super::{Editor, NO_SERVERS};
use crate::agents::{CLAUDE, CODEX, Lab};
use crate::harness::{Rouse, Signal, until_eq};

fn docs_server(key: &str) -> Value {
    json!({"name": "docs", "command": "/opt/docs", "args": ["--stdio"], "env": [{"name": "KEY", "value": key}]})
}

#[test]
fn the_editors_servers_reach_the_agent_and_its_tasks_but_not_the_store() {
    for config in ["", "[environment]\nfrom_caller = false"] {
        let rouse = Rouse::with_config(config);
        let mut editor = Editor::start(&rouse, "");
        let lead = editor.new_session(json!([docs_server("made-up-key-1")]));
        editor.close();
        rouse.run("unarchive zed").ok();
        rouse.restart(Signal::TERM);

        let (_, turn) = lead.begin("work");
        let (task, child) = lead.delegate("review");
        for agent in [&turn.agent, &child.agent] {
            assert_eq!(agent.mcp_servers()[1..], [docs_server("made-up-key-1")]);
            assert!(agent.env().values().all(|value| !value.contains("made-up-key-1")));
        }
        turn.finish("delegated");
        child.fail("made-up-key-1 was refused");
        task.wake().finish("done");
        lead.await_idle();
        rouse.assert_never_written("made-up-key-1");

        let mut editor = Editor::start(&rouse, "");
        editor.open("session/resume", &lead, json!([docs_server("made-up-key-2")]));
        editor.prompt(&lead, "again");
        assert_eq!(
            rouse.agents.turn("again").agent.mcp_servers()[1..],
            [docs_server("made-up-key-2")]
        );
        editor.close();
    }
}

#[test]
fn codex_and_claude_start_the_editors_servers_and_offer_their_models() {
    let lab = Lab::start(&[CODEX, CLAUDE]);
    lab.write("server.mjs", include_str!("../agents/native/server.mjs"));
    for agent in [CODEX, CLAUDE] {
        let mut editor = Editor::start(&lab, &format!("--agent {agent}"));
        let mark = lab.root().join(format!("{agent}.started"));
        let args = json!([
            "-c",
            r#"echo "$KEY" >"$0"; exec node "$1""#,
            mark,
            lab.root().join("server.mjs")
        ]);
        let env = json!([{"name": "KEY", "value": "made-up"}]);
        let server =
            json!({"name": "My docs", "command": lab.bin().join("sh"), "args": args, "env": env});
        let thread = editor.new_session(json!([server]));
        let prompt = editor.prompt(&thread, "% say hello");
        assert_eq!(editor.stop_reason(&prompt), "end_turn");
        until_eq("the server's key", "made-up\n", || {
            std::fs::read_to_string(&mark).unwrap_or_default()
        });
        editor.wait_for(|message| message["update"]["configOptions"][2]["options"][1].is_object());
        editor.close();
    }
}

#[test]
fn the_mode_agent_and_model_are_set_from_either_side() {
    let rouse = Rouse::start();
    let mut editor = Editor::start(&rouse, "--mode read-only");
    let thread = editor.new_session(NO_SERVERS);
    let mut set = |id, value| {
        let params = json!({"sessionId": thread.id, "configId": id, "value": value});
        let response = editor.call("session/set_config_option", params);
        let Some(options) = response["result"]["configOptions"].as_array() else {
            return response["error"]["message"].as_str().unwrap().to_owned();
        };
        Vec::from_iter(options.iter().map(|it| it["currentValue"].as_str().unwrap())).join(" ")
    };
    assert_eq!(set("agent", "replay"), "read-only replay default");
    assert_eq!(set("model", "echo"), "read-only replay echo");
    assert_eq!(set("mode", "full-access"), "full-access replay echo");
    assert!(set("mode", "yolo").contains("Choose one of read-only"));
    assert!(set("agent", "nobody").contains("nobody"));
    assert_eq!(thread.view().thread.model_selection.to_string(), "replay:echo");

    editor.call("session/set_mode", json!({"sessionId": thread.id, "modeId": "approval-required"}));
    assert_eq!(thread.view().thread.runtime_mode, RuntimeMode::ApprovalRequired);
    thread.update(|update| update.runtime_mode = Some(RuntimeMode::AutoAcceptEdits)).unwrap();
    editor.wait_for(|message| message["update"]["currentModeId"] == "auto-accept-edits");
    editor.close();
}

#[test]
fn sessions_are_listed_by_folder_newest_first_in_pages() {
    let rouse = Rouse::start();
    let mut ids: Vec<_> = (0..101).map(|_| rouse.thread().id()).collect();
    rouse.thread_with(|create| create.cwd = rouse.bin().display().to_string());
    let mut editor = Editor::start(&rouse, "");
    let first = editor.call("session/list", json!({"cwd": rouse.work()}))["result"].take();
    let next = json!({"cwd": rouse.work(), "cursor": first["nextCursor"]});
    let second = editor.call("session/list", next)["result"].take();
    assert!(second["nextCursor"].is_null());
    let listed =
        [&first, &second].into_iter().flat_map(|page| page["sessions"].as_array().unwrap());
    ids.reverse();
    assert_eq!(Vec::from_iter(listed.map(|it| it["sessionId"].as_str().unwrap())), ids);
    editor.close();
}
