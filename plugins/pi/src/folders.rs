//! What pi keeps outside the project.

use rouse_sdk::provider::AgentFolder;

pub const HOME: AgentFolder = AgentFolder::at(&["$PI_CODING_AGENT_DIR", "~/.pi/agent"])
    .state(&["sessions/", "auth.json"])
    .settings(&[
        "settings.json",
        "*models.json",
        "AGENTS.md",
        "*.md",
        "bin/",
        "extensions/",
        "git/",
        "prompts/",
        "skills/",
    ]);
