//! What an agent needs of its own files when Rouse confines it.

use super::extension::AGENT_FOLDERS;
use super::{Context, Event};

/// A folder in which an agent keeps its state and its settings.
///
/// In a sandbox, the agent finds an empty, private folder there, with only the entries that are
/// named here. An entry is one name, and a folder's ends in a slash.
///
/// ```
/// use rouse_sdk::provider::AgentFolder;
///
/// const HOME: AgentFolder = AgentFolder::at(&["$ACME_HOME", "~/.acme"])
///     .state(&["sessions/", "login.json"])
///     .settings(&["config.toml", "hooks/", "*.md"]);
/// ```
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
pub struct AgentFolder<'a> {
    paths: &'a [&'a str],
    state: &'a [&'a str],
    settings: &'a [&'a str],
    variables: &'a [(&'a str, &'a str)],
}

impl<'a> AgentFolder<'a> {
    /// The folder at the first of `paths` that applies. Each begins with `/`, with `~`, or with a
    /// `$VARIABLE` of the agent's, which has to be set.
    pub const fn at(paths: &'a [&'a str]) -> Self {
        Self { paths, state: &[], settings: &[], variables: &[] }
    }

    /// The entries that the agent may write, and that last. `./` is the whole folder. A file can be
    /// rewritten, but not created or replaced. Name nothing that the agent would later execute.
    pub const fn state(self, state: &'a [&'a str]) -> Self {
        Self { state, ..self }
    }

    /// The entries that it can read, and neither change nor create. `*.md` is each that ends so.
    pub const fn settings(self, settings: &'a [&'a str]) -> Self {
        Self { settings, ..self }
    }

    /// Variables that are set in a sandbox only, each to the path of an entry.
    pub const fn variables(self, variables: &'a [(&'a str, &'a str)]) -> Self {
        Self { variables, ..self }
    }
}

impl Context {
    /// Declares the agent's own folders, before [`Context::launch`]. Without this, a sandboxed
    /// agent can't save its session. It is needed only if the session has the feature
    /// [`AGENT_FOLDERS`].
    pub fn agent_folders(&mut self, folders: &[AgentFolder]) {
        self.emit(Event::Other((AGENT_FOLDERS.into(), serde_json::json!(folders).to_string())));
    }
}
