//! What the host offers to provider plugins beyond the types of WIT 1.0.0.
//!
//! To add an extension, add an entry to [`EXTENSIONS`], and a field to [`ExtensionState`] for what
//! it records. The host then lists it in `session.labels` as `("feature", NAME)`, and passes it the
//! value of each `other((NAME, value))` action or event.

use std::path::{Component, Path, PathBuf};

use rouse_core::model::head;
use rouse_os::env::Environment;
use rouse_os::sandbox::AgentFolder;
use rouse_os::user_file;
use rouse_wasm::wit;

/// These events go on to the actor, which reports them to the core.
pub const TOOL_OUTPUT: &str = "tool-output";
pub const LIMIT_WINDOW: &str = "limit-window";
pub const TERMINAL: &str = "terminal";
pub const FORK_POINT: &str = "fork-point";
/// The session itself performs these three actions.
pub const SIGNAL: &str = "signal";
pub const PORT: &str = "port";
pub const HTTP: &str = "http";
pub const RAW_OUTPUT: &str = "raw-output";
/// Only a sandboxed session is told of this one.
const AGENT_FOLDERS: &str = "agent-folders";

struct Extension {
    name: &'static str,
    /// Takes the plugin's value, which should be JSON but may be anything. An action is answered
    /// with what this returns, under the same name.
    handle: fn(&mut ExtensionState, &str) -> Option<String>,
}

const EXTENSIONS: &[Extension] = &[
    Extension { name: "keep-warm", handle: |state, value| set(&mut state.keep_warm, value) },
    Extension { name: "project-files", handle: project_files },
    Extension { name: LIMIT_WINDOW, handle: |_, _| None },
    Extension { name: TERMINAL, handle: |_, _| None },
    Extension { name: FORK_POINT, handle: |_, _| None },
    Extension { name: TOOL_OUTPUT, handle: |_, _| None },
    Extension { name: SIGNAL, handle: |_, _| None },
    Extension { name: PORT, handle: |_, _| None },
    Extension { name: HTTP, handle: |_, _| None },
    Extension { name: RAW_OUTPUT, handle: |state, value| set(&mut state.raw_output, value) },
    Extension {
        name: "outlive-process",
        handle: |state, value| set(&mut state.outlives_process, value),
    },
    Extension { name: "tools", handle: |_, _| Some(tools()) },
    Extension { name: AGENT_FOLDERS, handle: agent_folders },
];

/// What a session's plugin has asked for through extensions.
#[derive(Default)]
pub struct ExtensionState {
    /// The agent has left a command running, which would end with it, so it must not be evicted.
    pub keep_warm: bool,
    /// The plugin gets the agent's output as it arrives, not by the line.
    pub raw_output: bool,
    /// The session goes on when its process exits.
    pub outlives_process: bool,
    /// What a sandboxed agent needs of its own files.
    pub agent_folders: Vec<AgentFolder>,
    cwd: PathBuf,
}

fn set(switch: &mut bool, value: &str) -> Option<String> {
    *switch = value == "true";
    None
}

/// A declaration that is malformed or too long grants nothing.
fn agent_folders(state: &mut ExtensionState, value: &str) -> Option<String> {
    const MAX_BYTES: usize = 16 << 10;
    state.agent_folders = serde_json::from_str(head(value, MAX_BYTES)).unwrap_or_default();
    state.agent_folders.retain(AgentFolder::is_valid);
    None
}

/// Rouse's tools, for an agent that has no MCP client.
fn tools() -> String {
    let describe = |rouse_api::tools::Tool { name, description, schema, .. }| serde_json::json!({"name": name, "description": description, "inputSchema": schema});
    rouse_api::tools::tools().into_iter().map(describe).collect::<serde_json::Value>().to_string()
}

#[derive(Default, serde::Deserialize)]
#[serde(default)]
struct Wanted {
    names: Vec<PathBuf>,
    /// If there are any, a file that is known to hold none of them is left out.
    containing: Vec<String>,
}

/// Finds which of the named files the project has, from the thread's directory up to the root of
/// its repository.
fn project_files(state: &mut ExtensionState, value: &str) -> Option<String> {
    let Wanted { mut names, mut containing } = serde_json::from_str(value).unwrap_or_default();
    containing.truncate(MAX_PROJECT_FILES);
    names.truncate(MAX_PROJECT_FILES);
    names.retain(|name| name.components().all(|part| matches!(part, Component::Normal(_))));
    // What lies in the home folder is the user's own, even if that is a repository.
    let home = std::env::home_dir();
    let dirs: Vec<&Path> =
        state.cwd.ancestors().take_while(|&dir| Some(dir) != home.as_deref()).collect();
    let depth = dirs.iter().position(|dir| dir.join(".git").exists()).unwrap_or(0);
    let paths = dirs.iter().take(depth + 1).flat_map(|dir| names.iter().map(|name| dir.join(name)));
    let found =
        paths.filter(|it| it.exists() && (containing.is_empty() || may_hold(it, &containing)));
    Some(found.map(|path| path.display().to_string()).collect::<serde_json::Value>().to_string())
}

fn may_hold(path: &Path, texts: &[String]) -> bool {
    let content = user_file::read(path, MAX_PROJECT_FILE_BYTES).and_then(user_file::text);
    content.map_or(true, |content| texts.iter().any(|text| content.contains(text)))
}

const MAX_PROJECT_FILES: usize = 64;
const MAX_PROJECT_FILE_BYTES: u64 = 256 << 10;

/// The most actions that are answered in one turn or handshake. Later ones are dropped,
/// so a plugin that replies to each answer with another can't loop.
const MAX_ANSWERS: u32 = 64;
/// The most of an unknown action's name that is logged and sent back.
const MAX_NAME_BYTES: usize = 256;

/// The labels that tell a plugin which extensions this host has, and what the thread brings.
pub fn labels(
    attachments_dir: Option<String>,
    is_sandboxed: bool,
    environment: &Environment,
) -> Vec<(String, String)> {
    let offered = EXTENSIONS.iter().filter(|it| is_sandboxed || it.name != AGENT_FOLDERS);
    let features = offered.map(|extension| ("feature".into(), extension.name.into()));
    let servers = environment.mcp_servers().into_iter();
    let servers = servers.map(|server| ("mcp-server".into(), rouse_os::jsonrpc::to_json(&server)));
    features
        .chain(attachments_dir.map(|dir| ("attachments-dir".into(), dir)))
        .chain(servers)
        .collect()
}

/// Routes one session's `other` actions and events by name.
#[derive(Default)]
pub struct Dispatcher {
    pub state: ExtensionState,
    /// How many actions have been answered since the last prompt.
    answers: u32,
}

impl Dispatcher {
    pub fn new(cwd: &str) -> Self {
        Self { state: ExtensionState { cwd: cwd.into(), ..ExtensionState::default() }, answers: 0 }
    }

    pub fn start_turn(&mut self) {
        self.answers = 0;
    }

    /// Returns the input that answers the action, if any does.
    pub fn action(&mut self, name: &str, value: &str) -> Option<wit::Input> {
        let name = head(name, MAX_NAME_BYTES);
        let answer = match find(name) {
            Some(extension) => (name.into(), (extension.handle)(&mut self.state, value)?),
            None => ("unsupported-action".into(), name.into()),
        };
        if self.answers == MAX_ANSWERS {
            return None;
        }
        self.answers += 1;
        tracing::debug!(action = ?name, answer = answer.0, "the plugin asked for an extension");
        Some(wit::Input::Other(answer))
    }

    /// An event expects no answer, so an unknown one is ignored.
    pub fn event(&mut self, name: &str, value: &str) {
        if let Some(extension) = find(name) {
            (extension.handle)(&mut self.state, value);
        }
    }
}

fn find(name: &str) -> Option<&'static Extension> {
    EXTENSIONS.iter().find(|extension| extension.name == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keep_warm_is_set_by_an_action_or_an_event_and_is_not_answered() {
        let mut dispatcher = Dispatcher::default();
        assert!(dispatcher.action("keep-warm", "true").is_none());
        assert!(dispatcher.state.keep_warm);
        dispatcher.event("keep-warm", "false");
        assert!(!dispatcher.state.keep_warm);
    }

    #[test]
    fn project_files_are_found_up_to_the_root_of_the_repository() {
        let top = tempfile::tempdir().unwrap();
        for dir in [".acme", "repo/.git", "repo/.acme", "repo/src/.acme", "repo/src/deep"] {
            std::fs::create_dir_all(top.path().join(dir)).unwrap();
        }
        let mut dispatcher = Dispatcher::new(top.path().join("repo/src/deep").to_str().unwrap());
        let answer =
            dispatcher.action("project-files", r#"{"names": [".acme", "../deep", "/", "none"]}"#);
        let found = ["repo/src/.acme", "repo/.acme"].map(|path| top.path().join(path));
        let Some(wit::Input::Other((_, answer))) = answer else { panic!("{answer:?}") };
        assert_eq!(answer, serde_json::json!(found).to_string());
    }

    #[test]
    fn only_a_file_that_surely_lacks_the_text_is_left_out() {
        let top = tempfile::tempdir().unwrap();
        std::fs::create_dir(top.path().join("folder")).unwrap();
        for (name, content) in [("has", &b"a hook"[..]), ("lacks", b"a"), ("binary", b"\xff")] {
            std::fs::write(top.path().join(name), content).unwrap();
        }
        let wanted = r#"{"names": ["has", "lacks", "binary", "folder"], "containing": ["hook"]}"#;
        let answer = Dispatcher::new(top.path().to_str().unwrap()).action("project-files", wanted);
        let found = ["has", "binary", "folder"].map(|path| top.path().join(path));
        let Some(wit::Input::Other((_, answer))) = answer else { panic!("{answer:?}") };
        assert_eq!(answer, serde_json::json!(found).to_string());
    }

    #[test]
    fn an_agents_folder_is_dropped_if_an_entry_leads_out_of_it() {
        let mut dispatcher = Dispatcher::default();
        for (entry, kept) in [("sessions/", 1), ("./", 1), ("../", 0), ("/etc", 0), ("a/../..", 0)]
        {
            let value = serde_json::json!([{"paths": ["~/.acme"], "state": [entry]}]);
            dispatcher.event(AGENT_FOLDERS, &value.to_string());
            assert_eq!(dispatcher.state.agent_folders.len(), kept, "{entry}");
        }
    }

    #[test]
    fn a_long_unknown_name_is_cut_between_characters() {
        let answer = Dispatcher::default().action(&"漢".repeat(1000), "");
        let Some(wit::Input::Other(answer)) = answer else { panic!("{answer:?}") };
        assert_eq!(answer, ("unsupported-action".into(), "漢".repeat(85)));
    }
}
