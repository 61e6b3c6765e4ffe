//! How an agent's command is found, and which environment it gets.

use std::path::PathBuf;
use std::process::Stdio;

use rouse_os::env::{Environment, MIN_SECRET_BYTES};
use rouse_os::home::private_dir;
use rouse_os::sandbox::{self, AgentFolder, Sandbox};
use rouse_wasm::wit;
use tokio::process::Child;

use crate::error::{AgentError, Lookup};

/// What the config and the thread say about how to start an agent.
pub struct SpawnSpec {
    pub command: Vec<String>,
    pub cwd: String,
    /// The thread's variables, which the plugin's and the provider's override.
    pub environment: Environment,
    /// The provider's variables. Their values are secrets.
    pub env: Vec<(String, String)>,
    pub sandbox: Option<Sandbox>,
    /// Those of Rouse's files that a confined agent needs.
    pub own_files: Vec<PathBuf>,
}

impl SpawnSpec {
    /// Starts the command under the shim, with what the plugin adds and all three streams piped.
    pub fn spawn(
        &self,
        launch: &wit::Launch,
        folders: &[AgentFolder],
    ) -> Result<Child, AgentError> {
        let (program, args) = self.command.split_first().ok_or(AgentError::NoCommand)?;
        let path = self.provider_path().cloned().or_else(|| self.environment.path());

        let mut command =
            sandbox::command(self.sandbox(folders)?.as_ref(), self.find(program, path.as_ref())?);
        self.environment.apply(command.as_std_mut());
        command.args(args).args(&launch.args).current_dir(&self.cwd).env("PWD", &self.cwd);
        for name in &launch.unset {
            command.env_remove(name);
        }
        command.envs(path.map(|path| ("PATH", path)));
        command.envs(launch.env.iter().chain(&self.env).map(|(name, value)| (name, value)));
        let child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn();
        child.map_err(|cause| AgentError::Spawn { program: program.clone(), cause })
    }

    /// Replaces the values of the provider's and the caller's variables with their names.
    pub fn redact(&self, text: String) -> String {
        let secrets = self.env.iter().filter(|(_, value)| value.len() >= MIN_SECRET_BYTES);
        let text =
            secrets.fold(text, |text, (name, value)| text.replace(value, &format!("${name}")));
        self.environment.redact(text)
    }

    /// The thread's sandbox, with what the agent itself needs.
    fn sandbox(&self, folders: &[AgentFolder]) -> Result<Option<Sandbox>, AgentError> {
        let Some(mut sandbox) = self.sandbox.clone() else { return Ok(None) };
        // What is made later would not show in the sandbox.
        for dir in self.own_files.iter().filter(|path| !path.exists()) {
            private_dir(dir).map_err(|cause| AgentError::PrivateDir { dir: dir.clone(), cause })?;
        }
        sandbox.read.extend(self.own_files.iter().map(|path| path.to_string_lossy().into_owned()));
        sandbox.agent_folders = folders.into();
        Ok(Some(sandbox))
    }

    fn provider_path(&self) -> Option<&String> {
        self.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path)
    }

    fn find(&self, program: &str, path: Option<&String>) -> Result<PathBuf, AgentError> {
        which::which_in(program, path, &self.cwd).map_err(|_| {
            let lookup = match path {
                _ if program.contains('/') => Lookup::File,
                _ if self.provider_path().is_some() => Lookup::ProviderPath,
                Some(path) => Lookup::Path(path.clone()),
                None => Lookup::NoPath,
            };
            AgentError::NotFound { program: program.into(), lookup }
        })
    }
}
