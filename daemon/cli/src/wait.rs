//! `rouse wait`, with which `run` and `send --wait` end too.

use std::io::{self, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::bail;
use rouse_protocol::method::{Explanation, ListRuntimeRequests, Projection};
use rouse_protocol::{HoldReason, Status, Thread, ThreadState};
use serde::Serialize;

use super::ask::Interview;
use super::exit::{Problem, classify};
use super::input::{self, Keyboard};
use super::text::clean;
use super::watch::{Stream, Watch};
use super::{Connection, Context, Exit, Outcome, Target, interrupt, out};

#[derive(Debug, clap::Args)]
pub struct Wait {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    patience: Patience,
}

#[derive(Debug, clap::Args)]
pub struct Patience {
    /// Stop waiting after this long, with status 124; also takes `15m` or `2h`. The work goes on
    #[arg(long, value_name = "SECONDS", value_parser = input::seconds)]
    pub timeout: Option<Duration>,
}

impl Wait {
    pub fn run(self, cx: &Context) -> Outcome {
        let mut connection = cx.connect()?;
        let thread = connection.thread(&self.target.thread)?;
        interrupt::detaches_from(&thread.name, "wait")?;
        let start = connection.projection(&thread, 0)?;
        self.patience.wait(cx, connection, start, Stream::Nowhere)
    }
}

/// How `run` and `send --wait` show the turn.
pub fn stream(cx: &Context) -> Stream {
    if io::stderr().is_terminal() && !cx.json { Stream::AsProgress } else { Stream::Nowhere }
}

impl Patience {
    /// Waits for the tree of `start`'s thread, and prints its last answer.
    pub fn wait(
        self,
        cx: &Context,
        mut connection: Connection,
        start: Projection,
        stream: Stream,
    ) -> Outcome {
        connection.deadline = self.timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let name = start.thread.name.clone();
        let mut watch = Watch::new(connection, start, stream);
        let end = until_quiet(&mut watch).map_err(|error| match classify(&error) {
            (Exit::TimedOut, _) => Exit::TimedOut
                .because(format!("{name} was not done in time"))
                .hint(format!("it goes on: `rouse wait {name}` waits, `rouse stop {name}` ends it"))
                .into(),
            _ => error,
        })?;
        watch.make_way()?;
        report(cx, &watch, &end)
    }
}

/// Returns when the tree is idle, or needs a person who isn't there.
fn until_quiet(watch: &mut Watch) -> anyhow::Result<Explanation> {
    loop {
        let now = watch.look()?;
        let lifts_by_itself = now.hold.is_some_and(|hold| hold.until.is_some());
        match now.state {
            ThreadState::Idle => return Ok(now),
            ThreadState::Held if lifts_by_itself => watch.await_change(None)?,
            ThreadState::WaitingForApproval | ThreadState::Held => {
                let Some(keyboard) = Keyboard::find() else { return Ok(now) };
                if !consult(Interview { watch, keyboard }, &now)? {
                    return Ok(now);
                }
            }
            _ => watch.await_change(None)?,
        }
    }
}

/// Returns whether to go on waiting.
fn consult(mut interview: Interview, now: &Explanation) -> anyhow::Result<bool> {
    let tree: Vec<Thread> = interview.watch.tree()?.into_iter().map(|one| one.thread).collect();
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
            return interview.about_hold(held, &now.summary);
        } else if held.is_some() {
            return Ok(false);
        }
    }
    for request in interview.watch.follower.call(&ListRuntimeRequests {})?.runtime_requests {
        if let Some(thread) = tree.iter().find(|thread| thread.id == request.thread_id) {
            interview.about_request(&thread.name, &request)?;
            return Ok(true);
        }
    }
    interview.watch.await_change(None)?;
    Ok(true)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Ended<'a> {
    thread_id: &'a str,
    name: &'a str,
    #[serde(flatten)]
    explanation: &'a Explanation,
}

fn report(cx: &Context, watch: &Watch, end: &Explanation) -> Outcome {
    let Thread { id, name, .. } = &watch.thread;
    if cx.json {
        out::json(&Ended { thread_id: id, name, explanation: end })?;
    }
    let result = end.result.as_deref().filter(|result| !result.trim().is_empty());
    let on_screen = watch.showed_an_end && io::stdout().is_terminal();
    let log = format!("`rouse log {name}` shows what happened");
    match end.outcome {
        _ if end.state != ThreadState::Idle => {
            bail!(Problem { hint: end.hint.clone(), ..Exit::NeedsPerson.because(&end.summary) })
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
