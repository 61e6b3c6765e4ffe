//! All that must be in place before a prompt is sent.

use std::path::Path;
use std::sync::Arc;

use rouse_core::effect::Start;
use rouse_protocol::{Failure, FailureClass, Refusal};

use crate::daemon::Daemon;
use crate::plugin::ProviderSpec;
use crate::workspace::{Place, When};

pub struct Prepared {
    /// A failure here does not keep an agent that is alive from going on, if it can't be replaced.
    pub spec: Result<ProviderSpec, Failure>,
    pub checkpoints: bool,
    pub notice: Option<String>,
}

/// Dropping it cuts whatever it is doing, which the next one then does again.
pub async fn prepare(daemon: Arc<Daemon>, start: Arc<Start>) -> Result<Prepared, Failure> {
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
    let checkpoints = project.checkpoints && crate::workspace::repository_of(&place.cwd).is_some();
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
