//! Constructors for the interface's records. Set the other fields with `..`:
//! `Tool { title: Some(title), ..Tool::new(id) }`.

use super::extension::label;
use super::{Capabilities, Description, KnownAgent, Launch, Request, RequestKind, Tool};

/// The variables that agents set for the commands that they run, to mark them as part of a session.
/// A daemon started from such a shell inherits them. They are listed by full name, since variables
/// that hold logins have the same prefixes.
pub const SESSION_VARIABLES: &[&str] = &[
    "AGENT",
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CLAUDE_CODE_ENTRYPOINT",
    "CLAUDE_CODE_EXECPATH",
    "CLAUDE_CODE_HOST_AUTH_ENV_VAR",
    "CLAUDE_CODE_MESSAGING_SOCKET",
    "CLAUDE_CODE_MESSAGING_TOKEN",
    "CLAUDE_CODE_PROVIDER_MANAGED_BY_HOST",
    "CLAUDE_CODE_SESSION_ID",
    "CLAUDE_CODE_SSE_PORT",
    "CLAUDE_PID",
    "CODEX_CI",
    "CODEX_SANDBOX",
    "CODEX_SANDBOX_NETWORK_DISABLED",
    "CODEX_SESSION_ID",
    "CODEX_THREAD_ID",
    "GEMINI_CLI",
    "GEMINI_CLI_IN_SHELL",
    "GEMINI_CLI_NO_RELAUNCH",
    "OPENCODE",
    "OPENCODE_CLIENT",
    "OPENCODE_PID",
];

impl Default for Launch {
    /// The configured command as it is, without the [`SESSION_VARIABLES`].
    fn default() -> Self {
        let unset = SESSION_VARIABLES.iter().map(|&name| name.into()).collect();
        Self { args: Vec::new(), env: Vec::new(), unset, files: Vec::new() }
    }
}

impl Default for Capabilities {
    /// It cannot steer, and its version is unknown.
    fn default() -> Self {
        Self { steer: false, version: None, labels: Vec::new() }
    }
}

impl Description {
    /// Each agent, given as a name and a command, is a provider whenever its program is on the
    /// PATH, or always if its command is empty. A config table may leave `command` out.
    ///
    /// ```
    /// # use rouse_sdk::provider::Description;
    /// let description = Description::of(&[("aider", &["aider", "--no-pretty"])]);
    /// assert_eq!(description.agents[0].name, "aider");
    /// ```
    pub fn of(agents: &[(&str, &[&str])]) -> Self {
        let agents = agents.iter().map(|&(name, command)| KnownAgent {
            name: name.into(),
            command: command.iter().map(|&word| word.into()).collect(),
        });
        Self { agents: agents.collect(), needs_command: false, labels: Vec::new() }
    }
}

impl Tool {
    /// A report on the tool call `id` that changes nothing yet.
    pub fn new(id: impl Into<String>) -> Self {
        let id = id.into();
        Self { id, title: None, progress: None, input: None, diff: None, labels: Vec::new() }
    }
}

impl Request {
    /// A request with no command, paths, diff or questions yet. Its answer will carry `id`.
    pub fn new(id: impl Into<String>, kind: RequestKind, title: impl Into<String>) -> Self {
        Self {
            id: id.into(),
            kind,
            title: title.into(),
            command: None,
            paths: Vec::new(),
            diff: None,
            questions: Vec::new(),
            labels: Vec::new(),
        }
    }

    /// Says in which directory the command would run: absolute, or relative to the thread's.
    #[must_use]
    pub fn with_cwd(mut self, cwd: Option<&str>) -> Self {
        self.labels.extend(cwd.map(|cwd| ("cwd".into(), cwd.into())));
        self
    }

    /// What [`with_cwd`](Self::with_cwd) set.
    pub fn cwd(&self) -> Option<&str> {
        label(&self.labels, "cwd")
    }
}
