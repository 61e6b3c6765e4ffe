//! Describes Claude Code's tool calls, from their names and inputs.

use rouse_sdk::provider::{Lenient, RequestKind, unified_diff};
use serde_json::Value;

/// The tools that run a command line.
pub const SHELLS: [&str; 3] = ["Bash", "Monitor", "PowerShell"];

/// One call of a tool.
pub struct ToolUse<'a> {
    pub name: &'a str,
    pub input: &'a Value,
}

impl ToolUse<'_> {
    pub fn kind(&self) -> RequestKind {
        match self.name {
            _ if self.command().is_some() => RequestKind::Command,
            "Edit" | "NotebookEdit" | "Write" => RequestKind::Edit,
            "Glob" | "Grep" | "Read" => RequestKind::Read,
            "WebFetch" | "WebSearch" => RequestKind::Fetch,
            "AskUserQuestion" => RequestKind::Question,
            _ => RequestKind::Tool,
        }
    }

    pub fn command(&self) -> Option<&str> {
        self.input["command"].as_str().filter(|_| SHELLS.contains(&self.name))
    }

    pub fn path(&self) -> Option<&str> {
        let touches_files = matches!(self.kind(), RequestKind::Edit | RequestKind::Read);
        self.first_of(&["file_path", "notebook_path", "path"]).filter(|_| touches_files)
    }

    /// The plan, in Markdown, with which it asks to leave plan mode.
    pub fn plan(&self) -> Option<&str> {
        (self.name == "ExitPlanMode").then(|| self.input["plan"].text().trim())
    }

    /// The server and the tool, if it is an MCP server's.
    pub fn mcp(&self) -> Option<(&str, &str)> {
        self.name.strip_prefix("mcp__")?.rsplit_once("__")
    }

    pub fn title(&self) -> String {
        let subject =
            self.first_of(&["pattern", "url", "query", "subject", "description", "skill"]);
        let question = self.input["questions"][0]["question"].as_str();
        match (self.mcp(), self.command().or(question), subject.or(self.path())) {
            (Some((server, tool)), ..) => format!("{server}: {tool}"),
            (_, Some(whole), _) => whole.into(),
            (.., Some(subject)) => format!("{} {subject}", self.name),
            _ if self.plan().is_some() => "Carry out the plan".into(),
            _ => self.name.into(),
        }
    }

    /// What an edit would change, as far as its input shows.
    pub fn diff(&self) -> Option<String> {
        let (old, new) = match self.name {
            "Edit" => (self.input["old_string"].as_str(), self.input["new_string"].text()),
            "Write" => (None, self.input["content"].text()),
            _ => return None,
        };
        Some(unified_diff(self.path()?, old, new))
    }

    fn first_of(&self, keys: &[&str]) -> Option<&str> {
        keys.iter().find_map(|key| self.input[key].as_str())
    }
}

/// What an edit did change, with its true line numbers, from the details of its result.
pub fn applied_diff(details: &Value) -> Option<String> {
    let (path, hunks) = (details["filePath"].as_str()?, details["structuredPatch"].list());
    let mut diff = format!("--- {path}\n+++ {path}\n");
    for hunk in hunks {
        let [old, removed, new, added] =
            ["oldStart", "oldLines", "newStart", "newLines"].map(|key| hunk[key].count());
        diff += &format!("@@ -{old},{removed} +{new},{added} @@\n");
        diff.extend(hunk["lines"].list().iter().flat_map(|line| [line.text(), "\n"]));
    }
    (!hunks.is_empty()).then_some(diff)
}
