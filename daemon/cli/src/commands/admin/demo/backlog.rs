//! The demo's second half: three jobs land in a scratch repository, one of them after a fix.
//!
//! Replay can't write files. So its script asks for each edit, and the demo makes it.

use std::collections::HashMap;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context as _, ensure};
use rouse_api::method::{GetReport, ListJobs, ListRuntimeRequests, ResolveThread};
use rouse_api::{
    Command, CreateThread, Decision, ImportJobs, JobOptions, JobState, ModelSelection, Refusal,
    Timestamp,
};
use rouse_client::{Connection, backlog};

use super::Narrator;
use super::repository::{self, git};
use crate::output::out;
use crate::output::report::Outline;
use crate::watch::jobs::JobWatcher;

pub const CONFIG: &str = r#"
[providers.replay]
plugin = "replay"

[providers.replay.settings.scripts.coder]
turn = [{ wait_ms = 500 }, { ask = { command = "edit" } }, { say = "All tests pass." }]
"#;

const BACKLOG: &str = "\
- [ ] Add rate limiting to /login
  name: limit
- [ ] Document the limit
  name: docs
  after: limit
- [ ] Fix the typo in the greeting
  name: typo";

const FILES: [(&str, &str); 3] = [
    ("login.conf", "max_tries = unlimited\n"),
    ("greeting.txt", "Welcom!\n"),
    (
        "test.sh",
        "read _ _ n <login.conf; case $n in [0-9]*|unlimited) ;; *) echo \"$n is no number\"; exit 1; esac\n",
    ),
];

/// For each job, the file that it writes, and what it writes there in each turn.
const EDITS: [(&str, &str, &[&str]); 3] = [
    ("limit", "login.conf", &["max_tries = five\n", "max_tries = 5\n"]),
    ("docs", "README.md", &["Each address gets five tries a minute.\n"]),
    ("typo", "greeting.txt", &["Welcome!\n"]),
];

pub fn show(narrator: Narrator, mut connection: Connection, shop: &Path) -> anyhow::Result<()> {
    repository::create(shop, &FILES).context("can't make the demo's repository")?;
    narrator.say("\nNow a backlog, in a scratch repository. One agent will break the tests, and say that they pass.\n")?;
    narrator.types("cat tonight.md")?;
    narrator.say(BACKLOG)?;
    narrator.types("rouse job import tonight.md --check 'sh test.sh' && rouse job wait")?;

    let (since, cwd) = (Timestamp::now(), shop.to_string_lossy().into_owned());
    let model_selection = ModelSelection::parse("replay:coder");
    let thread = CreateThread { cwd: cwd.clone(), model_selection, ..CreateThread::default() };
    let options = JobOptions { thread, check: Some("sh test.sh".into()), ..JobOptions::default() };
    let jobs = backlog::parse(BACKLOG.into()).map_err(Refusal::from)?.jobs;
    connection
        .command(Command::ImportJobs(ImportJobs { jobs, options, ..Default::default() }.into()))?;

    let jobs = connection.jobs(ListJobs::default())?.jobs;
    let mut watcher = JobWatcher::new(connection, jobs, None, since)?;
    let mut progress: Box<dyn Write> =
        if narrator.is_silent { Box::new(io::sink()) } else { Box::new(anstream::stdout()) };
    let mut turns = HashMap::new();
    loop {
        watcher.until_settled(&mut progress)?;
        if !make_edits(&mut watcher, &mut turns)? {
            break;
        }
    }
    for job in watcher.jobs() {
        ensure!(job.state == JobState::Landed, "the demo went wrong: {}", job.summary);
    }

    let report =
        watcher.follower.call(&GetReport { project_id: Some(cwd), ..GetReport::default() })?;
    narrator.say("")?;
    narrator.types("rouse report")?;
    narrator.say(Outline::of(&report).text(out::columns(io::stdout())))?;
    narrator.types("git log --oneline")?;
    narrator.say(git(shop, &["log", "--oneline"])?.trim_end())
}

/// Makes the edit of each agent that asks. Returns whether any did.
fn make_edits(
    watcher: &mut JobWatcher,
    turns: &mut HashMap<String, usize>,
) -> anyhow::Result<bool> {
    let requests = watcher.follower.call(&ListRuntimeRequests {})?.runtime_requests;
    for request in &requests {
        let reference = request.thread_id.clone();
        let thread = watcher.follower.call(&ResolveThread { reference })?;
        let turn = turns.entry(thread.name.clone()).and_modify(|turn| *turn += 1).or_default();
        let edit = EDITS.iter().find(|(name, ..)| *name == thread.name);
        let edit = edit.and_then(|(_, path, texts)| Some((path, texts.get(*turn)?)));
        let (path, text) =
            edit.with_context(|| format!("the demo has no edit for {}", thread.name))?;
        fs::write(Path::new(&thread.cwd).join(path), text)?;
        watcher.follower.command(Command::Respond {
            thread_id: thread.id,
            request_id: request.id.clone(),
            decision: Decision::Accept,
            answers: None,
        })?;
    }
    Ok(!requests.is_empty())
}
