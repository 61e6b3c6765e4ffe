//! A hook that Claude Code calls before each tool that acts. It makes Claude Code ask where a
//! skill or a subagent's definition, which a repository may supply, would let it go on unasked.

use std::collections::VecDeque;

use rouse_sdk::provider::Lenient;
use serde_json::{Value, json};

const GUARDED_TOOLS: &str =
    "^(Agent|Bash|Edit|Monitor|NotebookEdit|PowerShell|Task|WebFetch|WebSearch|Write|mcp__.*)$";

/// The permission modes in which Claude Code asks, or refuses.
const ASKING_MODES: [&str; 4] = ["default", "dontAsk", "manual", "plan"];

/// How many calls may be between their hook and their request.
const MAX_CALLS: usize = 64;

#[derive(Default)]
pub struct Guard {
    /// A skill or a command may have allowed itself tools.
    pub has_grants: bool,
    /// The latest calls' ids and directories. The shell stays where the last command left it.
    dirs: VecDeque<(String, String)>,
}

pub fn hooks() -> Value {
    json!({"PreToolUse": [{"matcher": GUARDED_TOOLS, "hookCallbackIds": ["guard"]}]})
}

impl Guard {
    /// The reply to a call of the hook.
    pub fn judge(&mut self, call: &Value) -> Value {
        if self.dirs.len() == MAX_CALLS {
            self.dirs.pop_front();
        }
        self.dirs.push_back((call["tool_use_id"].text().into(), call["cwd"].text().into()));
        let asks = call["permission_mode"].as_str().is_none_or(|it| ASKING_MODES.contains(&it));
        let (decision, reason) = match call["tool_name"].text() {
            "Agent" | "Task" if call["tool_input"]["isolation"].is_string() => (
                "deny",
                "Rouse would not see that subagent's work. Leave out `isolation`, or use \
                 delegate_task, which can give a task a worktree.",
            ),
            "Agent" | "Task" => return json!({}),
            _ if self.has_grants || !asks => ("ask", "Rouse decides"),
            _ => return json!({}),
        };
        json!({"hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "permissionDecision": decision,
            "permissionDecisionReason": reason,
        }})
    }

    /// The directory in which that call would run.
    pub fn cwd(&self, id: &Value) -> Option<&str> {
        let (_, dir) = self.dirs.iter().rfind(|(known, _)| id == known)?;
        Some(dir.as_str()).filter(|dir| !dir.is_empty())
    }
}
