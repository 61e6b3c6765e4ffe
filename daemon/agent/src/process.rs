//! An agent's process and its three pipes.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use rouse_protocol::{Failure, FailureClass, MAX_LINE_BYTES};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::time::timeout;

use rouse_os::lines::{Line, Lines};
use rouse_os::process::contained;
use rouse_wasm::wit;

/// How much of the end of its standard error is kept.
const STDERR_BYTES: usize = 2048;
/// How much input may wait for an agent that does not read it.
const MAX_UNSENT_BYTES: usize = 64 << 20;
/// For an idle agent to save its session and exit, once its input is closed.
const POLITE_WAIT: Duration = Duration::from_secs(2);
/// A little longer than the shim takes to give up.
const KILL_WAIT: Duration = Duration::from_secs(12);
/// A shorter value of a variable is no secret, and hiding it would garble the text.
const SHORTEST_SECRET: usize = 8;

pub struct Process {
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: Option<Lines<ChildStdout>>,
    stderr: Option<ChildStderr>,
    unsent: VecDeque<u8>,
    closes_stdin: bool,
    complaint: Vec<u8>,
    secrets: Vec<(String, String)>,
}

pub enum Output {
    Line(Line),
    Exited(Option<i32>),
}

/// What the config and the thread say about how to start an agent.
pub struct Recipe {
    pub command: Vec<String>,
    pub cwd: String,
    pub path: Option<String>,
    pub env: Vec<(String, String)>,
}

impl Process {
    pub fn spawn(recipe: &Recipe, launch: &wit::Launch) -> Result<Self, Failure> {
        let not_installed = |message| Failure::new(FailureClass::NotInstalled, message);
        let [program, args @ ..] = &recipe.command[..] else {
            return Err(not_installed(
                "The provider has no command. Give it one in the config.".into(),
            ));
        };
        let own_path = recipe.env.iter().rfind(|(name, _)| name == "PATH").map(|(_, path)| path);
        let path = own_path.or(recipe.path.as_ref()).map(OsString::from);
        let path = path.or_else(|| std::env::var_os("PATH"));
        let found =
            which::which_in(program, path.as_ref(), Path::new(&recipe.cwd)).map_err(|_| {
                let place = match &path {
                    _ if program.contains('/') => "is no program that can be run".into(),
                    // The config's values are not to be stored.
                    _ if own_path.is_some() => {
                        "is not on the PATH that the provider's env sets".into()
                    }
                    Some(path) => format!("is not on the PATH ({})", path.display()),
                    None => "can't be found without a PATH".into(),
                };
                not_installed(format!(
                    "The agent's command `{program}` {place}. Install it, or give its full path as \
                 the provider's `command` in the config."
                ))
            })?;

        let mut command = contained(found);
        command.args(args).args(&launch.args).current_dir(&recipe.cwd).env("PWD", &recipe.cwd);
        launch.unset.iter().for_each(|name| _ = command.env_remove(name));
        command.envs(path.map(|path| ("PATH", path)));
        command.envs(launch.env.iter().chain(&recipe.env).map(|(name, value)| (name, value)));
        let mut child =
            command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().map_err(|error| {
                Failure::new(
                    FailureClass::Crashed,
                    format!("`{program}` could not be started: {error}."),
                )
            })?;
        let secrets = recipe.env.iter().filter(|(_, value)| value.len() >= SHORTEST_SECRET);
        Ok(Self {
            stdin: child.stdin.take(),
            stdout: child.stdout.take().map(|stdout| Lines::new(stdout, MAX_LINE_BYTES)),
            stderr: child.stderr.take(),
            child,
            unsent: VecDeque::new(),
            closes_stdin: false,
            complaint: Vec::new(),
            secrets: secrets.cloned().collect(),
        })
    }

    /// It goes out while [`Process::next`] is awaited.
    pub fn write(&mut self, text: &str) -> Result<(), Failure> {
        if self.unsent.len() + text.len() > MAX_UNSENT_BYTES {
            let message = "The agent has stopped reading its input. Send the message again.";
            return Err(Failure::new(FailureClass::Crashed, message));
        }
        if self.stdin.is_some() {
            self.unsent.extend(text.as_bytes());
        }
        Ok(())
    }

    pub fn close_stdin(&mut self) {
        self.closes_stdin = true;
    }

    /// Cancel safe.
    pub async fn next(&mut self) -> Output {
        let mut chunk = [0; 1024];
        loop {
            if self.unsent.is_empty() {
                self.unsent = VecDeque::new();
                self.stdin.take_if(|_| self.closes_stdin);
            }
            let Self { stdin, stdout, stderr, unsent, .. } = self;
            let stdin = stdin.as_mut().filter(|_| !unsent.is_empty());
            tokio::select! {
                Some(sent) = async { Some(stdin?.write(unsent.as_slices().0).await) } => match sent {
                    Ok(bytes) => drop(self.unsent.drain(..bytes)),
                    // Its exit will say why.
                    Err(_) => (self.stdin, self.unsent) = (None, VecDeque::new()),
                },
                Some(line) = async { Some(stdout.as_mut()?.next().await) } => match line {
                    Ok(Some(line)) => return Output::Line(line),
                    Ok(None) | Err(_) => (self.stdout, self.stdin) = (None, None),
                },
                Some(read) = async { Some(stderr.as_mut()?.read(&mut chunk).await) } => match read {
                    Ok(bytes @ 1..) => {
                        self.complaint.extend(&chunk[..bytes]);
                        // Twice as much, so that a secret that the cut runs through is still found.
                        self.complaint.drain(..self.complaint.len().saturating_sub(2 * STDERR_BYTES));
                    }
                    Ok(0) | Err(_) => self.stderr = None,
                },
                else => return Output::Exited(self.child.wait().await.ok().and_then(|s| s.code())),
            }
        }
    }

    /// The end of its standard error.
    pub fn complaint(&self) -> String {
        let text = self.redact(String::from_utf8_lossy(&self.complaint).into_owned());
        let text = &text[text.ceil_char_boundary(text.len().saturating_sub(STDERR_BYTES))..];
        text.trim().into()
    }

    /// With the values of the provider's `env` replaced by their names.
    pub fn redact(&self, text: String) -> String {
        self.secrets
            .iter()
            .fold(text, |text, (name, value)| text.replace(value, &format!("${name}")))
    }

    /// Returns when it and all that it started are gone.
    pub async fn end(mut self, politely: bool) {
        if politely {
            self.close_stdin();
            let exit = async { while let Output::Line(_) = self.next().await {} };
            let _ = timeout(POLITE_WAIT, exit).await;
        }
        // The shim takes a closed pipe as its cue.
        (self.stdin, self.stdout, self.stderr) = (None, None, None);
        let _ = timeout(KILL_WAIT, self.child.wait()).await;
    }
}
