//! `rouse daemon`: the daemon's life, and its upkeep.

mod log;
pub mod service;
mod unit;

use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail};
use clap::ValueHint;
use rouse_protocol::Timestamp;
use rouse_protocol::method::{self, BackedUp, Done, GetStatus, Method, StopServer};

use super::connection::{Lost, RESTART_HINT};
use super::out::{self, DIM, paint};
use super::text::{clean, plural, short_bytes};
use super::time::span;
use super::{Connection, Context, Exit, Outcome, input, launch};
use rouse_os::home::Home;

const STOP_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, clap::Subcommand)]
pub enum Daemon {
    /// Start the daemon, unless it is running
    Start,
    /// Stop the daemon. Turns that this cuts go on at the next start
    Stop,
    /// Stop the daemon and start it again, as after an upgrade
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
    /// Remove old events and finished work. Open work and owed results stay
    Prune {
        /// Such as 12h or 30d. Defaults to the config's retention
        #[arg(long, value_name = "AGE", value_parser = input::duration)]
        older_than: Option<Duration>,
    },
}

impl Daemon {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Start => start(cx),
            Self::Stop => match stop(&cx.home)? {
                true => cx.done(&Done {}, "The daemon has stopped."),
                false => cx.done(&Done {}, "The daemon is not running."),
            },
            Self::Restart => stop(&cx.home).and_then(|_| start(cx)),
            Self::Status => status(cx),
            Self::Install(install) => install.run(cx),
            Self::Uninstall => service::uninstall(cx),
            Self::Log(log) => log.run(cx),
            Self::Backup { file } => backup(cx, file),
            Self::Prune { older_than } => prune(cx, older_than),
        }
    }
}

fn start(cx: &Context) -> Outcome {
    let status = cx.connect()?.call(&GetStatus {})?;
    cx.done(&status, &format!("The daemon is running, as process {}.", status.pid))
}

/// Returns once the daemon has let go of its files, with whether it was running.
pub fn stop(home: &Home) -> anyhow::Result<bool> {
    let began = Instant::now();
    let mut told = None;
    loop {
        match Connection::attach(home, None)? {
            // Someone has started the next one already.
            Some(next) if told.is_some_and(|pid| pid != next.daemon.pid) => return Ok(true),
            Some(mut connection) if told.is_none() => {
                told = Some(connection.daemon.pid);
                match connection.call_once::<Done>(StopServer::NAME, &StopServer {}) {
                    Err(error) if !error.is::<Lost>() => return Err(error),
                    _ => {}
                }
            }
            None if !launch::is_locked(home) => return Ok(told.is_some()),
            _ => {}
        }
        if began.elapsed() > STOP_TIMEOUT {
            let cure = match told {
                Some(pid) => format!("`kill -9 {pid}` ends it, and loses nothing acknowledged"),
                None => format!("end the process that holds {}", home.lock().display()),
            };
            bail!(Exit::Unreachable.because("the daemon does not stop").hint(cure));
        }
        sleep(Duration::from_millis(10));
    }
}

fn status(cx: &Context) -> Outcome {
    let Some(mut connection) = Connection::attach(&cx.home, None)? else {
        bail!(match launch::is_locked(&cx.home) {
            true => Exit::Unreachable
                .because("the daemon is starting or stopping")
                .hint("`rouse daemon log` shows what it is doing"),
            false => Exit::Unreachable
                .because("the daemon is not running")
                .hint("`rouse daemon start` starts it, as does any command that needs it"),
        });
    };
    if let Some(mismatch) = connection.daemon.mismatch() {
        out::warn(&format!("{mismatch}; {RESTART_HINT}"));
    }
    let status = connection.call(&GetStatus {})?;
    if cx.json {
        out::json(&status)?;
        return Ok(Exit::Done);
    }
    let up = span(Timestamp::now().0.saturating_sub(status.started_at.0));
    let service = service::Service::installed(&cx.home);
    let facts = [
        ("status", format!("running for {up}")),
        ("version", status.version),
        ("pid", status.pid.to_string()),
        ("events", status.sequence.to_string()),
        ("socket", cx.home.socket().display().to_string()),
        ("config", cx.home.config_file().display().to_string()),
        ("service", service.map_or("not installed".into(), |s| s.file.display().to_string())),
    ];
    for (label, value) in facts {
        out::line(format_args!("{}{}", paint(DIM, &format!("{label:9}")), clean(&value)))?;
    }
    if let Some(error) = status.config_error {
        out::warn(&format!("an earlier config is in force: {error}"));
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
    // Once only, since a repeat would meet the first try's file.
    let copy: BackedUp =
        cx.connect()?.call_once(method::Backup::NAME, &method::Backup { path: path.clone() })?;
    let size = short_bytes(copy.bytes);
    cx.done(&copy, &format!("Wrote {size} to {path}, up to event {}.", copy.sequence))
}

fn prune(cx: &Context, age: Option<Duration>) -> Outcome {
    let older_than_ms = age.map(|age| age.as_millis().try_into().unwrap_or(u64::MAX));
    let gone = cx.connect()?.call(&method::Prune { older_than_ms })?;
    let counts = [
        (gone.events, "event"),
        (gone.runs, "run"),
        (gone.tasks, "task"),
        (gone.threads, "thread"),
    ];
    let [events, runs, tasks, threads] = counts.map(|(count, noun)| plural(count, noun));
    cx.done(&gone, &format!("Removed {events}, {runs}, {tasks} and {threads}."))
}
