//! `rouse demo`: a real daemon in a scratch home, with Replay playing the agents.

mod backlog;
mod delegation;
mod night;
mod repository;
mod shop;

use std::fmt::Display;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail};
use rouse_client::{Connection, Home, check_deadline, launch};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::out::{self, BOLD, DIM, paint};

/// Far longer than the demo takes on a slow machine.
const TIMEOUT: Duration = Duration::from_secs(300);

pub fn run(cx: &Context, on_web: bool) -> Outcome {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let scratch = Scratch::new(on_web).context("can't set up the demo's scratch home")?;
    let folder = scratch.folder.path().to_owned();
    let home = Home::at(&folder.join("home"));
    let scratch = Arc::new(Mutex::new(Some(scratch)));
    let on_signal = scratch.clone();
    std::thread::spawn(move || {
        let signal = signals.forever().next().unwrap_or(SIGINT);
        // The lock is kept, so that the tour can't end first and report a lost daemon.
        let mut scratch = on_signal.lock().expect("nothing panics with it held");
        drop(scratch.take());
        std::process::exit(128 + signal);
    });
    let start_failure = || scratch.lock().ok()?.as_mut()?.start_failure();
    let show = if on_web { night::serve } else { tour };
    let outcome =
        connect(&home, start_failure).and_then(|connection| show(cx, &home, connection, &folder));
    drop(scratch.lock().map(|mut scratch| scratch.take()));
    outcome
}

fn connect(
    home: &Home,
    start_failure: impl Fn() -> Option<rouse_client::Error>,
) -> anyhow::Result<Connection> {
    let deadline = Some(Instant::now() + TIMEOUT);
    loop {
        if let Some(connection) = Connection::attach(home, deadline)? {
            return Ok(connection);
        }
        if let Some(error) = start_failure() {
            bail!(error);
        }
        check_deadline(deadline)?;
        std::thread::sleep(Duration::from_millis(10));
    }
}

fn tour(cx: &Context, home: &Home, connection: Connection, folder: &Path) -> Outcome {
    let narrator = Narrator { is_silent: cx.json };
    let opening = "A real daemon in a scratch home. The agents are scripted, and cost nothing.\n";
    narrator.say(paint(DIM, opening))?;
    let lead = delegation::show(narrator, connection, &folder.join("work"))?;
    if repository::git(folder, &["--version"]).is_ok() {
        backlog::show(narrator, Connection::open(home)?, &folder.join("shop"))?;
    } else {
        narrator
            .say("\nThe rest of the demo shows jobs, which need git. Install it to see them.")?;
    }
    narrator.say(
        "\nNext: `rouse doctor` finds your agents, and `rouse job add PROMPT` puts one to work.",
    )?;
    if cx.json {
        out::json(&lead)?;
    }
    Ok(Exit::Done)
}

#[derive(Clone, Copy)]
struct Narrator {
    is_silent: bool,
}

impl Narrator {
    fn say(self, text: impl Display) -> anyhow::Result<()> {
        if !self.is_silent {
            out::line(text)?;
        }
        Ok(())
    }

    /// Shows a command as if it had been typed.
    fn types(self, command: &str) -> anyhow::Result<()> {
        self.say(format_args!("{} {}", paint(DIM, "$"), paint(BOLD, command)))
    }
}

/// A daemon and its folder, both gone when this is dropped.
struct Scratch {
    daemon: Child,
    folder: TempDir,
}

impl Scratch {
    fn new(on_web: bool) -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("rouse-demo-").tempdir()?;
        std::fs::create_dir(folder.path().join("work"))?;
        let home = Home::at(&folder.path().join("home"));
        std::fs::DirBuilder::new().mode(0o700).create(folder.path().join("home"))?;
        let config = match on_web {
            true => night::config(&folder.path().canonicalize()?),
            false => backlog::CONFIG.into(),
        };
        std::fs::write(home.config_file(), config)?;
        let mut serve = launch::temporary_daemon(&folder.path().join("home"))?;
        // The temporary folder may be inside a repository, which must get no checkpoints.
        serve.env("GIT_CEILING_DIRECTORIES", folder.path().canonicalize()?);
        Ok(Self { daemon: serve.spawn()?, folder })
    }

    fn start_failure(&mut self) -> Option<rouse_client::Error> {
        launch::start_failure(&mut self.daemon).ok()?
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        drop(self.daemon.stdout.take());
        let _ = self.daemon.wait();
        // If the daemon crashed, the connection has started another.
        let _ = launch::stop(&Home::at(&self.folder.path().join("home")));
    }
}
