//! One instance of a provider plugin, with the process and the timers that the host keeps for it.
//!
//! Actors, `rouse doctor` and `rouse plugin test` all run plugins through [`Session`], so a plugin
//! meets the same rules and limits in each.

mod http;
mod private_dir;
mod process;
mod requests;
mod spawn;

use std::collections::BTreeMap;
use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rouse_api::{Failure, Timestamp, tools};
use rouse_link::AgentSpec;
use rouse_os::env::Environment;
use rouse_os::home::Home;
use rouse_os::lines::Line;
use rouse_os::process::installed_program;
use rouse_os::random;
use rouse_os::repair::repair;
use rouse_os::sandbox::Sandbox;
use rouse_wasm::{Plugin, ProviderInstance, wit};
use tokio::time::{Instant, sleep_until};

use self::http::HttpClient;
use self::private_dir::PrivateDir;
pub(crate) use self::process::Shutdown;
use self::process::{Process, ProcessEvent};
use self::spawn::SpawnSpec;
use crate::error::{AgentError, PluginFault};
use crate::extensions::{self, Dispatcher, ExtensionState};

/// The name of a supervisor's socket for its agent's tool calls.
pub(crate) const TOOL_SOCKET: &str = "tools.sock";
const MAX_TIMERS: usize = 256;
const MAX_TIMER_MS: u64 = 365 * 24 * 3_600_000;
/// Output that is waiting goes before a timer, so that a plugin can wait for quiet, unless the timer
/// is this late.
const MAX_TIMER_DELAY: Duration = Duration::from_secs(1);
/// The most launches in one turn, or in the handshake.
const MAX_LAUNCHES: u32 = 8;

pub struct Session {
    provider: String,
    plugin: String,
    instance: ProviderInstance,
    spawn: SpawnSpec,
    process: Option<Process>,
    /// How the last process ended, unless another has been launched since.
    exit: Option<wit::Exit>,
    launches: u32,
    /// The value of `launches` when the last prompt was sent.
    launches_before_turn: u32,
    wrote_before_launch: bool,
    /// The plugin owes the end of its handshake or of a turn.
    is_busy: bool,
    /// The port that is reserved for the next process.
    next_port: Option<u16>,
    /// Set while a process that was given a port runs.
    http: Option<HttpClient>,
    observer: Option<Observer>,
    timers: BTreeMap<u64, Instant>,
    extensions: Dispatcher,
    /// How an overlong line ended. The plugin gets it after its start.
    line_end: Option<String>,
    private_dir: PrivateDir,
    /// The directory in which the session began. It stays open so that its inode is not reused.
    cwd_handle: Option<File>,
    token_hash: blake3::Hash,
}

/// What passes between the host and a plugin.
pub enum Traffic<'a> {
    Input(&'a wit::Input),
    Action(&'a wit::Action),
}

type Observer = Box<dyn FnMut(Traffic) + Send + Sync>;

/// Which agent a session runs.
pub struct ProviderConfig {
    pub name: String,
    pub plugin: String,
    /// Empty for a provider with no process.
    pub command: Vec<String>,
    /// A JSON object.
    pub settings: String,
    pub env: Vec<(String, String)>,
}

/// Where and how a session runs its agent.
pub struct SessionConfig {
    pub cwd: String,
    pub environment: Environment,
    pub sandbox: Option<Sandbox>,
    pub options: wit::Options,
    /// What an earlier session saved, to resume its conversation.
    pub resume: Option<String>,
    /// The folder for the thread's attachments.
    pub attachments_dir: Option<String>,
    /// The folder with the supervisor's socket for tools. The plugin's files go there too.
    pub supervisor_dir: Option<PathBuf>,
}

/// What a session leaves for its owner to do.
pub enum SessionOutput {
    Event(wit::Event),
    ToolCall(wit::ToolCall),
    /// The host's answer to an action, which the owner must feed to the session.
    Reply(wit::Input),
}

impl Session {
    /// Also returns the `open` input, which must be fed first. The agent's tools will call its
    /// supervisor, or else the daemon of `home`.
    pub fn new(
        home: &Home,
        instance: ProviderInstance,
        provider: ProviderConfig,
        config: SessionConfig,
    ) -> (Self, wit::Input) {
        let ProviderConfig { name, plugin, command, settings, env } = provider;
        let SessionConfig {
            cwd,
            environment,
            sandbox,
            options,
            resume,
            attachments_dir,
            supervisor_dir,
        } = config;
        let token = blake3::Hash::from_bytes(random()).to_hex();
        let socket = supervisor_dir.as_ref().map_or(home.socket(), |dir| dir.join(TOOL_SOCKET));
        let own_dirs = supervisor_dir
            .iter()
            .flat_map(|dir| [dir.clone(), socket.clone()])
            .chain(attachments_dir.clone().map(Into::into));
        let own_files = own_dirs.chain([installed_program()]).collect();
        let private_dir = PrivateDir::new_in(&supervisor_dir.unwrap_or(home.agent_files()));
        let open = wit::Input::Open(wit::Session {
            provider: name.clone(),
            command: command.clone(),
            settings,
            cwd: cwd.clone(),
            options,
            resume,
            mcp: mcp_server(&socket, &token),
            env_names: environment
                .names()
                .chain(env.iter().map(|(name, _)| name.clone()))
                .collect(),
            private_dir: private_dir.path().to_string_lossy().into_owned(),
            seed: random::<16>().into(),
            now: Timestamp::now().0,
            labels: extensions::labels(attachments_dir, sandbox.is_some(), &environment),
        });
        let session = Self {
            provider: name,
            plugin,
            instance,
            extensions: Dispatcher::new(&cwd),
            cwd_handle: File::open(&cwd).ok(),
            spawn: SpawnSpec { command, cwd, environment, env, sandbox, own_files },
            process: None,
            exit: None,
            launches: 0,
            launches_before_turn: 0,
            wrote_before_launch: false,
            is_busy: true,
            next_port: None,
            http: None,
            observer: None,
            timers: BTreeMap::new(),
            line_end: None,
            private_dir,
            token_hash: blake3::hash(token.as_bytes()),
        };
        (session, open)
    }

    /// Like [`Session::new`], with a new instance of one of the daemon's providers.
    pub(crate) async fn from_spec(
        home: &Home,
        spec: AgentSpec,
        code: &Plugin,
        config: SessionConfig,
    ) -> Result<(Self, wit::Input), Failure> {
        let AgentSpec { name, plugin, command, settings, env, .. } = spec;
        let env = env?;
        let instance = async { code.provider()?.instantiate().await }.await;
        let instance = instance.map_err(|cause| AgentError::Plugin {
            plugin: plugin.clone(),
            fault: PluginFault::Call(cause.into()),
        })?;
        let provider = ProviderConfig { name, plugin, command, settings, env };
        Ok(Self::new(home, instance, provider, config))
    }

    /// Shows `observer` each input and action from now on.
    pub fn observe(&mut self, observer: impl FnMut(Traffic) + Send + Sync + 'static) {
        self.observer = Some(Box::new(observer));
    }

    /// Waits for a line, an exit or a timer, which the owner must then feed. This is cancel safe.
    pub async fn next(&mut self) -> wit::Input {
        if let Some(end) = self.line_end.take() {
            return wit::Input::Other(("overlong-line-end".into(), end));
        }
        let timer = self.timers.iter().map(|(&id, &at)| (at, id)).min();
        let is_late = timer.is_some_and(|(at, _)| at.elapsed() > MAX_TIMER_DELAY);
        let mut process = self.process.as_mut().filter(|_| !is_late);
        process.iter_mut().for_each(|it| it.is_raw = self.extensions.state.raw_output);
        let http = self.http.as_mut().filter(|_| !is_late);
        let event = tokio::select! {
            biased;
            Some(reply) = async { http?.next().await } => {
                return wit::Input::Other((extensions::HTTP.into(), reply.to_string()));
            }
            Some(event) = async { Some(process?.next().await) } => event,
            Some(id) = async { sleep_until(timer?.0).await; Some(timer?.1) } => {
                self.timers.remove(&id);
                return wit::Input::Timer(id);
            }
            else => std::future::pending().await,
        };
        match event {
            ProcessEvent::Line(Line::Whole(line)) => wit::Input::Line(repair(line)),
            ProcessEvent::Line(Line::TooLong(head)) => {
                self.line_end = self.process.as_mut().map(|it| repair(it.take_line_end()));
                wit::Input::OverlongLine(repair(head))
            }
            ProcessEvent::Output(bytes) => {
                let text = String::from_utf8_lossy(&bytes).into_owned();
                wit::Input::Other((extensions::RAW_OUTPUT.into(), text))
            }
            ProcessEvent::Exited(code) => {
                tracing::debug!(code, "the agent exited");
                let exit = wit::Exit { code, stderr: self.stderr_tail() };
                (self.process, self.http, self.exit) = (None, None, Some(exit.clone()));
                wit::Input::Exited(exit)
            }
        }
    }

    /// Gives `input` to the plugin and performs its actions. After an error, end the session.
    pub async fn feed(&mut self, input: wit::Input) -> Result<Vec<SessionOutput>, AgentError> {
        if matches!(input, wit::Input::StartTurn(_)) {
            self.launches_before_turn = self.launches;
            self.extensions.start_turn();
            self.is_busy = true;
            // An earlier turn's process is no cause of this one's end.
            self.exit.take_if(|_| self.extensions.state.outlives_process);
        }
        self.observer.iter_mut().for_each(|observe| observe(Traffic::Input(&input)));
        let actions = self.instance.handle(input).await;
        let (mut outputs, mut has_lost_text) = (Vec::new(), false);
        for action in actions.map_err(|cause| self.blame(PluginFault::Call(cause.into())))? {
            self.observer.iter_mut().for_each(|observe| observe(Traffic::Action(&action)));
            has_lost_text |= matches!(action, wit::Action::Write(_)) && self.process.is_none();
            outputs.extend(self.perform(action).await?);
        }
        // The plugin would wait for an answer that can't come.
        if has_lost_text && self.is_busy && self.process.is_none() && self.exit().is_none() {
            return Err(self.blame(PluginFault::WroteWithNoProcess));
        }
        Ok(outputs)
    }

    async fn perform(&mut self, action: wit::Action) -> Result<Option<SessionOutput>, AgentError> {
        match action {
            wit::Action::Launch(launch) => self.launch(&launch).await?,
            wit::Action::Write(text) => match &mut self.process {
                Some(process) => process.write(&text)?,
                None => self.wrote_before_launch |= self.launches == 0,
            },
            wit::Action::CloseStdin => self.process.iter_mut().for_each(Process::close_stdin),
            wit::Action::SetTimer(timer) => self.set_timer(&timer)?,
            wit::Action::CallTool(call) => return Ok(Some(SessionOutput::ToolCall(call))),
            wit::Action::Emit(event) => {
                match &event {
                    wit::Event::Other((name, value)) => self.extensions.event(name, value),
                    wit::Event::Ready(_) | wit::Event::TurnEnded(_) => self.is_busy = false,
                    wit::Event::TurnBegan => self.is_busy = true,
                    _ => {}
                }
                return Ok(Some(SessionOutput::Event(event)));
            }
            wit::Action::Other((name, value)) => {
                return Ok(self.perform_extension(&name, &value)?.map(SessionOutput::Reply));
            }
        }
        Ok(None)
    }

    fn set_timer(&mut self, timer: &wit::Timer) -> Result<(), AgentError> {
        let delay = Duration::from_millis(timer.after_ms.clamp(1, MAX_TIMER_MS));
        self.timers.insert(timer.id, Instant::now() + delay);
        if self.timers.len() > MAX_TIMERS {
            return Err(self.blame(PluginFault::TooManyTimers(MAX_TIMERS)));
        }
        Ok(())
    }

    async fn launch(&mut self, launch: &wit::Launch) -> Result<(), AgentError> {
        self.launches += 1;
        if self.launches - self.launches_before_turn > MAX_LAUNCHES {
            return Err(self.blame(PluginFault::TooManyLaunches(MAX_LAUNCHES)));
        }
        self.end_process(Shutdown::Kill).await;
        for (name, content) in &launch.files {
            if name.contains('/') {
                return Err(self.blame(PluginFault::FileOutsidePrivateDir(name.clone())));
            }
            self.private_dir.write(name, content).map_err(|cause| AgentError::PrivateDir {
                dir: self.private_dir.path().into(),
                cause,
            })?;
        }
        let child = self.spawn.spawn(launch, &self.extensions.state.agent_folders)?;
        (self.process, self.exit) = (Some(Process::new(child)), None);
        self.http = self.next_port.take().map(HttpClient::new);
        Ok(())
    }

    /// Kills the agent and drops its unread output. Returns the input that tells the plugin so.
    pub async fn kill(&mut self) -> wit::Input {
        self.end_process(Shutdown::Kill).await;
        let exit = wit::Exit { code: None, stderr: "Killed".into() };
        wit::Input::Exited(self.exit.insert(exit).clone())
    }

    /// Returns when the process and all that it started are gone. The plugin is not told.
    pub(crate) async fn end_process(&mut self, how: Shutdown) {
        self.http = None;
        if let Some(process) = self.process.take() {
            process.end(how).await;
        }
    }

    /// How the agent's process ended, unless the plugin has launched another since. A plugin that
    /// outlives its processes goes on, unless nothing is left that could end its turn.
    pub fn exit(&self) -> Option<&wit::Exit> {
        let is_stuck = self.is_busy && self.timers.is_empty();
        self.exit.as_ref().filter(|_| is_stuck || !self.extensions.state.outlives_process)
    }

    /// How many processes the plugin has launched.
    pub fn launches(&self) -> u32 {
        self.launches
    }

    /// Whether the plugin wrote to its agent before it launched one. That text was dropped.
    pub fn wrote_before_launch(&self) -> bool {
        self.wrote_before_launch
    }

    /// Whether there is a process or a timer. With neither, [`Session::next`] never returns.
    pub fn expects_input(&self) -> bool {
        self.process.is_some() || !self.timers.is_empty()
    }

    pub(crate) fn extensions(&self) -> &ExtensionState {
        &self.extensions.state
    }

    /// The hash of the token with which the agent calls Rouse's tools.
    pub(crate) fn token_hash(&self) -> blake3::Hash {
        self.token_hash
    }

    pub(crate) fn cwd(&self) -> &str {
        &self.spawn.cwd
    }

    pub(crate) fn environment(&self) -> &Environment {
        &self.spawn.environment
    }

    pub(crate) fn sandbox(&self) -> Option<&Sandbox> {
        self.spawn.sandbox.as_ref()
    }

    /// Whether the directory was removed or made again, which leaves the agent in the old one.
    pub(crate) fn has_stale_cwd(&self) -> bool {
        let inode = |metadata: Metadata| (metadata.dev(), metadata.ino());
        let original = self.cwd_handle.as_ref().and_then(|handle| handle.metadata().ok());
        original.is_some_and(|original| {
            std::fs::metadata(self.cwd()).ok().map(inode) != Some(inode(original))
        })
    }

    /// Replaces the values of the provider's variables with their names.
    pub(crate) fn redact(&self, text: String) -> String {
        self.spawn.redact(text)
    }

    /// The error for something that this session's plugin did wrong.
    pub(crate) fn blame(&self, fault: PluginFault) -> AgentError {
        AgentError::Plugin { plugin: self.plugin.clone(), fault }
    }

    /// [`Session::exit`] as an error.
    pub(crate) fn exit_error(&self) -> Option<AgentError> {
        let wit::Exit { code, stderr } = self.exit()?.clone();
        Some(AgentError::Exited { provider: self.provider.clone(), code, stderr })
    }

    pub(crate) fn start_timeout(&self, ms: u64) -> AgentError {
        AgentError::StartTimeout { provider: self.provider.clone(), ms, stderr: self.stderr_tail() }
    }

    pub(crate) fn silence_timeout(&self, ms: u64) -> AgentError {
        let (provider, stderr) = (self.provider.clone(), self.stderr_tail());
        AgentError::SilenceTimeout { provider, ms, stderr }
    }

    fn stderr_tail(&self) -> String {
        let tail = |process: &Process| process.stderr_tail(|text| self.redact(text));
        self.process.as_ref().map(tail).unwrap_or_default()
    }
}

/// The MCP server through which an agent calls Rouse's tools.
fn mcp_server(socket: &Path, token: &str) -> wit::McpServer {
    wit::McpServer {
        name: "rouse".into(),
        command: installed_program().to_string_lossy().into_owned(),
        args: vec!["mcp".into()],
        env: vec![
            (tools::SOCKET_VARIABLE.into(), socket.to_string_lossy().into_owned()),
            (tools::TOKEN_VARIABLE.into(), token.into()),
        ],
    }
}
