//! The daemon's side of the agents' [`Host`] trait.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rouse_agent::{BoxFuture, Host, Open, OpenError, Prepared, Stream, ToolRequest, supervisor};
use rouse_api::method::ToolResult;
use rouse_api::{Failure, FailureClass, Refusal};
use rouse_core::effect::Start;
use rouse_core::model::{Location, Supervisor};
use rouse_core::{Input, Limits, Output, ThreadNo, input};
use rouse_workspace::{LocationExt, When};

use crate::daemon::Daemon;
use crate::hosts::worktree::Stay;
use crate::{attachments, hosts, tools};

const HANDOVER_DIFF_TIME_LIMIT: Duration = Duration::from_secs(5);

impl Host for Daemon {
    fn limits(&self) -> Limits {
        self.limits()
    }

    fn keep_ms(&self, location: &Location) -> u64 {
        let config = self.plugins.config();
        let host = location.placement.as_ref().and_then(|it| config.hosts.get(&it.host));
        host.map_or(config.core.recovery.keep_agents_ms, |host| host.lost_after_ms)
    }

    fn open(
        self: Arc<Self>,
        supervisor: Supervisor,
        how: Open,
    ) -> BoxFuture<Result<Stream, OpenError>> {
        Box::pin(async move {
            if let Some(placement) = &supervisor.location.placement {
                return hosts::agent::open(&self, placement, &supervisor.id, how).await;
            }
            Ok(Box::new(supervisor::open(&self.home, &supervisor.id, how).await?) as Stream)
        })
    }

    fn prepare(self: Arc<Self>, start: Arc<Start>) -> BoxFuture<Result<Prepared, Failure>> {
        Box::pin(prepare(self, start))
    }

    fn handover(self: Arc<Self>, start: Arc<Start>) -> BoxFuture<Option<String>> {
        Box::pin(handover(self, start))
    }

    fn record(self: Arc<Self>, input: Input) -> BoxFuture<Option<Output>> {
        Box::pin(async move { self.engine.try_record(input).await })
    }

    fn call_tool(self: Arc<Self>, thread: ThreadNo, request: ToolRequest) -> BoxFuture<ToolResult> {
        let ToolRequest { name, arguments, id, cancelled } = request;
        Box::pin(async move { tools::call(&self, thread, &name, arguments, id, cancelled).await })
    }
}

/// Does all that must happen before a turn starts: the worktree, its setup and the first checkpoint.
async fn prepare(daemon: Arc<Daemon>, start: Arc<Start>) -> Result<Prepared, Failure> {
    let failure = |message| Failure::new(FailureClass::Workspace, message);
    let refused = |cause| failure(with_hint(cause));
    let location = &daemon.confine(&start.location).await.map_err(refused)?;
    let project = daemon.project(location);
    let (mut cwd, mut sandbox) = (location.cwd.clone(), None);
    if let Some(placement) = &location.placement {
        let prepared = async { Stay::new(&daemon, placement)?.prepare(location).await }.await;
        cwd = prepared.map_err(|error| failure(error.to_string()))?;
    } else {
        daemon.ensure_worktree(location).await.map_err(refused)?;
        sandbox = daemon.sandbox(location).await.map_err(refused)?;
        let setup = daemon.workspaces.set_up_in(location, &project.setup, sandbox.as_ref());
        setup.await.map_err(|cause| failure(cause.to_string()))?;
    }
    if !Path::new(&location.cwd).is_dir() {
        return Err(failure(format!(
            "The thread's directory {} is gone. Bring it back, or start a new thread.",
            location.cwd
        )));
    }
    // A turn that a restart cut goes on at once, and may ask for approval.
    daemon.await_policies(|tables| tables.thread(location.thread)).await;
    let (spec, environment) = daemon.provider(&start.provider, location).await;
    if environment.is_lost() {
        let text = format!(
            "The environment that this thread was given is gone. `rouse set {} --refresh-env` gives it yours.",
            location.name
        );
        daemon.engine.record(input::Notice { thread: location.thread, text }).await;
    }
    let spec = spec.map_err(|cause| Failure::new(FailureClass::NotInstalled, with_hint(cause)));
    if let Ok(spec) = &spec
        && location.placement.is_none()
    {
        // Supervisors then find the code in the cache. One that does not reports the error itself.
        let _ = spec.compile().await;
    }
    // The checkpoint after a turn is what brings its files back from a host.
    let is_wanted = project.checkpoints || location.placement.is_some();
    let checkpoints = is_wanted && location.top().is_some();
    let notice = if checkpoints && !start.checkpointed {
        let checkpoint = daemon.workspaces.checkpoint(location, start.run, When::Before);
        checkpoint.await.err().map(|error| error.to_string())
    } else {
        None
    };
    let mut attachments = Vec::new();
    if start.needs_handover || !start.extras.attachments.is_empty() {
        let read = rouse_os::unblock(move || attachments::of_turn(&daemon, &start)).await;
        attachments = read.map_err(|cause| failure(with_hint(cause)))?;
    }
    Ok(Prepared { spec, environment, sandbox, cwd, checkpoints, notice, attachments })
}

/// Builds the handover on a snapshot, so that a long thread does not delay the writer.
async fn handover(daemon: Arc<Daemon>, start: Arc<Start>) -> Option<String> {
    let diff = daemon.workspaces.diff(&start.location, None);
    // Without git's answer, the handover names the files that the agent's tool calls edited.
    let diff = tokio::time::timeout(HANDOVER_DIFF_TIME_LIMIT, diff).await.ok().and_then(Result::ok);
    let changed = diff.map_or_else(Vec::new, |diff| diff.files);
    let no = start.location.thread;
    let read = daemon.spawn_read(move |reader, _| {
        Ok(reader.tables.thread(no).and_then(|thread| reader.handover(&thread, changed)))
    });
    read.await.inspect_err(|cause| tracing::warn!("can't build a handover: {cause}")).ok()?
}

/// A run's failure has no field for a hint, so the hint joins the message.
fn with_hint(Refusal { message, hint, .. }: Refusal) -> String {
    hint.into_iter().fold(message, |message, hint| format!("{message} To go on: {hint}"))
}
