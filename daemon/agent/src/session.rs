//! One instance of a provider plugin, with the process and the timers that the host keeps for it.

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::io::Write;
use std::os::unix::fs::MetadataExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use rouse_core::ThreadNo;
use rouse_protocol::{Failure, FailureClass, Timestamp};
use tokio::time::{Instant, sleep_until};

use super::Token;
use super::process::{Output, Process, Recipe};
use crate::Agents;
use rouse_os::home::private_dir;
use rouse_os::lines::Line;
use rouse_os::process::INSTALLED_AT;
use rouse_os::random;
use rouse_os::repair::repair;
use rouse_protocol::tools;
use rouse_wasm::{ProviderInstance, ProviderSpec, wit};

const MAX_TIMERS: usize = 256;
const LONGEST_TIMER_MS: u64 = 365 * 24 * 3_600_000;
/// In one turn, or in the handshake.
const MAX_LAUNCHES: u32 = 8;

pub struct Session {
    pub spec: ProviderSpec,
    pub options: wit::Options,
    instance: ProviderInstance,
    recipe: Recipe,
    process: Option<Process>,
    /// How its last process ended, unless another has been launched since.
    exit: Option<wit::Exit>,
    launches: u32,
    timers: BTreeMap<u64, Instant>,
    folder: Folder,
    /// The directory that it started in. Kept open, so that no later one can pass for it.
    directory: Option<File>,
    _token: Token,
}

/// Where and how an agent is to run.
pub struct Opening {
    /// None for an agent that is only checked, and gets no tools.
    pub thread: Option<ThreadNo>,
    pub cwd: String,
    pub path: Option<String>,
    pub options: wit::Options,
    pub resume: Option<String>,
}

/// The actions that are not the session's own to perform.
pub enum Signal {
    Event(wit::Event),
    Call(wit::ToolCall),
}

impl Session {
    /// Returns the input to feed it first.
    pub async fn open(
        agents: &Arc<Agents>,
        spec: ProviderSpec,
        opening: Opening,
    ) -> Result<(Self, wit::Input), Failure> {
        let env = spec.env().map_err(|cause| {
            let message = format!("The provider {} can't be started: {cause}.", spec.name);
            Failure::new(FailureClass::NotInstalled, message)
        })?;
        let instance = spec.instantiate().await.map_err(|cause| plugin_failed(&spec, &cause))?;
        let (token, secret) = Token::issue(agents, opening.thread);
        let name = format!("{:016x}", u64::from_ne_bytes(random()));
        let folder = Folder { path: agents.home.agent_files().join(name), is_made: false };
        let inherited = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
        let socket = agents.home.socket().to_string_lossy().into_owned();
        let open = wit::Input::Open(wit::Session {
            provider: spec.name.clone(),
            command: spec.command.clone(),
            settings: spec.settings.clone(),
            cwd: opening.cwd.clone(),
            options: opening.options.clone(),
            resume: opening.resume,
            mcp: wit::McpServer {
                name: "rouse".into(),
                command: INSTALLED_AT.to_string_lossy().into_owned(),
                args: vec!["mcp".into()],
                env: vec![
                    (tools::SOCKET_VARIABLE.into(), socket),
                    (tools::TOKEN_VARIABLE.into(), secret),
                ],
            },
            env_names: inherited.chain(env.iter().map(|(name, _)| name.clone())).collect(),
            private_dir: folder.path.to_string_lossy().into_owned(),
            seed: random::<16>().into(),
            now: Timestamp::now().0,
            labels: Vec::new(),
        });
        let recipe =
            Recipe { command: spec.command.clone(), cwd: opening.cwd, path: opening.path, env };
        let session = Self {
            spec,
            options: opening.options,
            instance,
            directory: File::open(&recipe.cwd).ok(),
            recipe,
            process: None,
            exit: None,
            launches: 0,
            timers: BTreeMap::new(),
            folder,
            _token: token,
        };
        Ok((session, open))
    }

    /// Waits for a line, an exit or a timer. Cancel safe.
    pub async fn next(&mut self) -> wit::Input {
        let timer = self.timers.iter().map(|(&id, &at)| (at, id)).min();
        let output = tokio::select! {
            Some(output) = async { Some(self.process.as_mut()?.next().await) } => output,
            Some(id) = async { sleep_until(timer?.0).await; Some(timer?.1) } => {
                self.timers.remove(&id);
                return wit::Input::Timer(id);
            }
            else => std::future::pending().await,
        };
        match output {
            Output::Line(Line::Whole(line)) => wit::Input::Line(repair(line)),
            Output::Line(Line::TooLong(head)) => wit::Input::OverlongLine(repair(head)),
            Output::Exited(code) => {
                let stderr = self.process.take().map(|ended| ended.complaint()).unwrap_or_default();
                // The shim reports a signal as 128 plus its number.
                let exit =
                    wit::Exit { code: code.filter(|code| !(129..160).contains(code)), stderr };
                wit::Input::Exited(self.exit.insert(exit).clone())
            }
        }
    }

    /// Hands `input` to the plugin and does what it says. After an error the session is of no use.
    pub async fn feed(&mut self, input: wit::Input) -> Result<Vec<Signal>, Failure> {
        if matches!(input, wit::Input::StartTurn(_)) {
            self.launches = 0;
        }
        let actions = self.instance.handle(input).await;
        let mut signals = Vec::new();
        for action in actions.map_err(|cause| plugin_failed(&self.spec, &cause))? {
            match (action, &mut self.process) {
                (wit::Action::Launch(launch), _) => self.launch(&launch).await?,
                (wit::Action::Write(text), Some(process)) => process.write(&text)?,
                (wit::Action::CloseStdin, Some(process)) => process.close_stdin(),
                (wit::Action::SetTimer(wit::Timer { id, after_ms }), _) => {
                    let after = Duration::from_millis(after_ms.clamp(1, LONGEST_TIMER_MS));
                    self.timers.insert(id, Instant::now() + after);
                    if self.timers.len() > MAX_TIMERS {
                        return Err(self.misbehaved(&format!("it set over {MAX_TIMERS} timers")));
                    }
                }
                (wit::Action::CallTool(call), _) => signals.push(Signal::Call(call)),
                (wit::Action::Emit(event), _) => signals.push(Signal::Event(event)),
                (wit::Action::Write(_) | wit::Action::CloseStdin | wit::Action::Other(_), _) => {}
            }
        }
        Ok(signals)
    }

    async fn launch(&mut self, launch: &wit::Launch) -> Result<(), Failure> {
        self.launches += 1;
        if self.launches > MAX_LAUNCHES {
            return Err(self.misbehaved("it launched its agent again and again"));
        }
        if let Some(earlier) = self.process.take() {
            earlier.end(false).await;
        }
        for (name, content) in &launch.files {
            if name.contains('/') {
                return Err(self.misbehaved("it named a file outside its private folder"));
            }
            self.folder.write(name, content).map_err(|error| {
                let folder = self.folder.path.display();
                let message = format!("Can't write to {folder}: {error}. Check the disk.");
                Failure::new(FailureClass::Workspace, message)
            })?;
        }
        (self.process, self.exit) = (Some(Process::spawn(&self.recipe, launch)?), None);
        Ok(())
    }

    /// Whether its directory was removed and made again, which leaves it working in the old one.
    pub fn is_stranded(&self) -> bool {
        let identity = |about: Metadata| (about.dev(), about.ino());
        let then = self.directory.as_ref().and_then(|directory| directory.metadata().ok());
        then.is_some_and(|then| {
            std::fs::metadata(self.cwd()).ok().map(identity) != Some(identity(then))
        })
    }

    pub fn cwd(&self) -> &str {
        &self.recipe.cwd
    }

    pub fn misbehaved(&self, cause: &str) -> Failure {
        plugin_failed(&self.spec, cause)
    }

    /// Set once its process has exited, unless the plugin has launched another.
    pub fn crash(&self) -> Option<Failure> {
        let (name, exit) = (&self.spec.name, self.exit.as_ref()?);
        let how =
            exit.code.map_or("was killed".into(), |code| format!("exited with status {code}"));
        // That is how a shell, `env` and the shim say that a program is missing.
        let class =
            if exit.code == Some(127) { FailureClass::NotInstalled } else { FailureClass::Crashed };
        let cure = "`rouse doctor` checks it; send the message again to go on";
        Some(Failure::new(
            class,
            format!("The agent {name} {how}. {cure}.{}", quoted(&exit.stderr)),
        ))
    }

    pub fn slow_start(&self, ms: u64) -> Failure {
        self.timed_out("did not finish its handshake", "start_timeout_ms", ms)
    }

    pub fn silent(&self, ms: u64) -> Failure {
        self.timed_out("gave no output", "max_silence_ms", ms)
    }

    fn timed_out(&self, what: &str, limit: &str, ms: u64) -> Failure {
        let stderr = self.process.as_ref().map(Process::complaint).unwrap_or_default();
        let message = format!(
            "The agent {} {what} within {ms} ms. Try again, or raise limits.{limit}.{}",
            self.spec.name,
            quoted(&stderr)
        );
        Failure::new(FailureClass::TimedOut, message)
    }

    pub fn redact(&self, text: String) -> String {
        self.process.iter().fold(text, |text, process| process.redact(text))
    }

    pub async fn end(self, politely: bool) {
        if let Some(process) = self.process {
            process.end(politely).await;
        }
    }
}

fn plugin_failed(spec: &ProviderSpec, cause: &str) -> Failure {
    let message = format!(
        "The provider plugin `{}` failed: {cause}. `rouse daemon log` may say more.",
        spec.plugin
    );
    Failure::new(FailureClass::Plugin, message)
}

fn quoted(stderr: &str) -> String {
    if stderr.is_empty() {
        String::new()
    } else {
        format!("\nIts standard error ended with:\n{stderr}")
    }
}

/// The plugin's private files. It is made when the first is written, and goes with the session.
struct Folder {
    path: PathBuf,
    is_made: bool,
}

impl Folder {
    fn write(&mut self, name: &str, content: &str) -> std::io::Result<()> {
        self.is_made = true;
        private_dir(&self.path)?;
        let mut options = std::fs::OpenOptions::new();
        let options = options.write(true).create(true).truncate(true).mode(0o600);
        options.open(self.path.join(name))?.write_all(content.as_bytes())
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        if self.is_made {
            let _ = std::fs::remove_dir_all(&self.path);
        }
    }
}
