//! Runs the user's `notify.command`. Nothing waits for it.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use rouse_core::effect::Notification;
use tokio::io::AsyncWriteExt;
use tokio::sync::Semaphore;

use super::Daemon;
use rouse_os::process::contained;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_RUNNING: usize = 8;
/// Beyond this many that wait or run, a notification is only logged.
const MAX_PENDING: usize = 256;

pub struct Notifier {
    pending: Arc<Semaphore>,
    running: Semaphore,
}

impl Notifier {
    pub fn new() -> Self {
        Self {
            pending: Arc::new(Semaphore::new(MAX_PENDING)),
            running: Semaphore::new(MAX_RUNNING),
        }
    }

    pub fn send(&self, daemon: &Arc<Daemon>, notification: Notification) {
        let config = daemon.plugins.config();
        if config.notify.command.is_empty() {
            return;
        }
        let Ok(place) = self.pending.clone().try_acquire_owned() else {
            return tracing::warn!(
                "notify.command is too slow to be told: {:?}",
                notification.summary
            );
        };
        let owned = daemon.clone();
        daemon.background.spawn(async move {
            let _permits = (place, owned.notifier.running.acquire().await);
            let run = tokio::time::timeout(TIME_LIMIT, run(&config.notify.command, &notification));
            if let Err(cause) = run.await.context("it took over 10 seconds").flatten() {
                tracing::warn!("notify.command failed: {cause:#}");
            }
        });
    }
}

async fn run(command: &[String], notification: &Notification) -> anyhow::Result<()> {
    let mut command_line = contained(&command[0]);
    command_line.args(&command[1..]).stdin(Stdio::piped()).stderr(Stdio::null());
    let mut child = command_line.spawn()?;
    let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
    let (mut stdin, mut stdout) = stdin.zip(stdout).context("it has no pipes")?;
    // It need not read its input.
    let _ = stdin.write_all(&serde_json::to_vec(notification)?).await;
    drop(stdin);
    tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await?;
    let status = child.wait().await?;
    ensure!(status.code() != Some(127), "`{}` was not found", command[0]);
    ensure!(status.success(), "it ended with {status}");
    Ok(())
}
