//! How Claude Code is set up for a session: its arguments, its variables and its first request.

use rouse_sdk::provider::{Launch, Lenient, Mode, Session};
use serde_json::{Map, Value, json};

use crate::guard;

const ARGS: [&str; 7] = [
    "--print",
    "--input-format=stream-json",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",
    // The MCP server and its token then come on standard input.
    "--await-initialize",
    "--permission-prompt-tool=stdio",
];

const ENV: [&str; 2] = [
    // Makes Claude Code report when all subagents, and the turn that follows them, have ended.
    "CLAUDE_CODE_EMIT_SESSION_STATE_EVENTS",
    // Enables the tools that make plans.
    "CLAUDE_CODE_ENABLE_TODO_TOOLS",
];

const DISALLOWED_TOOLS: [&str; 8] = [
    // These would start turns past the queue, its holds and its budget.
    "CronCreate",
    "CronDelete",
    "CronList",
    "RemoteTrigger",
    "ScheduleWakeup",
    // These would move the work to where no checkpoint sees it.
    "EnterWorktree",
    "ExitWorktree",
    // This finds the user's other sessions, which may have a wider mode.
    "ListAgents",
];

/// Plan mode would take the place of `dontAsk`.
const DISALLOWED_IN_READ_ONLY: [&str; 4] = ["Edit", "EnterPlanMode", "NotebookEdit", "Write"];

/// Commands that Claude Code runs in `read-only` with or without a rule that allows them.
const READ_ONLY_COMMANDS: [&str; 10] =
    ["cat", "git diff", "git log", "git show", "git status", "grep", "head", "ls", "tail", "wc"];

/// All but the arguments that choose the model and the conversation.
pub fn launch(session: &Session) -> Launch {
    let mut args = Vec::from(ARGS.map(String::from));
    let mut env = Vec::from(ENV);
    let mut allowed = vec![format!("mcp__{}", session.mcp.name)];
    // A rule's path is absolute if it starts with two slashes.
    allowed.extend(session.attachments_dir().map(|dir| format!("Read(/{dir}/**)")));
    let mut disallowed = Vec::from(DISALLOWED_TOOLS);
    if session.options.mode == Mode::ReadOnly {
        // The project's settings bring its hooks, servers and skills. Its CLAUDE.md would go with
        // them, so the directory is added again for that alone.
        args.extend(
            ["--permission-mode=dontAsk", "--setting-sources=user", "--add-dir=."].map(Into::into),
        );
        env.push("CLAUDE_CODE_ADDITIONAL_DIRECTORIES_CLAUDE_MD");
        allowed.extend(["Glob", "Grep"].map(Into::into));
        disallowed.extend(DISALLOWED_IN_READ_ONLY);
    } else {
        // In the wider modes too, it asks and Rouse accepts: so the approval policy sees each
        // request, and `full-access` works as root, where `bypassPermissions` does not.
        args.push("--permission-mode=default".into());
    }
    args.push(format!("--allowedTools={}", allowed.join(",")));
    args.push(format!("--disallowedTools={}", disallowed.join(",")));
    if !has_own_settings(session) {
        args.push(format!("--settings={}", settings()));
    }
    let env = env.into_iter().map(|name| (name.into(), "1".into())).collect();
    Launch { args, env, ..Launch::default() }
}

/// Only the last `--settings` counts, so Rouse's are then applied in the handshake.
pub fn has_own_settings(session: &Session) -> bool {
    session.command.iter().any(|word| word.split('=').next() == Some("--settings"))
}

/// These last for this process only.
pub fn settings() -> Value {
    json!({
        // Otherwise a classifier answers in plan mode, and no request reaches Rouse.
        "useAutoModeDuringPlan": false,
        // Another session's message would start a turn.
        "crossSessionInbound": "refuse",
    })
}

/// The user's rules allow commands even in `dontAsk`. An `ask` rule overrides them, and in that
/// mode it denies.
pub fn read_only_settings(rules: &Value) -> Value {
    let allowed = rules.list().iter().filter(|rule| rule["behavior"] == "allow");
    let ask: Vec<_> =
        allowed.map(|rule| rule["rule"].text()).filter(|rule| may_write(rule)).collect();
    let mut settings = settings();
    settings["permissions"] = json!({"ask": ask});
    settings["sandbox"] = json!({"autoAllowBashIfSandboxed": false});
    settings
}

fn may_write(rule: &str) -> bool {
    let (tool, pattern) = rule.split_once('(').unwrap_or((rule, ""));
    let starts_with = |command| {
        pattern.strip_prefix(command).is_some_and(|rest: &str| rest.starts_with([' ', ':', ')']))
    };
    crate::tools::SHELLS.contains(&tool) && !READ_ONLY_COMMANDS.into_iter().any(starts_with)
}

pub fn initialize(session: &Session) -> Value {
    let mcp = &session.mcp;
    let env: Map<_, _> = mcp.env.iter().map(|(name, value)| (name.clone(), json!(value))).collect();
    let server = json!({"command": mcp.command, "args": mcp.args, "env": env, "alwaysLoad": true});
    let mut request = json!({
        "subtype": "initialize",
        "mcpServers": {&mcp.name: server},
        "hooks": guard::hooks(),
        // Otherwise a resumed session would keep the instructions that it began with.
        "systemPromptSnapshot": false,
    });
    for mcp in session.extra_mcp_servers() {
        let env: Map<_, _> = mcp.env.into_iter().map(|(name, it)| (name, it.into())).collect();
        request["mcpServers"][mcp.name] =
            json!({"command": mcp.command, "args": mcp.args, "env": env});
    }
    if let Some(instructions) = &session.options.instructions {
        request["appendSystemPrompt"] = instructions.as_str().into();
    }
    request
}
