//! What each method does.

use std::path::Path;
use std::sync::Arc;

use rouse_api::method::{self, Method};
use rouse_api::{Command, Refusal, RpcError, Variables};
use rouse_core::input;
use rouse_core::model::head;
use rouse_core::read::Reader;
use rouse_os::jsonrpc::to_json;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::watch;

use super::response::{Outbox, Response, encode};
use super::subscription::Subscriptions;
use crate::commands::{self, CommandRequest, Submitted, idempotency_key, project_at};
use crate::daemon::Daemon;
use crate::shutdown::{self, Stop};
use crate::{environment, hosts, maintenance, tools};

const DEFAULT_DECISIONS: u32 = 50;

/// Handles the requests of one connection.
pub struct Handler {
    daemon: Arc<Daemon>,
    /// Its sender is dropped when the client will send no more.
    hung_up: watch::Receiver<()>,
    subscriptions: Subscriptions,
}

impl Handler {
    pub fn new(daemon: Arc<Daemon>, outbox: Outbox, hung_up: watch::Receiver<()>) -> Self {
        let subscriptions = Subscriptions::new(daemon.clone(), outbox, hung_up.clone());
        Self { daemon, hung_up, subscriptions }
    }

    /// Waits until the subscriptions of a client that has hung up have caught up and ended.
    pub async fn finish(self) {
        self.subscriptions.join().await;
    }

    /// Does the part of a request that must happen in the order in which requests were sent.
    pub async fn dispatch(&mut self, name: &str, params: &str) -> Result<Response, RpcError> {
        use method::*;
        tracing::debug!(method = head(name, 100), bytes = params.len(), "request");
        let daemon = self.daemon.clone();
        match name {
            DispatchCommand::NAME => Ok(Response::Command(match command(params)? {
                (request, Some(env)) => environment::submit(&daemon, request, env).await,
                (request, None) => commands::submit(&daemon, request).await,
            })),
            UpdateSettings::NAME => {
                let update: UpdateSettings = parse(params)?;
                check_providers(&daemon, &update).await?;
                let reply = daemon.engine.enqueue(params.len(), input::UpdateSettings { update });
                Ok(Response::Command(Submitted::Enqueued(reply.await)))
            }
            Subscribe::NAME => self.subscriptions.subscribe(parse(params)?).await,
            Subscription::NAME => self.subscriptions.unsubscribe(&parse(params)?),
            StopServer::NAME => {
                let StopServer {} = parse(params)?;
                Ok(then_stop(daemon, Stop::Quit))
            }
            RestartServer::NAME => Ok(then_stop(daemon, shutdown::restart(parse(params)?)?)),
            DrainServer::NAME => {
                let DrainServer {} = parse(params)?;
                drain(&daemon).await?;
                Ok(then_stop(daemon, Stop::Quit))
            }
            CallTool::NAME => {
                let mut hung_up = self.hung_up.clone();
                defer(params, async move |CallTool { token, name, arguments }| {
                    let caller =
                        daemon.agents.caller(&token).ok_or_else(rouse_agent::unauthorized)?;
                    let cancelled = async move {
                        let _ = hung_up.changed().await;
                        rouse_agent::Cancelled::ByAgent
                    };
                    Ok(tools::call(&daemon, caller, &name, arguments, None, cancelled).await)
                })
            }
            _ => dispatch_deferred(daemon, name, params),
        }
    }
}

/// Answers, and only then stops the daemon.
fn then_stop(daemon: Arc<Daemon>, how: Stop) -> Response {
    let stop = move || daemon.shutdown.request(how);
    Response::WithCallback(to_json(&method::Done {}), Box::new(stop))
}

/// Returns once no run is active, and none can start.
async fn drain(daemon: &Daemon) -> Result<(), Refusal> {
    let mut committed = daemon.engine.committed();
    daemon.engine.execute(input::Drain).await?;
    while daemon.engine.run_slots().running > 0 && committed.changed().await.is_ok() {}
    Ok(())
}

/// Dispatches the methods that need not keep their position among the commands.
fn dispatch_deferred(daemon: Arc<Daemon>, name: &str, params: &str) -> Result<Response, RpcError> {
    use method::*;
    match name {
        GetThreadProjection::NAME => defer(params, async move |query: GetThreadProjection| {
            let project = move |reader: &Reader, daemon: &Daemon| {
                reader.projection(
                    &query,
                    &daemon.plugins.previewing(),
                    &daemon.plugins.config().core,
                )
            };
            daemon.spawn_read(project).await
        }),
        ListThreads::NAME => defer(params, async move |query: ListThreads| {
            daemon.spawn_read(move |reader, _| reader.list(&query)).await
        }),
        ResolveThread::NAME => defer(params, async move |ResolveThread { reference }| {
            daemon.spawn_read(move |reader, _| reader.resolve(&reference)).await
        }),
        ExplainThread::NAME => defer(params, async move |ExplainThread { thread_id }| {
            daemon.spawn_read(move |reader, _| reader.explain(&thread_id)).await
        }),
        ListRuntimeRequests::NAME => defer(params, async move |ListRuntimeRequests {}| {
            daemon
                .spawn_read(|it, _| Ok(RuntimeRequests { runtime_requests: it.pending_requests() }))
                .await
        }),
        ListJobs::NAME => defer(params, async move |query: ListJobs| {
            let query = ListJobs { project_id: project_at(query.project_id)?, ..query };
            daemon
                .spawn_read(move |it, daemon| it.jobs(&query, &daemon.plugins.config().core))
                .await
        }),
        GetJob::NAME => defer(params, async move |GetJob { job_id }| {
            daemon
                .spawn_read(move |it, daemon| it.job(&job_id, &daemon.plugins.config().core))
                .await
        }),
        GetBoard::NAME => defer(params, async move |query: GetBoard| {
            daemon
                .spawn_read(move |it, daemon| Ok(it.board(&query, &daemon.plugins.config().core)))
                .await
        }),
        ListProjects::NAME => defer(params, async move |ListProjects {}| {
            daemon.spawn_read(|it, daemon| Ok(it.projects(&daemon.plugins.config().core))).await
        }),
        ListSchedules::NAME => defer(params, async move |ListSchedules {}| {
            daemon.spawn_read(|reader, _| Ok(reader.schedules())).await
        }),
        GetReport::NAME => defer(params, async move |query: GetReport| {
            let query = GetReport { project_id: project_at(query.project_id)?, ..query };
            daemon
                .spawn_read(move |it, daemon| Ok(it.report(&query, &daemon.plugins.config().core)))
                .await
        }),
        GetDiff::NAME => {
            defer(params, async move |GetDiff { thread_id, run_id, exact, cursor }| {
                let (thread, run) = daemon.read(|reader| {
                    let thread = reader.tables.thread_by_id(&thread_id)?;
                    let run = run_id.map(|id| reader.run(&thread, &id)).transpose()?;
                    Ok((thread, run.map(|run| run.no)))
                })?;
                if exact == Some(true) || cursor.is_some() {
                    return daemon
                        .workspaces
                        .exact_diff(&thread.location(), run, cursor.as_deref())
                        .await;
                }
                daemon.workspaces.diff(&thread.location(), run).await
            })
        }
        SearchMessages::NAME => defer(params, async move |query: SearchMessages| {
            daemon.spawn_read(move |reader, _| reader.search(&query)).await
        }),
        GetUsage::NAME => defer(params, async move |query: GetUsage| {
            daemon.spawn_read(move |reader, _| super::usage::report(reader, &query)).await
        }),
        ReleaseSession::NAME => defer(params, async move |ReleaseSession { thread_id }| {
            crate::terminal::release_session(&daemon, &thread_id).await
        }),
        ListModels::NAME => defer(params, async move |ListModels { name, path, env }| {
            let env = environment::unsaved(&daemon, env)?.with_path(path.as_deref());
            let spec = daemon.plugins.provider(&name, env.path().as_deref()).await?;
            let timeout_ms = daemon.limits().start_timeout_ms;
            let models = rouse_agent::list_models(&daemon.agents, spec, env, timeout_ms).await;
            let refusal = |why: rouse_api::Failure| {
                Refusal::new(rouse_api::RefusalCode::Unsupported, why.message)
            };
            Ok(Models { models: models.map_err(refusal)? })
        }),
        ListHosts::NAME => {
            defer(params, async move |ListHosts {}| Ok(hosts::status::list(&daemon)))
        }
        CheckHost::NAME => {
            defer(params, async move |CheckHost { name }| hosts::status::check(daemon, name).await)
        }
        GetStatus::NAME => defer(params, async move |GetStatus {}| {
            Ok(ServerStatus {
                version: env!("CARGO_PKG_VERSION").into(),
                pid: std::process::id(),
                sequence: *daemon.engine.committed().borrow(),
                started_at: daemon.started_at,
                config_error: daemon.plugins.config_error(),
                store_error: daemon.engine.store_error(),
                takes_env: daemon.callers.is_enabled(),
                cuts_queues: true,
            })
        }),
        Backup::NAME => defer(params, async move |Backup { path }| {
            let drafts = daemon.home.backup_drafts();
            rouse_os::unblock(move || daemon.store.back_up(Path::new(&path), &drafts)).await
        }),
        Prune::NAME => defer(params, async move |Prune { older_than_ms, dry_run }| match dry_run {
            Some(true) => maintenance::preview_prune(daemon, older_than_ms).await,
            _ => maintenance::prune(&daemon, older_than_ms).await,
        }),
        ListProviders::NAME => defer(params, async move |ListProviders { path }| {
            Ok(Providers { providers: daemon.providers(path.as_deref()).await? })
        }),
        CheckProvider::NAME => defer(params, async move |query: CheckProvider| {
            let env = environment::unsaved(&daemon, query.env)?.with_path(query.path.as_deref());
            let spec = daemon.plugins.provider(&query.name, env.path().as_deref()).await?;
            let timeout_ms = daemon.limits().start_timeout_ms;
            Ok(rouse_agent::check(&daemon.agents, spec, env, timeout_ms).await)
        }),
        ListPlugins::NAME => defer(params, async move |ListPlugins {}| {
            Ok(Plugins { plugins: daemon.plugins.list().await })
        }),
        GetPluginLog::NAME => defer(params, async move |GetPluginLog { name, limit }| {
            let limit = limit.unwrap_or(DEFAULT_DECISIONS) as usize;
            Ok(PluginLog { decisions: daemon.plugins.decisions(name.as_deref(), limit) })
        }),
        Discover::NAME => defer(params, async |Discover {}| Ok(rouse_api::openrpc())),
        _ => {
            let message =
                format!("There is no method {:?}. `rpc.discover` lists them.", head(name, 100));
            Err(RpcError::new(RpcError::UNKNOWN_METHOD, message))
        }
    }
}

/// Parses a method's params now, and leaves its work until the response is due.
fn defer<M, F>(params: &str, work: impl FnOnce(M) -> F) -> Result<Response, RpcError>
where
    M: Method,
    F: Future<Output = Result<M::Result, Refusal>> + Send + 'static,
{
    let work = work(parse(params)?);
    Ok(Response::Deferred(Box::pin(async { encode(work.await) })))
}

fn parse<T: DeserializeOwned>(params: &str) -> Result<T, RpcError> {
    if !params.starts_with('{') {
        return Err(RpcError::new(RpcError::INVALID_PARAMS, "The params must be an object."));
    }
    let mut params = serde_json::Deserializer::from_str(params);
    serde_path_to_error::deserialize(&mut params).map_err(bad_params)
}

fn command(params: &str) -> Result<(CommandRequest, Option<Variables>), RpcError> {
    let mut fields: serde_json::Map<String, Value> = parse(params)?;
    let Some(Value::String(id)) = fields.remove("commandId") else {
        return Err(bad_params("a command needs a `commandId`, as a string"));
    };
    if fields.contains_key("delegatedCompletion") {
        return Err(bad_params("only the daemon makes wakes, so leave out `delegatedCompletion`"));
    }
    // The variables stay out of the digest, which is stored. The error must not quote them either.
    let env = serde_json::from_value(fields.remove("env").unwrap_or_default())
        .map_err(|_| bad_params("`env` must be an object of texts, or of lists of bytes"))?;
    let fields = Value::Object(fields);
    let key = Some(idempotency_key(id, &fields));
    let command: Command = serde_json::from_value(fields).map_err(bad_params)?;
    let bytes = params.len();
    Ok((CommandRequest { command, key, agent: None, wait_ms: None, env: None, bytes }, env))
}

fn bad_params(cause: impl std::fmt::Display) -> RpcError {
    let message =
        format!("Bad params: {:.1000}. `rpc.discover` describes them.", cause.to_string());
    RpcError::new(RpcError::INVALID_PARAMS, message)
}

/// Refuses to disable an unknown provider, since a misspelt name would leave the real one running.
/// A provider that is gone can still be enabled.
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
