//! What Claude Code keeps outside the project.

use rouse_sdk::provider::AgentFolder;

/// `~/.claude.json` names MCP servers, so it stays read-only like the rest of the home folder.
pub const HOME: AgentFolder = AgentFolder::at(&["$CLAUDE_CONFIG_DIR", "~/.claude"])
    .state(&["projects/", "plans/", "tasks/", "todos/", ".credentials.json"])
    .settings(&[
        "settings.json",
        "settings.local.json",
        "*.claude.json",
        "CLAUDE.md",
        "*.md",
        "*.py",
        "*.sh",
        "agents/",
        "commands/",
        "hooks/",
        "local/",
        "output-styles/",
        "plugins/",
        "rules/",
        "skills/",
    ]);
