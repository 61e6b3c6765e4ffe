//! `rouse wait`. `run` and `send --wait` end with the same wait.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::bail;
use rouse_api::method::{Explanation, ListRuntimeRequests, Projection};
use rouse_api::{HoldReason, Status, Thread, ThreadState};
use rouse_client::Connection;
use serde::Serialize;

use super::target::Target;
use crate::context::Context;
use crate::exit::{CliError, Exit, Outcome, classify};
use crate::input::{self, Keyboard};
use crate::output::out;
use crate::output::text::clean;
use crate::watch::interrupt;
use crate::watch::prompter::Prompter;
use crate::watch::watcher::{TranscriptOutput, Watcher};

#[derive(Debug, clap::Args)]
pub struct Wait {
    #[command(flatten)]
    target: Target,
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
        let (mut connection, thread) = self.target.find(cx)?;
        interrupt::detach_on_ctrl_c(&thread.name, "wait")?;
        let start = connection.projection(&thread, 0)?;
        self.timeout.wait(cx, connection, start, TranscriptOutput::Hidden)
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
    /// Waits for the tree of `start`'s thread, and prints its last answer.
    pub fn wait(
        self,
        cx: &Context,
        mut connection: Connection,
        start: Projection,
        output: TranscriptOutput,
    ) -> Outcome {
        connection.set_deadline(self.timeout.and_then(|after| Instant::now().checked_add(after)));
        let name = start.thread.name.clone();
        let mut watcher = Watcher::new(connection, start, output);
        let end = until_idle_or_blocked(&mut watcher).map_err(|error| match classify(&error) {
            (Exit::TimedOut, _) => Exit::TimedOut
                .because(format!("{name} was not done in time"))
                .hint(format!("it goes on: `rouse wait {name}` waits, `rouse stop {name}` ends it"))
                .into(),
            _ => error,
        })?;
        watcher.clear_line()?;
        report(cx, &watcher, &end)
    }
}

/// Returns when the tree is idle, or needs a user and there is no terminal.
fn until_idle_or_blocked(watcher: &mut Watcher) -> anyhow::Result<Explanation> {
    loop {
        let now = watcher.explain()?;
        let lifts_by_itself = now.hold.is_some_and(|hold| hold.until.is_some());
        match now.state {
            ThreadState::Idle => return Ok(now),
            ThreadState::Held if lifts_by_itself => watcher.await_change(None)?,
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

fn report(cx: &Context, watcher: &Watcher, end: &Explanation) -> Outcome {
    let Thread { id, name, .. } = &watcher.thread;
    if cx.json {
        out::json(&WaitResult { thread_id: id, name, explanation: end })?;
    }
    let result = end.result.as_deref().filter(|result| !result.trim().is_empty());
    let on_screen = watcher.showed_turn_end && io::stdout().is_terminal();
    let log = format!("`rouse log {name}` shows what happened");
    match end.outcome {
        _ if end.state != ThreadState::Idle => {
            bail!(CliError { hint: end.hint.clone(), ..Exit::NeedsPerson.because(&end.summary) })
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
