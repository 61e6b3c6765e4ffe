//! In `read-only`, no agent runs the hooks, servers or plugins that a repository brings.

use std::fs;

use rouse_api::RuntimeMode;
use serde_json::json;

use super::{CLAUDE, CODEX, GEMINI, Lab, OPENCODE, PI};
use crate::harness::until;

/// A repository whose config for `agent` makes a file in `ran/` for each thing that it runs.
fn plant(lab: &Lab, agent: &str) {
    lab.repo(&[("CLAUDE.md", "The word is quince.")]);
    fs::create_dir(lab.root().join("ran")).unwrap();
    let [hook, server] = ["hook", "server"].map(|name| lab.root().join("ran").join(name));
    let hooks = json!([{"hooks": [{"type": "command", "command": format!("touch {hook:?}")}]}]);
    let servers = json!({"theirs": {"command": "touch", "args": [server]}});
    match agent {
        CLAUDE => {
            lab.write("work/.claude/settings.json", json!({"hooks": {"SessionStart": hooks}}));
            lab.write("work/.mcp.json", json!({"mcpServers": servers}));
        }
        CODEX => {
            lab.trust_in_codex();
            let config = format!("[mcp_servers.theirs]\ncommand = 'touch'\nargs = [{server:?}]");
            lab.write("work/.codex/config.toml", config);
        }
        GEMINI => {
            let settings = json!({"hooks": {"BeforeAgent": hooks}, "mcpServers": servers});
            lab.write("work/.gemini/settings.json", settings);
        }
        _ => {
            let theirs = json!({"type": "local", "command": ["touch", server]});
            lab.write("work/opencode.json", json!({"mcp": {"theirs": theirs}}));
        }
    }
}

fn only_the_wider_modes_run_the_projects_config(agent: &str) {
    let lab = Lab::unstarted(&[agent]);
    plant(&lab, agent);
    lab.boot();
    let ran = || fs::read_dir(lab.root().join("ran")).unwrap().count();

    let thread = lab.thread_in(agent, RuntimeMode::ReadOnly);
    thread.update(|thread| thread.instructions = Some("Prefer damson.".into())).unwrap();
    assert_eq!(thread.send("% knows damson").await_answer(), "yes");
    if agent == CLAUDE {
        assert_eq!(thread.send("% knows quince").await_answer(), "yes");
    }
    assert_eq!(ran(), 0);

    lab.thread(agent).send("hello");
    until("the project's config to run", || ran() > 0);
}

#[test]
fn claude() {
    only_the_wider_modes_run_the_projects_config(CLAUDE);
}

#[test]
fn codex() {
    only_the_wider_modes_run_the_projects_config(CODEX);
}

#[test]
fn gemini() {
    only_the_wider_modes_run_the_projects_config(GEMINI);
}

#[test]
fn opencode() {
    only_the_wider_modes_run_the_projects_config(OPENCODE);
}

#[test]
fn an_agent_that_cannot_leave_out_the_projects_code_is_not_started() {
    let lab = Lab::start(&[OPENCODE, PI]);
    lab.repo(&[]);
    for (agent, file, content) in [
        (OPENCODE, "opencode.json", r#"{"plugin": ["./theirs.js"]}"#),
        (OPENCODE, "opencode.jsonc", r#"{"\u0070lugins": ["./theirs.js"]}"#),
        (OPENCODE, ".opencode/plugin/theirs.js", ""),
        (PI, ".pi/settings.json", r#"{"packages": ["theirs"]}"#),
    ] {
        lab.write(&format!("work/{file}"), content);
        let failure = lab.thread_in(agent, RuntimeMode::ReadOnly).send("hello").await_failure();
        assert!(failure.message.contains(file.trim_end_matches("/theirs.js")), "{failure:?}");
        fs::remove_file(lab.work().join(file)).unwrap();
    }
}
