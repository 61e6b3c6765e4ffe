//! What a supervisor's actor and tool calls share with its link: all that waits to be sent.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard};

use rouse_api::method::ToolResult;
use rouse_api::{Failure, tools};
use rouse_core::Limits;
use rouse_core::effect::{Start, Turn};
use rouse_core::report::Report;
use rouse_link::{
    AgentSpec, Bytes, Call, LogLevel, Reply, ReportQueue, Settings, Setup, Status, Up, bounds,
};
use rouse_os::home::Home;
use rouse_os::{lock, unblock};
use rouse_wasm::{Loader, Plugin};
use tokio::sync::{Notify, oneshot};

use crate::actor::{Owner, Ready};
use crate::error::{AgentError, PluginFault};
use crate::host::BoxFuture;

/// How far the agent's reports may run ahead of the daemon's disk. Then its output is not read.
const AHEAD_BYTES: usize = 1 << 20;
/// The same while there is no link.
const UNLINKED_BYTES: usize = 64 << 20;
const MAX_NOTES: usize = 512;

pub struct Shared {
    home: Home,
    dir: PathBuf,
    loader: Loader,
    state: Mutex<State>,
    /// Wakes the link, which has something to send.
    pub has_news: Notify,
    /// Wakes an actor that waits for its reports to be committed.
    pub progress: Notify,
}

#[derive(Default)]
pub struct State {
    pub reports: ReportQueue,
    pub calls: BTreeMap<u64, OpenCall>,
    calls_made: u64,
    /// Frames that are not repeated on the next stream.
    pub notes: Vec<Up>,
    pub settings: Settings,
    pub status: Status,
    pub is_linked: bool,
    /// No daemon will take more, so nothing waits for one.
    pub is_quitting: bool,
    /// The agent has called a tool, and the actor has yet to be told.
    pub tool_called: bool,
    /// The plugin of the latest turn.
    plugin: Option<Arc<Plugin>>,
}

pub struct OpenCall {
    pub call: Call,
    /// It has been sent on the current stream.
    pub is_sent: bool,
    pub reply: oneshot::Sender<Reply>,
}

/// Cancels a call whose future is dropped.
struct CallGuard<'a>(&'a Shared, u64);

impl Drop for CallGuard<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        if state.calls.remove(&self.1).is_some_and(|call| call.is_sent) && state.is_linked {
            state.notes.push(Up::Cancel(self.1));
            self.0.has_news.notify_one();
        }
    }
}

impl Shared {
    pub fn new(home: Home, dir: PathBuf) -> Self {
        let (state, has_news, progress) = Default::default();
        Self {
            loader: Loader::compiling_in_child(home.cache()),
            home,
            dir,
            state,
            has_news,
            progress,
        }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Changes the state, and wakes the link.
    pub fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.has_news.notify_one();
        result
    }

    pub fn log(&self, level: LogLevel, line: String) {
        self.update(|state| {
            if state.notes.len() < MAX_NOTES {
                state.notes.push(Up::Log(level, line));
            }
        });
    }

    /// Waits for the reply, from whichever daemon. There is none if the supervisor quits.
    async fn call(&self, call: Call) -> Option<Reply> {
        let (reply, replied) = oneshot::channel();
        let number = self.update(|state| {
            state.calls_made += 1;
            if !state.is_quitting {
                state.calls.insert(state.calls_made, OpenCall { call, is_sent: false, reply });
            }
            state.calls_made
        });
        let _guard = CallGuard(self, number);
        replied.await.ok()
    }

    async fn setup(&self, turn: Turn, needs_wasm: bool) -> Result<Setup, Failure> {
        match self.call(Call::Prepare { turn, needs_wasm }).await {
            Some(Reply::Prepare(setup)) => Ok(*setup?),
            _ => Err(AgentError::SupervisorFailed("it has no daemon".into()).into()),
        }
    }

    fn find_plugin(&self, spec: &AgentSpec) -> Option<Arc<Plugin>> {
        let last = self.state().plugin.clone().filter(|it| it.hash == spec.plugin_hash);
        last.or_else(|| self.loader.find_provider(&spec.plugin, &spec.plugin_hash))
    }

    /// Asks for the plugin's component only if this machine has never compiled it.
    async fn setup_with_plugin(
        self: Arc<Self>,
        turn: Turn,
    ) -> Result<(Setup, Result<Arc<Plugin>, Failure>), Failure> {
        let setup = self.setup(turn, false).await?;
        let found = setup.spec.as_ref().map(|spec| self.find_plugin(spec)).map_err(Clone::clone);
        if let Some(plugin) = found.transpose() {
            return Ok((setup, plugin));
        }
        let mut setup = self.setup(turn, true).await?;
        let (plugin, wasm) = (setup.spec.clone()?.plugin, setup.wasm.take());
        let compile = move || {
            let wasm = wasm.as_ref().map_or(&[][..], |Bytes(wasm)| wasm);
            self.loader.component(&plugin, wasm).map(Arc::new).map_err(|cause| {
                AgentError::Plugin { plugin, fault: PluginFault::Call(cause.into()) }.into()
            })
        };
        Ok((setup, unblock(compile).await))
    }
}

impl Owner for Shared {
    fn home(&self) -> &Home {
        &self.home
    }

    fn supervisor_dir(&self) -> Option<PathBuf> {
        Some(self.dir.clone())
    }

    fn limits(&self) -> Limits {
        self.state().settings.limits
    }

    fn set_status(&self, status: Status) {
        self.update(|state| state.status = status);
    }

    fn prepare(self: Arc<Self>, start: Arc<Start>) -> BoxFuture<Result<Ready, Failure>> {
        Box::pin(async move {
            let (setup, plugin) = self.clone().setup_with_plugin(start.turn).await?;
            self.state().plugin = plugin.clone().ok();
            Ready::new(&self.home, &start, setup, plugin).await
        })
    }

    fn handover(self: Arc<Self>, start: Arc<Start>) -> BoxFuture<Option<String>> {
        Box::pin(async move {
            let Reply::Handover(text) = self.call(Call::Handover(start.turn)).await? else {
                return None;
            };
            text
        })
    }

    fn report(self: Arc<Self>, reports: Vec<Report>) -> BoxFuture<()> {
        // The core gives a prompt to another agent unless it knows that this one has it.
        let sends_prompt = reports
            .iter()
            .any(|it| matches!(it, Report::Began { turn: Turn::Prompted { .. }, .. }));
        let last = self.update(|state| {
            reports.into_iter().for_each(|report| state.reports.push(report));
            state.reports.last()
        });
        let may_go_on = move |state: &State| {
            let room = if state.is_linked { AHEAD_BYTES } else { UNLINKED_BYTES };
            state.is_quitting
                || state.reports.committed() >= last
                || (!sends_prompt && state.reports.bytes() <= room)
        };
        Box::pin(async move {
            while !may_go_on(&self.state()) {
                self.progress.notified().await;
            }
        })
    }

    fn call_tool(self: Arc<Self>, name: String, arguments: String) -> BoxFuture<ToolResult> {
        Box::pin(async move {
            if !bounds::tool_call_fits(&name, &arguments) {
                return tools::failure("invalid_arguments", "The call is too large.".into());
            }
            match self.call(Call::Tool { name, arguments }).await {
                Some(Reply::Tool(result)) => result,
                _ => tools::failure("unavailable", "Rouse has stopped.".into()),
            }
        })
    }
}
