//! `rouse wait`. `run` and `send --wait` end with the same wait.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::bail;
use rouse_api::method::{ExplainThread, Explanation, ListRuntimeRequests, Projection};
use rouse_api::{HoldReason, Status, Thread, ThreadState};
use rouse_client::{Connection, Follower};
use serde::Serialize;

use super::control::Targets;
use crate::context::Context;
use crate::exit::{self, Exit, Outcome, classify};
use crate::input::{self, Keyboard};
use crate::output::out::{self, BOLD, paint};
use crate::output::text::clean;
use crate::output::time::local_summary;
use crate::watch::interrupt;
use crate::watch::prompter::Prompter;
use crate::watch::watcher::{TranscriptOutput, Watcher, may_change_state, next_event};

#[derive(Debug, clap::Args)]
pub struct Wait {
    #[command(flatten)]
    targets: Targets,
    /// Return as soon as one of them is idle, or needs a person
    #[arg(long)]
    any: bool,
    #[command(flatten)]
    timeout: Timeout,
}

#[derive(Debug, clap::Args)]
pub struct Timeout {
    /// Stop waiting after this long, with status 124; also takes `15m` or `2h`. The work goes on
    #[arg(long, value_name = "SECONDS", value_parser = input::seconds)]
    pub timeout: Option<Duration>,
}

impl Wait {
    pub fn run(self, cx: &Context) -> Outcome {
        let (mut connection, threads) = self.targets.find(cx)?;
        let names = Vec::from_iter(threads.iter().map(|thread| thread.name.as_str())).join(" ");
        interrupt::detach_on_ctrl_c(&names, "wait")?;
        let start = connection.projection(&threads[0], 0)?;
        if threads.len() == 1 {
            return self.timeout.wait(cx, connection, start, TranscriptOutput::Hidden);
        }
        connection.set_deadline(self.timeout.deadline());
        let mut follower = Follower::new(connection, None, start.sequence);
        let ends = until_at_rest(&mut follower, &threads, self.any);
        let mut worst = Exit::Done;
        for (thread, end) in ends.map_err(|error| explain_timeout(error, &names))? {
            if !cx.json {
                out::line(paint(BOLD, &format!("==> {} <==", thread.name)))?;
            }
            // Each thread is reported, whatever became of the others.
            let exit =
                report(cx, thread, &end, false).unwrap_or_else(|error| exit::report(&error, false));
            worst = std::cmp::max_by_key(worst, exit, |&exit| exit as u8);
        }
        Ok(worst)
    }
}

/// Waits until all of `threads`, or `any`, are idle or need a person. Returns those that are.
fn until_at_rest<'a>(
    follower: &mut Follower,
    threads: &'a [Thread],
    any: bool,
) -> anyhow::Result<Vec<(&'a Thread, Explanation)>> {
    loop {
        let (mut ends, mut seen) = (Vec::new(), u64::MAX);
        for thread in threads {
            let now = follower.call(&ExplainThread { thread_id: thread.id.clone() })?;
            seen = seen.min(now.sequence);
            match now.state {
                ThreadState::Idle | ThreadState::WaitingForApproval => ends.push((thread, now)),
                ThreadState::Held if !lifts_by_itself(&now) => ends.push((thread, now)),
                _ if any => {}
                _ => break,
            }
        }
        if ends.len() >= if any { 1 } else { threads.len() } {
            return Ok(ends);
        }
        while next_event(follower, None)?.is_some_and(|event| !may_change_state(&event, seen)) {}
    }
}

fn lifts_by_itself(now: &Explanation) -> bool {
    now.hold.is_some_and(|hold| hold.until.is_some())
}

fn explain_timeout(error: anyhow::Error, names: &str) -> anyhow::Error {
    match classify(&error) {
        (Exit::TimedOut, _) => Exit::TimedOut
            .because(format!("{names} was not done in time"))
            .hint(format!("it goes on: `rouse wait {names}` waits, `rouse stop {names}` ends it"))
            .into(),
        _ => error,
    }
}

/// Where `run` and `send --wait` show the transcript.
pub fn transcript_output(cx: &Context) -> TranscriptOutput {
    if io::stderr().is_terminal() && !cx.json {
        TranscriptOutput::Stderr
    } else {
        TranscriptOutput::Hidden
    }
}

impl Timeout {
    fn deadline(&self) -> Option<Instant> {
        self.timeout.and_then(|after| Instant::now().checked_add(after))
    }

    /// Waits for the tree of `start`'s thread, and prints its last answer.
    pub fn wait(
        self,
        cx: &Context,
        mut connection: Connection,
        start: Projection,
        output: TranscriptOutput,
    ) -> Outcome {
        connection.set_deadline(self.deadline());
        let name = start.thread.name.clone();
        let mut watcher = Watcher::new(connection, start, output);
        let end =
            until_idle_or_blocked(&mut watcher).map_err(|error| explain_timeout(error, &name))?;
        watcher.clear_line()?;
        report(cx, &watcher.thread, &end, watcher.showed_turn_end)
    }
}

/// Returns when the tree is idle, or needs a user and there is no terminal.
fn until_idle_or_blocked(watcher: &mut Watcher) -> anyhow::Result<Explanation> {
    loop {
        let now = watcher.explain()?;
        match now.state {
            ThreadState::Idle => return Ok(now),
            ThreadState::Held if lifts_by_itself(&now) => watcher.await_change(None)?,
            ThreadState::WaitingForApproval | ThreadState::Held => {
                let Some(keyboard) = Keyboard::find() else { return Ok(now) };
                if !prompt_user(Prompter { watcher, keyboard }, &now)? {
                    return Ok(now);
                }
            }
            _ => watcher.await_change(None)?,
        }
    }
}

/// Returns whether to go on waiting.
fn prompt_user(mut prompter: Prompter, now: &Explanation) -> anyhow::Result<bool> {
    let tree: Vec<Thread> = prompter.watcher.tree()?.into_iter().map(|one| one.thread).collect();
    if now.state == ThreadState::Held {
        let held = tree.iter().find(|thread| thread.hold.is_some() && thread.hold == now.hold);
        let reason = now.hold.map(|hold| hold.reason);
        // Resuming can't enable a provider, and only a root can be granted a budget.
        let can_resume = |thread: &&Thread| match reason {
            Some(HoldReason::ProviderDisabled) => false,
            Some(HoldReason::Budget) => thread.parent_thread_id.is_none(),
            _ => true,
        };
        if let Some(held) = held.filter(can_resume) {
            return prompter.prompt_to_resume(held, &now.summary);
        } else if held.is_some() {
            return Ok(false);
        }
    }
    for request in prompter.watcher.follower.call(&ListRuntimeRequests {})?.runtime_requests {
        if let Some(thread) = tree.iter().find(|thread| thread.id == request.thread_id) {
            prompter.prompt_for_request(&thread.name, &request)?;
            return Ok(true);
        }
    }
    prompter.watcher.await_change(None)?;
    Ok(true)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct WaitResult<'a> {
    thread_id: &'a str,
    name: &'a str,
    #[serde(flatten)]
    explanation: &'a Explanation,
}

fn report(cx: &Context, thread: &Thread, end: &Explanation, showed_turn_end: bool) -> Outcome {
    let Thread { id, name, .. } = thread;
    if cx.json {
        out::json(&WaitResult { thread_id: id, name, explanation: end })?;
    }
    let result = end.result.as_deref().filter(|result| !result.trim().is_empty());
    let on_screen = showed_turn_end && io::stdout().is_terminal();
    let log = format!("`rouse log {name}` shows what happened");
    match end.outcome {
        _ if end.state != ThreadState::Idle => {
            out::note(clean(&local_summary(&end.summary, end.hold)));
            out::hint(end.hint.as_deref());
            return Ok(Exit::NeedsPerson);
        }
        None | Some(Status::Completed) => {}
        Some(_) if on_screen => return Ok(Exit::Failed),
        Some(Status::Failed) => {
            let cause = result.unwrap_or("no cause was given");
            bail!(Exit::Failed.because(format!("{name} failed: {cause}")).hint(log));
        }
        Some(status) => bail!(Exit::Failed.because(format!("{name} was {status}")).hint(log)),
    }
    if let Some(result) = result.filter(|_| !cx.json && !on_screen) {
        out::line(clean(result.strip_suffix('\n').unwrap_or(result)))?;
    }
    Ok(Exit::Done)
}
