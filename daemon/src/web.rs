//! Keeps `rouse web` running while the config has `[web] listen`.
//!
//! It is a process of its own, and reaches the daemon by the socket as any client does. So the
//! daemon parses no HTTP, and holds none of the page's memory.

use std::convert::Infallible;
use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rouse_config::Web;
use rouse_os::lines::{Line, Lines};
use rouse_os::process::{shim_command, this_program};
use tokio::sync::watch;

use crate::daemon::Daemon;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const MAX_LINE_BYTES: usize = 4 << 10;
/// How many lines of one server's standard error reach the log.
const MAX_LINES: usize = 100;

/// Starts, replaces and ends the server as the config changes.
pub async fn follow_config(daemon: Arc<Daemon>, mut changes: watch::Receiver<u64>) {
    loop {
        let web = daemon.plugins.config().web.clone();
        tokio::select! {
            never = keep_running(&web) => match never {},
            changed = changes.wait_for(|_| daemon.plugins.config().web != web) => {
                if changed.is_err() {
                    return;
                }
            }
        }
    }
}

/// Dropping this ends the server.
async fn keep_running(web: &Web) -> Infallible {
    let Some(listen) = &web.listen else { return std::future::pending().await };
    let mut pause = FIRST_PAUSE;
    loop {
        let began = Instant::now();
        let cause = run(listen, web).await.unwrap_or_else(|error| error.to_string());
        if began.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        tracing::warn!("the web page's server stopped, and starts again in {pause:?}: {cause}");
        tokio::time::sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// Runs one server to its end, and returns its exit status.
async fn run(listen: &str, web: &Web) -> io::Result<String> {
    let mut command = shim_command(this_program());
    command.args(["web", "--for-daemon", "--listen", listen]).stderr(Stdio::piped());
    command.args(web.url.iter().flat_map(|url| ["--url", url]));
    if let (Some(cert), Some(key)) = (&web.tls_cert, &web.tls_key) {
        command.arg("--tls-cert").arg(cert).arg("--tls-key").arg(key);
    }
    let mut server = command.spawn()?;
    let mut stderr = Lines::new(server.stderr.take().expect("it is piped"), MAX_LINE_BYTES);
    let mut count = 0;
    while let Some(Line::Whole(line) | Line::TooLong(line)) = stderr.next().await? {
        count += 1;
        if count <= MAX_LINES {
            tracing::warn!("rouse web: {}", String::from_utf8_lossy(&line));
        }
    }
    Ok(server.wait().await?.to_string())
}
