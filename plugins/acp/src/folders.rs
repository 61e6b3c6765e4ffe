//! What the known agents keep outside the project.

use rouse_sdk::provider::AgentFolder;

use crate::known::Agent;

/// It runs what is in `bin` and in its cache, so those are not state.
const OPENCODE: [AgentFolder; 4] = [
    AgentFolder::at(&["$XDG_CONFIG_HOME/opencode", "~/.config/opencode"]).settings(&[
        "opencode.json",
        "*.json",
        "*.jsonc",
        "*.md",
        "*node_modules",
        "agent/",
        "agents/",
        "command/",
        "commands/",
        "plugin/",
        "plugins/",
        "skills/",
        "tool/",
        "tools/",
    ]),
    AgentFolder::at(&["$XDG_DATA_HOME/opencode", "~/.local/share/opencode"])
        .state(&["./"])
        .settings(&["bin/"]),
    AgentFolder::at(&["$XDG_STATE_HOME/opencode", "~/.local/state/opencode"]),
    AgentFolder::at(&["$XDG_CACHE_HOME/opencode", "~/.cache/opencode"]),
];

const GEMINI: AgentFolder = AgentFolder::at(&["$GEMINI_CLI_HOME/.gemini", "~/.gemini"])
    .state(&["tmp/", "history/", "oauth_creds.json", "google_accounts.json"])
    .settings(&[
        "settings.json",
        "trustedFolders.json",
        "GEMINI.md",
        "*.md",
        "*.env",
        "agents/",
        "commands/",
        "extensions/",
        "hooks/",
        "policies/",
        "skills/",
    ]);

pub fn of(agent: Agent) -> &'static [AgentFolder<'static>] {
    match agent {
        Agent::Opencode => &OPENCODE,
        Agent::Gemini => &[GEMINI],
        Agent::Other => &[],
    }
}
