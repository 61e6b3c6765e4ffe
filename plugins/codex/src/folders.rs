//! What Codex keeps outside the project.

use rouse_sdk::provider::AgentFolder;

pub const HOME: AgentFolder = AgentFolder::at(&["$CODEX_HOME", "~/.codex"])
    .state(&["sessions/", "archived_sessions/", "auth.json", ".credentials.json", DATABASES])
    .settings(&[
        "config.toml",
        "*.toml",
        "hooks.json",
        "AGENTS.md",
        "AGENTS.override.md",
        "*.md",
        "*.py",
        "*.sh",
        ".env",
        "agents/",
        "hooks/",
        "packages/",
        "plugins/",
        "prompts/",
        "rules/",
        "skills/",
    ])
    .variables(&[("CODEX_SQLITE_HOME", DATABASES)]);

/// SQLite makes files beside a database, so those of sandboxes need a folder of their own.
const DATABASES: &str = "rouse-sandbox/";
