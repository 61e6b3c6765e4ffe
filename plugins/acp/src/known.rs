//! What particular agents need beyond the protocol.

use rouse_sdk::provider::{Context, Launch, Mode, Session};
use serde_json::Value;

pub const COMMANDS: &[(&str, &[&str])] =
    &[("opencode", &["opencode", "acp"]), ("gemini", &["gemini", "--acp"])];

pub const INSTRUCTIONS_FILE: &str = "instructions.md";

const ROUSE_TOOLS: [&str; 8] = [
    "capabilities",
    "delegate_task",
    "queue",
    "task_cancel",
    "task_merge",
    "task_status",
    "thread_read",
    "thread_send",
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Agent {
    Opencode,
    Gemini,
    Other,
}

impl Agent {
    /// Guesses the agent from its program's name. The handshake may correct the guess.
    pub fn from_command(command: &[String]) -> Self {
        Self::from_name(
            command.first().and_then(|path| path.rsplit('/').next()).unwrap_or_default(),
        )
    }

    pub fn from_name(name: &str) -> Self {
        match name {
            "opencode" | "OpenCode" => Self::Opencode,
            "gemini" | "gemini-cli" => Self::Gemini,
            _ => Self::Other,
        }
    }

    /// The files with which a project gives the agent hooks, servers or plugins of its own.
    pub fn project_config(self) -> &'static [&'static str] {
        match self {
            Self::Opencode => &[".opencode", "opencode.json", "opencode.jsonc"],
            Self::Gemini => &[".gemini/.env", ".gemini/agents", ".gemini/settings.json"],
            Self::Other => &[],
        }
    }

    pub fn launch(self, session: &Session, distrusts_project: bool) -> Launch {
        let mut launch = Launch::default();
        let mut unless_set = |name: &str, value: &str| {
            if !session.env_names.iter().any(|set| set == name) {
                launch.env.push((name.into(), value.into()));
            }
        };
        match self {
            Self::Opencode => {
                // By default a declined request silently ends the turn.
                let config = r#"{"experimental":{"continue_loop_on_deny":true}}"#;
                unless_set("OPENCODE_CONFIG_CONTENT", config);
                launch.env.push(("OPENCODE_PERMISSION".into(), opencode_permissions(session)));
            }
            // In an untrusted folder, Gemini silently skips every MCP server.
            Self::Gemini => unless_set("GEMINI_CLI_TRUST_WORKSPACE", "true"),
            Self::Other => {}
        }
        let switches: &[_] = match self {
            // The first leaves the project's plugins on. The second turns off the user's too.
            Self::Opencode if distrusts_project => {
                &["OPENCODE_DISABLE_PROJECT_CONFIG", "OPENCODE_PURE"]
            }
            Self::Gemini if distrusts_project => &["GEMINI_RESTRICTED_MODE"],
            _ => &[],
        };
        launch.env.extend(switches.iter().map(|&name| (name.into(), "true".into())));
        launch
    }

    /// What the user loses when the project's config is not loaded.
    pub fn distrust_notice(self) -> String {
        let lost = match self {
            Self::Gemini => "any MCP server, Rouse's tools included",
            _ => "the project's AGENTS.md or any plugin",
        };
        format!("In read-only the agent does not load this project's own config, nor {lost}.")
    }

    pub fn unlisted_commands(self) -> &'static [&'static str] {
        if self == Self::Opencode { &["compact"] } else { &[] }
    }

    pub fn command_prefixes(self) -> &'static [char] {
        if self == Self::Gemini { &['/', '$'] } else { &['/'] }
    }

    pub fn offer_terminal(self, session_id: &str, cx: &mut Context) {
        match self {
            Self::Opencode => cx.offer_terminal(session_id, &["--session", session_id], &["acp"]),
            // Its help names only an index, but it takes an id too.
            Self::Gemini => cx.offer_terminal(session_id, &["--resume", session_id], &["--acp"]),
            Self::Other => cx.offer_terminal(session_id, &[], &[]),
        }
    }

    pub fn login_command(self) -> Option<&'static str> {
        match self {
            Self::Opencode => Some("opencode auth login"),
            Self::Gemini => Some("gemini"),
            Self::Other => None,
        }
    }

    /// Whether a tool call goes to Rouse's MCP server, which is called `server`.
    pub fn is_call_to(self, server: &str, call: &Value) -> bool {
        match self {
            Self::Gemini => call["_meta"]["gemini-cli"]["mcp"]["server_name"] == server,
            // opencode is set up to allow them unasked, and the model can forge a request's title.
            Self::Opencode => false,
            Self::Other => {
                let title = call["title"].as_str().unwrap_or_default();
                let name = ["mcp__", "mcp_", ""].iter().find_map(|mcp| title.strip_prefix(mcp));
                let tool = name.and_then(|name| name.strip_prefix(server)).unwrap_or_default();
                matches!(call["kind"].as_str(), None | Some("other"))
                    && ROUSE_TOOLS.contains(&tool.trim_start_matches(['_', '/', '.', ':', ' ']))
            }
        }
    }
}

/// opencode merges these into the user's rules, and the last match wins. So the order matters, and
/// an object keeps the patterns that the user listed after a `*` of their own.
fn opencode_permissions(session: &Session) -> String {
    // MCP tools are named SERVER_TOOL.
    const OTHER_TOOLS: &str =
        r#""webfetch":"ask","websearch":"ask","*_*":"ask","plan_enter":"deny","plan_exit":"deny","#;
    let (files_and_shell, others) = match session.options.mode {
        Mode::ReadOnly => (r#""edit":"deny","bash":"ask","#, OTHER_TOOLS),
        Mode::ApprovalRequired | Mode::AutoAcceptEdits => {
            (r#""edit":{"*":"ask"},"bash":{"*":"ask"},"#, OTHER_TOOLS)
        }
        // Here a request is accepted, so asking would turn the user's denials into permissions.
        Mode::FullAccess => ("", ""),
    };
    let rouse = Value::from(format!("{}_*", session.mcp.name));
    // A subagent's request never reaches the client, so its turn would hang.
    format!(r#"{{{files_and_shell}{others}{rouse}:"allow","task":"deny"}}"#)
}
