//! Every tool that a pinned agent offers its model has been looked at. A new one could start turns,
//! move the work or act unasked, so it fails here until it is listed as safe, or is turned off.

use std::collections::BTreeSet;

use rouse_api::{ModelSelection, RuntimeMode};

use super::{CLAUDE, CODEX, GEMINI, Lab, OPENCODE};

/// Why each group of an agent's tools is safe, and their names.
const SAFE: &[(&str, &str, &str)] = &[
    (CLAUDE, "asks Rouse", "AskUserQuestion Bash Edit ExitPlanMode Monitor NotebookEdit Write"),
    (CLAUDE, "asks Rouse", "WebFetch WebSearch"),
    (CLAUDE, "only reads", "Glob Grep Read ToolSearch"),
    (CLAUDE, "keeps notes", "ReportFindings TaskCreate TaskGet TaskList TaskUpdate"),
    (CLAUDE, "leaves Rouse's hook and settings in force", "EnterPlanMode Skill"),
    (CLAUDE, "runs subagents, which ask Rouse", "Agent SendMessage TaskStop Workflow"),
    (CODEX, "asks Rouse", "apply_patch exec_command write_stdin"),
    (CODEX, "asks Rouse", "request_user_input request_user_input_async"),
    (CODEX, "only calls the other tools", "exec tool_search wait"),
    (CODEX, "only reads", "clock__curr_time list_agent_models view_image web_search"),
    (CODEX, "only reads", "list_mcp_resource_templates list_mcp_resources read_mcp_resource"),
    (CODEX, "stays within the turn", "send_message_to_user_async sleep update_plan"),
    (CODEX, "runs subagents, which ask Rouse", "close_agent followup_task interrupt_agent"),
    (CODEX, "runs subagents, which ask Rouse", "list_agents resume_agent send_input"),
    (CODEX, "runs subagents, which ask Rouse", "send_message spawn_agent wait_agent"),
    (GEMINI, "asks Rouse", "activate_skill replace run_shell_command web_fetch write_file"),
    (GEMINI, "only reads", "glob google_web_search grep_search list_directory read_file"),
    (GEMINI, "only reads", "list_background_processes read_background_output"),
    (GEMINI, "keeps notes", "update_topic write_todos"),
    (GEMINI, "narrows the mode", "enter_plan_mode"),
    (GEMINI, "runs subagents, under the same approval mode", "invoke_agent"),
    (OPENCODE, "asks Rouse", "bash edit webfetch write"),
    (OPENCODE, "only reads", "glob grep read skill"),
    (OPENCODE, "keeps notes", "todowrite"),
];

fn unclassed(agent: &str, models: &[Option<&str>]) -> BTreeSet<String> {
    let lab = Lab::unstarted(&[agent]);
    // Otherwise Claude Code shows the model only some of its tools.
    lab.set_env("ENABLE_TOOL_SEARCH", "false");
    lab.boot();
    for model in models {
        let thread = lab.thread_with(|thread| {
            let (instance_id, model) = (agent.into(), model.map(Into::into));
            thread.model_selection = ModelSelection { instance_id, model };
            thread.runtime_mode = Some(RuntimeMode::FullAccess);
        });
        thread.send("hello").await_answer();
    }
    let mut tools = lab.model.tools();
    assert!(tools.len() > 10, "{tools:?}");
    tools.retain(|name| !name.contains("rouse_") && !name.starts_with("mcp__rouse."));
    for (.., names) in SAFE.iter().filter(|(owner, ..)| *owner == agent) {
        tools.retain(|tool| names.split(' ').all(|name| tool.rsplit('.').next() != Some(name)));
    }
    tools
}

#[test]
fn claude_has_no_unknown_tool() {
    assert_eq!(unclassed(CLAUDE, &[None]), BTreeSet::new());
}

/// Each generation of its models gets other tools.
#[test]
fn codex_has_no_unknown_tool() {
    assert_eq!(unclassed(CODEX, &[None, Some("gpt-5.5"), Some("gpt-6.3-astra")]), BTreeSet::new());
}

#[test]
fn gemini_has_no_unknown_tool() {
    assert_eq!(unclassed(GEMINI, &[None]), BTreeSet::new());
}

#[test]
fn opencode_has_no_unknown_tool() {
    assert_eq!(unclassed(OPENCODE, &[None]), BTreeSet::new());
}
