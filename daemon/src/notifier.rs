//! Runs the user's `notify.command`. Nothing waits for it.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use rouse_core::effect::Notification;
use rouse_os::process::shim_command;
use tokio::io::AsyncWriteExt;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_RUNNING: usize = 8;
/// The most notifications that wait or run. Further ones are only logged.
const MAX_PENDING: usize = 256;

pub struct Notifier {
    runtime: Handle,
    pending: Arc<Semaphore>,
    running: Arc<Semaphore>,
}

impl Notifier {
    pub fn new(runtime: Handle) -> Self {
        Self {
            runtime,
            pending: Arc::new(Semaphore::new(MAX_PENDING)),
            running: Arc::new(Semaphore::new(MAX_RUNNING)),
        }
    }

    /// Starts `command` with the notification on its standard input. An empty command does nothing.
    pub fn send(&self, command: &[String], notification: Notification) {
        if command.is_empty() {
            return;
        }
        let Ok(pending) = self.pending.clone().try_acquire_owned() else {
            return tracing::warn!(
                "notify.command is {MAX_PENDING} notifications behind, so this one is dropped: {:?}",
                notification.summary
            );
        };
        tracing::debug!(event = ?notification.event, thread = notification.name, "notifying");
        let (command, running) = (command.to_vec(), self.running.clone());
        self.runtime.spawn(async move {
            let _permits = (pending, running.acquire().await);
            let run = tokio::time::timeout(TIME_LIMIT, run(&command, &notification));
            if let Err(cause) = run.await.context("it took over 10 seconds").flatten() {
                tracing::warn!("notify.command failed: {cause:#}");
            }
        });
    }
}

async fn run(command: &[String], notification: &Notification) -> anyhow::Result<()> {
    let mut command_line = shim_command(&command[0]);
    command_line.args(&command[1..]).stdin(Stdio::piped()).stderr(Stdio::null());
    let mut child = command_line.spawn()?;
    let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
    let (mut stdin, mut stdout) = stdin.zip(stdout).context("it has no pipes")?;
    // The command need not read its input.
    let _ = stdin.write_all(&serde_json::to_vec(notification)?).await;
    drop(stdin);
    tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await?;
    let status = child.wait().await?;
    ensure!(status.code() != Some(127), "`{}` was not found", command[0]);
    ensure!(status.success(), "it ended with {status}");
    Ok(())
}
