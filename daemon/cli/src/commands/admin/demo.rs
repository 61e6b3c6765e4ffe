//! `rouse demo`: a real daemon in a scratch home, with Replay playing the agents.

use std::io;
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::{Context as _, bail, ensure};
use rouse_api::method::GetThreadProjection;
use rouse_api::{Command, CreateThread, DispatchMessage, ModelSelection, Status, ThreadState};
use rouse_client::{Connection, Home, check_deadline, launch};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tempfile::TempDir;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::out::{self, BOLD, DIM, paint};
use crate::output::threads::thread_table;
use crate::watch::watcher::{TranscriptOutput, Watcher};

const PROMPT: &str = "Get the login fix tested and reviewed.";

/// Far longer than the demo takes on a slow machine.
const TIMEOUT: Duration = Duration::from_secs(300);

pub fn run(cx: &Context) -> Outcome {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP])?;
    let scratch = Scratch::new().context("can't set up the demo's scratch home")?;
    let (home, work) = (Home::at(&scratch.folder.path().join("home")), scratch.work());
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
    let outcome = connect(&home, start_failure).and_then(|connection| tour(cx, connection, work));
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

fn tour(cx: &Context, mut connection: Connection, cwd: String) -> Outcome {
    let say = |text: String| if cx.json { Ok(()) } else { out::line(text) };
    let typed = |command: &str| format!("{} {}", paint(DIM, "$"), paint(BOLD, command));
    say(paint(
        DIM,
        "A real daemon in a scratch home. The agents are scripted, and cost nothing.\n",
    ))?;
    say(typed(&format!("rouse run \"{PROMPT}\" --agent replay --model lead --name login")))?;

    let model_selection =
        ModelSelection { instance_id: "replay".into(), model: Some("lead".into()) };
    let create =
        CreateThread { cwd, model_selection, name: Some("login".into()), ..Default::default() };
    let thread_id = connection.command(Command::CreateThread(create.into()))?.thread_id;
    let whole =
        GetThreadProjection { thread_id: thread_id.unwrap_or_default(), ..Default::default() };
    let start = connection.call(&whole)?;
    let (thread_id, text) = (whole.thread_id.clone(), PROMPT.into());
    connection.command(Command::Dispatch(DispatchMessage {
        thread_id,
        text,
        ..Default::default()
    }))?;

    let output = if cx.json { TranscriptOutput::Hidden } else { TranscriptOutput::Stdout };
    let mut watcher = Watcher::new(connection, start, output);
    let list = |watcher: &mut Watcher| {
        let table = thread_table(&watcher.tree()?).render(out::columns(io::stdout()));
        watcher.clear_line()?;
        say(format!("\n{}\n{}", typed("rouse"), table.trim_end()))
    };
    let mut listed = false;
    let end = loop {
        let now = watcher.explain()?;
        match now.state {
            ThreadState::WaitingForChildren if !std::mem::replace(&mut listed, true) => {
                list(&mut watcher)?
            }
            ThreadState::Idle | ThreadState::Held | ThreadState::WaitingForApproval => break now,
            _ => {}
        }
        watcher.await_change(None)?;
    };
    list(&mut watcher)?;

    let view = watcher.follower.call(&whole)?;
    let reported = view.tasks.iter().filter(|task| task.status == Status::Completed).count();
    ensure!(
        end.outcome == Some(Status::Completed) && reported == 2,
        "the demo went wrong, with {reported} of 2 tasks done: {}",
        end.result.unwrap_or(end.summary)
    );
    if cx.json {
        out::json(&view)?;
    }
    say("\nThe lead delegated two tasks, ended its turn, and was woken with their results.".into())?;
    say("Next: `rouse doctor` finds your agents, and `rouse run PROMPT` puts one to work.".into())?;
    Ok(Exit::Done)
}

/// A daemon and its folder, both gone when this is dropped.
struct Scratch {
    daemon: Child,
    folder: TempDir,
}

impl Scratch {
    fn new() -> io::Result<Self> {
        let folder = tempfile::Builder::new().prefix("rouse-demo-").tempdir()?;
        std::fs::create_dir(folder.path().join("work"))?;
        let mut serve = launch::temporary_daemon(&folder.path().join("home"))?;
        // The temporary folder may be inside a repository, which must get no checkpoints.
        serve.env("GIT_CEILING_DIRECTORIES", folder.path().canonicalize()?);
        Ok(Self { daemon: serve.spawn()?, folder })
    }

    fn work(&self) -> String {
        self.folder.path().join("work").to_string_lossy().into_owned()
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
