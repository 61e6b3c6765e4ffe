//! What the drivers of agents need from the daemon.

use std::pin::Pin;
use std::sync::Arc;

use rouse_api::Failure;
use rouse_api::method::ToolResult;
use rouse_core::effect::Start;
use rouse_core::model::{Location, Supervisor};
use rouse_core::{Input, Limits, Output, ThreadNo};
use rouse_link::{AgentSpec, AttachedFile, Setup, Stream};
use rouse_os::env::Environment;
use rouse_os::jsonrpc;
use rouse_os::sandbox::Sandbox;
use rouse_wasm::ProviderSpec;
use serde_json::Value;

use crate::error::AgentError;

pub type BoxFuture<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// The daemon, as drivers see it. The futures own the host, since a driver keeps them while it
/// does other work.
pub trait Host: Send + Sync + 'static {
    /// The limits in force now.
    fn limits(&self) -> Limits;

    /// How long a supervisor that works at `location` goes on with no link.
    fn keep_ms(&self, location: &Location) -> u64;

    /// Sets up the thread's files and finds its provider. The future may be dropped at any point,
    /// and the next call then repeats the work.
    fn prepare(self: Arc<Self>, start: Arc<Start>) -> BoxFuture<Result<Prepared, Failure>>;

    /// Opens a stream to a supervisor. This may wait for any time, and may be dropped at any point.
    /// The link has no heartbeat, so a stream that stalls must be ended.
    fn open(
        self: Arc<Self>,
        supervisor: Supervisor,
        how: Open,
    ) -> BoxFuture<Result<Stream, OpenError>>;

    /// What a new session is told before the prompt, if the thread has a past.
    fn handover(self: Arc<Self>, start: Arc<Start>) -> BoxFuture<Option<String>>;

    /// Resolves once the core's decision is on disk, or with none if it never will be: the daemon
    /// is stopping, or reloading its core.
    fn record(self: Arc<Self>, input: Input) -> BoxFuture<Option<Output>>;

    /// Calls one of Rouse's tools for the thread's agent or provider plugin.
    fn call_tool(self: Arc<Self>, thread: ThreadNo, request: ToolRequest) -> BoxFuture<ToolResult>;
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Open {
    /// Starts the supervisor, unless it is running.
    Start,
    Existing,
}

#[derive(Debug)]
pub enum OpenError {
    /// Its machine has no such supervisor.
    Gone,
    /// A later try may work.
    Unreachable(String),
    /// Its machine has been given up, as this sentence says.
    Lost(String),
    /// It can't be started.
    Failed(Failure),
}

pub struct ToolRequest {
    pub name: String,
    pub arguments: Value,
    /// The same for each repeat of a call that a link may repeat.
    pub id: Option<String>,
    /// Resolves if nobody waits for the result any more.
    pub cancelled: BoxFuture<Cancelled>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Cancelled {
    ByAgent,
    /// The link was cut. The call will be repeated, unless the agent gives it up first.
    ByCut,
}

/// Arguments that are not JSON within the socket's limits become a string, which no tool takes.
pub(crate) fn parse_arguments(json: String) -> Value {
    let parsed = jsonrpc::check_limits(&json).ok().and_then(|()| serde_json::from_str(&json).ok());
    parsed.unwrap_or(Value::String(json))
}

/// What a turn needs before its prompt is sent.
pub struct Prepared {
    /// An error here does not fail the turn if a live agent that can't be restarted will take it.
    pub spec: Result<ProviderSpec, Failure>,
    pub environment: Environment,
    /// The thread's directory, on the agent's machine.
    pub cwd: String,
    /// Set if the agent is confined.
    pub sandbox: Option<Sandbox>,
    /// Whether the run takes checkpoints.
    pub checkpoints: bool,
    /// A line for the transcript, such as why the first checkpoint failed.
    pub notice: Option<String>,
    pub attachments: Vec<AttachedFile>,
}

impl Prepared {
    pub(crate) fn setup(&self) -> Setup {
        let spec = self.spec.as_ref().map(|spec| agent_spec(spec, &self.environment));
        Setup {
            spec: spec.map_err(Clone::clone),
            wasm: None,
            environment: self.environment.clone(),
            sandbox: self.sandbox.clone(),
            cwd: self.cwd.clone(),
            checkpoints: self.checkpoints,
            notice: self.notice.clone(),
            attachments: self.attachments.clone(),
        }
    }
}

/// Reads the provider's variables, which may refer to those of `environment`.
pub(crate) fn agent_spec(spec: &ProviderSpec, environment: &Environment) -> AgentSpec {
    let env = spec.env(&environment.texts());
    let name = spec.name.clone();
    AgentSpec {
        env: env.map_err(|it| AgentError::Env { provider: name.clone(), cause: it.into() }.into()),
        name,
        plugin: spec.plugin.clone(),
        plugin_hash: spec.plugin_hash.clone(),
        command: spec.command.clone(),
        settings: spec.settings.clone(),
        fingerprint: spec.fingerprint(),
    }
}
