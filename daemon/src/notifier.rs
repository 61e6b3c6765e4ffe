//! Runs the user's `notify.command`. Nothing waits for it.

use std::net::SocketAddr;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use rouse_config::{Config, Web};
use rouse_core::effect::{Notification, NotificationKind};
use rouse_os::home::Home;
use rouse_os::process::shim_command;
use rouse_web::Origin;
use rouse_web::address::{self, Screen};
use serde::Serialize;
use tokio::io::AsyncWriteExt;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

const TIME_LIMIT: Duration = Duration::from_secs(10);
const MAX_RUNNING: usize = 8;
/// The most notifications that wait or run. Further ones are only logged.
const MAX_PENDING: usize = 256;

/// What the command reads.
#[derive(Serialize)]
struct Notice {
    #[serde(flatten)]
    notification: Notification,
    /// The screen of the web page that shows it. It pairs no browser.
    #[serde(skip_serializing_if = "Option::is_none")]
    url: Option<String>,
}

pub struct Notifier {
    home: Home,
    runtime: Handle,
    pending: Arc<Semaphore>,
    running: Arc<Semaphore>,
}

impl Notifier {
    pub fn new(home: Home, runtime: Handle) -> Self {
        Self {
            home,
            runtime,
            pending: Arc::new(Semaphore::new(MAX_PENDING)),
            running: Arc::new(Semaphore::new(MAX_RUNNING)),
        }
    }

    /// Starts `notify.command`, if there is one, with the notification on its standard input.
    pub fn send(&self, config: &Config, notification: Notification) {
        let command = &config.notify.command;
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
        let (home, web) = (self.home.clone(), config.web.clone());
        self.runtime.spawn(async move {
            let _permits = (pending, running.acquire().await);
            let served = rouse_os::unblock(move || address::current(&home)).await;
            let url = served.or_else(|| configured(&web)).map(|at| screen(&notification).url(&at));
            let notice = Notice { notification, url };
            let run = tokio::time::timeout(TIME_LIMIT, run(&command, &notice));
            if let Err(cause) = run.await.context("it took over 10 seconds").flatten() {
                tracing::warn!("notify.command failed: {cause:#}");
            }
        });
    }
}

/// Where the daemon's own server will be, for the notices that come before it is up.
fn configured(web: &Web) -> Option<Origin> {
    let listen: SocketAddr = web.listen.as_ref()?.parse().ok()?;
    match &web.url {
        Some(url) => url.parse().ok(),
        None => (listen.port() != 0).then(|| Origin::of_address(web.tls_cert.is_some(), listen)),
    }
}

fn screen(notification: &Notification) -> Screen<'_> {
    use NotificationKind::*;
    match notification.event {
        NeedsApproval | Held => Screen::Inbox,
        Finished | Failed => Screen::Thread(&notification.thread_id),
        JobLanded | JobFailed | JobNeedsReview => Screen::Job(&notification.name),
        BacklogFinished => Screen::Report,
        ProjectPaused => Screen::Jobs,
    }
}

async fn run(command: &[String], notice: &Notice) -> anyhow::Result<()> {
    let mut command_line = shim_command(&command[0]);
    command_line.args(&command[1..]).stdin(Stdio::piped()).stderr(Stdio::null());
    let mut child = command_line.spawn()?;
    let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
    let (mut stdin, mut stdout) = stdin.zip(stdout).context("it has no pipes")?;
    // The command need not read its input.
    let _ = stdin.write_all(&serde_json::to_vec(notice)?).await;
    drop(stdin);
    tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await?;
    let status = child.wait().await?;
    ensure!(status.code() != Some(127), "`{}` was not found", command[0]);
    ensure!(status.success(), "it ended with {status}");
    Ok(())
}
