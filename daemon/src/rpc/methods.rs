//! What each method does.

use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;

use rouse_protocol::method::{self, Method};
use rouse_protocol::{Command, Refusal, RpcError};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::connection::Connection;
use crate::commands::{CommandRequest, Submitted, ticket};
use crate::daemon::Daemon;
use crate::tools;
use rouse_os::jsonrpc::{Outcome, to_json};

const DEFAULT_DECISIONS: u32 = 50;

/// An answer, or the means to get it.
pub enum Pending {
    Ready(Outcome),
    Command(Submitted),
    /// Begins once all earlier requests have their answers, so a read sees their commands.
    Later(Pin<Box<dyn Future<Output = Outcome> + Send>>),
    /// A result, and what to do once that is on its way.
    Then(String, Box<dyn FnOnce() + Send>),
}

impl Connection {
    /// Does the part of a request that must happen in the order in which they were sent.
    pub async fn begin(&mut self, name: &str, params: &str) -> Result<Pending, RpcError> {
        use method::*;
        let daemon = self.daemon.clone();
        match name {
            DispatchCommand::NAME => Ok(Pending::Command(daemon.place(command(params)?).await)),
            UpdateSettings::NAME => {
                let update: UpdateSettings = parse(params)?;
                check_providers(&daemon, &update).await?;
                let answer =
                    daemon.engine.submit(params.len(), |step| step.update_settings(update));
                Ok(Pending::Command(Submitted::InInbox(answer.await)))
            }
            Subscribe::NAME => self.subscribe(parse(params)?).await,
            Subscription::NAME => self.unsubscribe(&parse(params)?),
            StopServer::NAME => {
                let StopServer {} = parse(params)?;
                Ok(Pending::Then(to_json(&Done {}), Box::new(move || daemon.stop.notify_one())))
            }
            CallTool::NAME => {
                let mut hung_up = self.hung_up.clone();
                later(params, async move |CallTool { token, name, arguments }| {
                    let caller = daemon.agents.caller(&token).ok_or_else(tools::unauthorized)?;
                    let gave_up = async move { drop(hung_up.changed().await) };
                    Ok(tools::call(&daemon, caller, &name, arguments, gave_up).await)
                })
            }
            _ => read(daemon, name, params),
        }
    }
}

/// The methods whose place in the order of commands does not matter.
fn read(daemon: Arc<Daemon>, name: &str, params: &str) -> Result<Pending, RpcError> {
    use method::*;
    match name {
        GetThreadProjection::NAME => later(params, async move |ask: GetThreadProjection| {
            let project = move |reader: &rouse_core::read::Reader, daemon: &Daemon| {
                reader.projection(
                    &ask,
                    &daemon.plugins.previewing(),
                    &daemon.plugins.config().rules,
                )
            };
            daemon.read(project).await
        }),
        ListThreads::NAME => later(params, async move |ask: ListThreads| {
            daemon.read(move |reader, _| reader.list(&ask)).await
        }),
        ResolveThread::NAME => later(params, async move |ResolveThread { reference }| {
            daemon.read(move |reader, _| reader.resolve(&reference)).await
        }),
        ExplainThread::NAME => later(params, async move |ExplainThread { thread_id }| {
            daemon.read(move |reader, _| reader.explain(&thread_id)).await
        }),
        ListRuntimeRequests::NAME => later(params, async move |ListRuntimeRequests {}| {
            daemon
                .read(|it, _| Ok(RuntimeRequests { runtime_requests: it.pending_requests() }))
                .await
        }),
        GetDiff::NAME => later(params, async move |GetDiff { thread_id, run_id }| {
            let (thread, run) = daemon.glance(|reader| {
                let thread = reader.tables.thread_by_id(&thread_id)?;
                let run = run_id.map(|id| reader.run(&thread, &id)).transpose()?;
                Ok((thread, run.map(|run| run.no)))
            })?;
            daemon.workspaces.diff(&(&thread.place()).into(), run).await
        }),
        GetStatus::NAME => later(params, async move |GetStatus {}| {
            Ok(ServerStatus {
                version: env!("CARGO_PKG_VERSION").into(),
                pid: std::process::id(),
                sequence: *daemon.engine.committed().borrow(),
                started_at: daemon.started_at,
                config_error: daemon.plugins.config_error(),
                store_error: daemon.engine.trouble(),
            })
        }),
        Backup::NAME => later(params, async move |Backup { path }| {
            rouse_os::unblock(move || daemon.store.back_up(Path::new(&path))).await
        }),
        Prune::NAME => {
            later(params, async move |Prune { older_than_ms }| daemon.prune(older_than_ms).await)
        }
        ListProviders::NAME => later(params, async move |ListProviders { path }| {
            Ok(Providers { providers: daemon.plugins.providers(path.as_deref()).await })
        }),
        CheckProvider::NAME => later(params, async move |ask: CheckProvider| {
            let spec = daemon.plugins.provider(&ask.name, ask.path.as_deref()).await?;
            let timeout_ms = daemon.limits().start_timeout_ms;
            Ok(rouse_agent::check(&daemon.agents, spec, ask.path, timeout_ms).await)
        }),
        ListPlugins::NAME => later(params, async move |ListPlugins {}| {
            Ok(Plugins { plugins: daemon.plugins.list().await })
        }),
        GetPluginLog::NAME => later(params, async move |GetPluginLog { name, limit }| {
            let limit = limit.unwrap_or(DEFAULT_DECISIONS) as usize;
            Ok(PluginLog { decisions: daemon.plugins.decisions(name.as_deref(), limit) })
        }),
        Discover::NAME => later(params, async |Discover {}| Ok(rouse_protocol::openrpc())),
        _ => {
            let message = format!("There is no method {name:.100?}. `rpc.discover` lists them.");
            Err(RpcError::new(RpcError::UNKNOWN_METHOD, message))
        }
    }
}

fn later<M, F>(params: &str, work: impl FnOnce(M) -> F) -> Result<Pending, RpcError>
where
    M: Method,
    F: Future<Output = Result<M::Result, Refusal>> + Send + 'static,
{
    let work = work(parse(params)?);
    Ok(Pending::Later(Box::pin(async { encode(work.await) })))
}

pub fn encode(result: Result<impl Serialize, Refusal>) -> Outcome {
    Ok(to_json(&result?))
}

fn parse<T: DeserializeOwned>(params: &str) -> Result<T, RpcError> {
    let mut params = serde_json::Deserializer::from_str(params);
    serde_path_to_error::deserialize(&mut params).map_err(bad_params)
}

fn command(params: &str) -> Result<CommandRequest, RpcError> {
    let mut fields: serde_json::Map<String, Value> = parse(params)?;
    let Some(Value::String(id)) = fields.remove("commandId") else {
        return Err(bad_params("a command needs a `commandId`, as a string"));
    };
    if fields.contains_key("delegatedCompletion") {
        return Err(bad_params("only the daemon makes wakes, so leave out `delegatedCompletion`"));
    }
    let fields = Value::Object(fields);
    let ticket = Some(ticket(id, &fields));
    let command: Command = serde_json::from_value(fields).map_err(bad_params)?;
    Ok(CommandRequest { command, ticket, agent: None, wait_ms: None, bytes: params.len() })
}

fn bad_params(cause: impl std::fmt::Display) -> RpcError {
    let message =
        format!("Bad params: {:.1000}. `rpc.discover` describes them.", cause.to_string());
    RpcError::new(RpcError::INVALID_PARAMS, message)
}

/// A misspelt name would leave the real provider running. One that is gone can still be enabled.
async fn check_providers(daemon: &Daemon, update: &method::UpdateSettings) -> Result<(), Refusal> {
    for (name, _) in update.provider_instances.iter().filter(|(_, setting)| !setting.enabled) {
        if let Err(unknown) = daemon.plugins.provider(name, None).await
            && !daemon.plugins.knows_agent(name).await
        {
            return Err(unknown);
        }
    }
    Ok(())
}
