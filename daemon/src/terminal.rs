//! The daemon's part in `rouse attach`.

use std::fs::{File, TryLockError};
use std::sync::Arc;
use std::time::Duration;

use rouse_api::method::TerminalCommand;
use rouse_api::{Refusal, RefusalCode};
use rouse_core::{ThreadNo, input};

use crate::daemon::Daemon;

const LOCK_POLL: Duration = Duration::from_millis(200);

/// Whether some process has a lock on this file. The system frees it however that process ends.
pub fn is_locked(path: &str) -> bool {
    let is_held = |file: File| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
    // Opening a named pipe would block.
    std::path::Path::new(path).is_file() && File::open(path).is_ok_and(is_held)
}

/// Lifts the thread's hold once the lock is free. A blocking wait would keep the daemon from exiting.
pub async fn await_detach(daemon: Arc<Daemon>, thread: ThreadNo, lock_file: String) {
    while is_locked(&lock_file) {
        tokio::time::sleep(LOCK_POLL).await;
    }
    daemon.engine.record(input::Detached { thread, lock_file }).await;
}

/// Ends an attached thread's agent, since a session has one writer.
pub async fn release_session(daemon: &Daemon, thread_id: &str) -> Result<TerminalCommand, Refusal> {
    daemon.engine.barrier().await?;
    let (thread, is_live) = daemon.read(|reader| {
        let thread = reader.tables.thread_by_id(thread_id)?;
        let run = thread.active.and_then(|run| reader.tables.run(thread.no, run));
        let is_live = thread.background || run.is_some_and(|run| !run.is_parked());
        Ok((thread, is_live))
    })?;
    if thread.attached.is_none() {
        let message = format!("{} is not attached.", thread.name);
        return Err(
            Refusal::new(RefusalCode::InvalidValue, message).hint("send `thread.attach` first")
        );
    }
    if is_live {
        let message = format!("The agent of {} is still at work.", thread.name);
        return Err(
            Refusal::new(RefusalCode::ThreadBusy, message).hint("ask again once it has finished")
        );
    }
    let terminal = thread.terminal()?;
    let (spec, environment) = daemon.provider(thread.provider_in_use(), &thread.location()).await;
    let spec = spec?;
    let env = spec
        .env(&environment.texts())
        .map_err(|cause| Refusal::new(RefusalCode::InvalidValue, cause.to_string()))?;
    daemon.agents.end(&[thread.no]).await;
    let words = spec.command.iter().filter(|word| !terminal.omit.contains(word));
    let path = environment.path().map(|path| ("PATH".to_owned(), path));
    Ok(TerminalCommand {
        command: words.chain(&terminal.args).cloned().collect(),
        cwd: thread.cwd.clone(),
        env: path.into_iter().chain(env).collect(),
    })
}
