//! What the daemon does for its agents.

use std::path::Path;
use std::sync::Arc;

use rouse_core::effect::Start;
use rouse_protocol::{Failure, FailureClass, Refusal};

use crate::daemon::Daemon;
use crate::tools;
use rouse_agent::{BoxFuture, Host, Prepared};
use rouse_core::report::Report;
use rouse_core::{Limits, ThreadNo};
use rouse_protocol::method::ToolResult;
use rouse_workspace::{Place, When};
use serde_json::Value;

impl Host for Daemon {
    fn limits(&self) -> Limits {
        self.limits()
    }

    fn prepare(self: Arc<Self>, start: Arc<Start>) -> BoxFuture<Result<Prepared, Failure>> {
        Box::pin(prepare(self, start))
    }

    fn report(self: Arc<Self>, thread: ThreadNo, reports: Vec<Report>) -> BoxFuture<()> {
        Box::pin(async move {
            self.engine
                .tell(move |step| reports.into_iter().for_each(|it| step.report(thread, it)))
                .await;
        })
    }

    fn call_tool(
        self: Arc<Self>,
        thread: ThreadNo,
        name: String,
        arguments: Value,
    ) -> BoxFuture<ToolResult> {
        Box::pin(async move {
            tools::call(&self, thread, &name, arguments, std::future::pending()).await
        })
    }
}

async fn prepare(daemon: Arc<Daemon>, start: Arc<Start>) -> Result<Prepared, Failure> {
    let workspace = |message| Failure::new(FailureClass::Workspace, message);
    let place = Place::from(&start.place);
    let project = daemon.project(&place);
    if place.worktree.is_some() {
        daemon.make_worktree(&start.place).await.map_err(|why| workspace(with_hint(why)))?;
        daemon.workspaces.set_up(&place, &project.setup).await.map_err(workspace)?;
    }
    if !Path::new(&start.place.cwd).is_dir() {
        return Err(workspace(format!(
            "The thread's directory {} is gone. Bring it back, or start a new thread.",
            start.place.cwd
        )));
    }
    let spec = daemon.plugins.provider(&start.provider, start.place.path.as_deref()).await;
    let spec = spec.map_err(|why| Failure::new(FailureClass::NotInstalled, with_hint(why)));
    let checkpoints = project.checkpoints && rouse_workspace::repository_of(&place.cwd).is_some();
    let notice = if checkpoints && !start.checkpointed {
        daemon.workspaces.checkpoint(&place, start.run, When::Before).await.err()
    } else {
        None
    };
    Ok(Prepared { spec, checkpoints, notice })
}

fn with_hint(Refusal { message, hint, .. }: Refusal) -> String {
    hint.into_iter().fold(message, |message, hint| format!("{message} To go on: {hint}"))
}
