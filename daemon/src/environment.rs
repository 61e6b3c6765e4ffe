//! Saves callers' environments, and removes those that nothing holds.

use std::sync::Arc;

use rouse_api::{Command, Refusal, RefusalCode, Variables};
use rouse_os::env::{CallerEnv, Environment};

use crate::commands::{self, CommandRequest, Submitted};
use crate::daemon::Daemon;

/// Submits a command that came with its caller's variables.
pub async fn submit(daemon: &Arc<Daemon>, request: CommandRequest, env: Variables) -> Submitted {
    let id = match save(daemon, &request.command, env).await {
        Ok(Some(id)) => id,
        Ok(None) => return commands::submit(daemon, request).await,
        Err(refusal) => return Submitted::Done(Err(refusal)),
    };
    let request = CommandRequest { env: Some(id.clone()), ..request };
    let result = commands::submit(daemon, request).await.result().await;
    // After an unknown outcome, the next start settles whether the file is needed.
    if !result.as_ref().is_err_and(|refusal| refusal.code == RefusalCode::OutcomeUnknown) {
        remove_unless_held(daemon, &id);
    }
    Submitted::Done(result)
}

/// Returns the id of the new file, if the command can have a use for one.
async fn save(
    daemon: &Daemon,
    command: &Command,
    env: Variables,
) -> Result<Option<String>, Refusal> {
    let (callers, env) = (daemon.callers, checked(env)?);
    callers.note_path(&env);
    let Some(env) = callers.usable(env).filter(|_| !matches!(command, Command::Dispatch(_))) else {
        return Ok(None);
    };
    rouse_os::unblock(move || callers.save(&env)).await.map(Some).map_err(|cause| {
        let dir = daemon.home.environments();
        let message = format!("Can't save your environment in {}: {cause}.", dir.display());
        Refusal::new(RefusalCode::StoreUnavailable, message)
            .hint("free some disk space, or set `environment.from_caller = false` in the config")
    })
}

/// The environment of a program that runs once for a caller, so that nothing need be saved.
pub fn unsaved(daemon: &Daemon, env: Option<Variables>) -> Result<Environment, Refusal> {
    let env = env.map(checked).transpose()?;
    Ok(env.map(|env| daemon.callers.environment(env)).unwrap_or_default())
}

/// Removes the files that a crash left behind. It must run before any client is served.
pub fn sweep(daemon: &Daemon) {
    daemon.callers.ids().iter().for_each(|id| remove_unless_held(daemon, id));
}

fn remove_unless_held(daemon: &Daemon, id: &str) {
    if daemon.read(|reader| Ok(reader.tables.is_env_held(id))).is_ok_and(|is_held| !is_held) {
        daemon.callers.remove(id);
    }
}

fn checked(env: Variables) -> Result<CallerEnv, Refusal> {
    env.try_into().map_err(|cause| {
        Refusal::new(RefusalCode::InvalidValue, format!("The environment can't be used: {cause}."))
            .hint("leave that variable out")
    })
}
