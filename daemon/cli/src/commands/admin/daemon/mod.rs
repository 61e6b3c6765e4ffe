//! `rouse daemon`: starting, stopping and maintaining the daemon.

mod log;
pub mod service;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context as _, bail};
use clap::ValueHint;
use rouse_api::Timestamp;
use rouse_api::method::{self, Done, GetStatus};
use rouse_client::service::Service;
use rouse_client::{Connection, StartedBy, launch};

use crate::context::{Context, warn_of_stale_daemon};
use crate::exit::{Exit, LOG_HINT, Outcome};
use crate::input;
use crate::output::out::{self, DIM, paint};
use crate::output::text::{clean, plural, short_bytes};
use crate::output::time::span;

#[derive(Debug, clap::Subcommand)]
pub enum Daemon {
    /// Start the daemon, unless it is running
    Start,
    /// Stop the daemon. Turns that this cuts go on at the next start
    Stop {
        /// Start no more turns, and stop when the live ones have ended
        #[arg(long)]
        drain: bool,
    },
    /// Start the daemon afresh, as after an upgrade. Agents go on with their turns
    Restart,
    /// Say whether the daemon is running. Exits with 5 if not, and never starts it
    Status,
    /// Have systemd or launchd start the daemon at login, and again if it crashes
    Install(service::Install),
    /// Stop the service and remove it. Threads and config stay
    Uninstall,
    /// Print the daemon's own log
    Log(log::Log),
    /// Copy the store while the daemon runs
    Backup {
        /// Where to write the copy. There must be no file yet
        #[arg(value_hint = ValueHint::FilePath)]
        file: PathBuf,
    },
    /// Drop the damaged end of the store's journal so that the daemon starts, and say what is lost
    Repair {
        /// Only say what would be lost
        #[arg(long)]
        dry_run: bool,
    },
    /// Remove old events and finished work. Open work and owed results stay
    Prune {
        /// Such as 12h or 30d. Defaults to the config's retention
        #[arg(long, value_name = "AGE", value_parser = input::duration)]
        older_than: Option<Duration>,
        /// Say what would be removed, and remove nothing
        #[arg(long)]
        dry_run: bool,
    },
}

impl Daemon {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Start => start(cx),
            Self::Stop { drain } => stop(cx, drain),
            Self::Restart => {
                check_restartable(cx)?;
                launch::restart(&cx.home)?;
                start(cx)
            }
            Self::Status => status(cx),
            Self::Install(install) => install.run(cx),
            Self::Uninstall => service::uninstall(cx),
            Self::Log(log) => log.run(cx),
            Self::Backup { file } => backup(cx, file),
            Self::Repair { dry_run } => (cx.repair)(cx, dry_run),
            Self::Prune { older_than, dry_run } => prune(cx, older_than, dry_run),
        }
    }
}

fn stop(cx: &Context, drain: bool) -> Outcome {
    let was_running = if drain { stop_when_drained(cx)? } else { launch::stop(&cx.home)? };
    if !was_running {
        launch::end_kept_agents(&cx.home);
    }
    let text = if was_running { "The daemon has stopped." } else { "The daemon is not running." };
    cx.done(&Done {}, text)
}

/// Returns whether the daemon was running.
fn stop_when_drained(cx: &Context) -> anyhow::Result<bool> {
    let waiting = "Waiting for live turns to end. `rouse daemon stop` cuts them.";
    let cause = match launch::drain(&cx.home, || out::note(waiting)) {
        Err(rouse_client::Error::Disconnected { .. }) => {
            "the daemon was stopped or restarted before its turns had ended"
        }
        Ok(false) if launch::has_kept_agents(&cx.home) => {
            "the daemon has crashed, and its agents are still working"
        }
        result => return Ok(result?),
    };
    let hint = "run `rouse daemon start`, and drain again; `rouse daemon stop` ends every agent";
    bail!(Exit::Unreachable.because(cause).hint(hint))
}

/// Refuses to go on if a daemon is running and the next one would not accept the config.
fn check_restartable(cx: &Context) -> anyhow::Result<()> {
    if launch::is_locked(&cx.home)
        && let Err(cause) = (cx.check_config)(&cx.home)
    {
        let message =
            format!("the daemon was left running, since it could not start again: {cause}");
        bail!(Exit::Refused.because(message).hint("fix the config, and try again"));
    }
    Ok(())
}

fn start(cx: &Context) -> Outcome {
    let mut connection = Connection::start(&cx.home, StartedBy::Request)?;
    warn_of_stale_daemon(&connection);
    let status = connection.call(&GetStatus {})?;
    cx.done(&status, &format!("The daemon is running, as process {}.", status.pid))
}

fn status(cx: &Context) -> Outcome {
    let Some(mut connection) = Connection::attach(&cx.home, None)? else {
        bail!(match launch::is_locked(&cx.home) {
            true => Exit::Unreachable.because("the daemon is starting or stopping").hint(LOG_HINT),
            false => Exit::Unreachable
                .because("the daemon is not running")
                .hint("`rouse daemon start` starts it, as does any command that needs it"),
        });
    };
    warn_of_stale_daemon(&connection);
    let status = connection.call(&GetStatus {})?;
    if cx.json {
        out::json(&status)?;
        return Ok(Exit::Done);
    }
    let up = span(Timestamp::now().0.saturating_sub(status.started_at.0));
    let service = Service::installed(&cx.home);
    let fields = [
        ("status", format!("running for {up}")),
        ("version", status.version),
        ("pid", status.pid.to_string()),
        ("events", status.sequence.to_string()),
        ("socket", cx.home.socket().display().to_string()),
        ("config", cx.home.config_file().display().to_string()),
        ("service", service.map_or("not installed".into(), |s| s.file().display().to_string())),
    ];
    for (label, value) in fields {
        out::line(format_args!("{}{}", paint(DIM, &format!("{label:9}")), clean(&value)))?;
    }
    if let Some(error) = status.store_error {
        out::warn(&format!("the store can't be written: {error}"));
    }
    Ok(Exit::Done)
}

fn backup(cx: &Context, file: PathBuf) -> Outcome {
    let path = std::path::absolute(file).context("can't resolve the path")?;
    let Ok(path) = path.into_os_string().into_string() else {
        bail!(Exit::Usage.because("the path is not UTF-8"));
    };
    // The call is not retried, since a repeat would find the first attempt's file.
    let copy = cx.connect()?.call_once(&method::Backup { path: path.clone() })?;
    let size = short_bytes(copy.bytes);
    cx.done(&copy, &format!("Wrote {size} to {path}, up to event {}.", copy.sequence))
}

fn prune(cx: &Context, age: Option<Duration>, dry_run: bool) -> Outcome {
    let older_than_ms = age.map(|age| age.as_millis().try_into().unwrap_or(u64::MAX));
    let removed =
        cx.connect()?.call(&method::Prune { older_than_ms, dry_run: dry_run.then_some(true) })?;
    let counts = [
        (removed.events, "event"),
        (removed.runs, "run"),
        (removed.tasks, "task"),
        (removed.threads, "thread"),
    ];
    let [events, runs, tasks, threads] = counts.map(|(count, noun)| plural(count, noun));
    let verb = if dry_run { "Would remove" } else { "Removed" };
    cx.done(&removed, &format!("{verb} {events}, {runs}, {tasks} and {threads}."))
}
