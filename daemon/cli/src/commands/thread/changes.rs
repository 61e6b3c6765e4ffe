//! A thread's files: `rouse diff`, `merge`, `rollback` and `path`.

use std::io::{self, IsTerminal};

use base64::prelude::{BASE64_STANDARD, Engine};
use rouse_api::method::GetDiff;
use rouse_api::{Accepted, Command, Refusal, RefusalCode, Run, Thread};
use rouse_client::{Connection, transcript};

use super::target::Target;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::styled::StyledText;
use crate::output::text::{clean, plural};
use crate::output::{diffstat, out};

#[derive(Debug, clap::Args)]
pub struct Diff {
    #[command(flatten)]
    target: Target,
    /// Only what this turn changed, by its number in `rouse log`
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
    /// Only the names of the files
    #[arg(long)]
    name_only: bool,
    /// Only how many lines changed in each file
    #[arg(long, conflicts_with = "name_only")]
    stat: bool,
}

impl Diff {
    pub fn run(self, cx: &Context) -> Outcome {
        let (mut connection, thread) = self.target.find(cx)?;
        let run = self.turn.map(|n| turn(&mut connection, &thread, Some(n))).transpose()?;
        let is_piped = !cx.json && !self.name_only && !self.stat && !io::stdout().is_terminal();
        let request = GetDiff {
            thread_id: thread.id,
            run_id: run.map(|run| run.id),
            exact: is_piped.then_some(true),
            cursor: None,
        };
        let mut diff = connection.call(&request)?;
        if cx.json && self.stat {
            out::json(
                &serde_json::json!({"files": diff.files, "stat": diffstat::of(&diff.patch)}),
            )?;
        } else if cx.json {
            out::json(&diff)?;
        } else if diff.files.is_empty() {
            out::note("No changes.");
        } else if self.stat {
            out::write(&diffstat::graph(&diffstat::of(&diff.patch)))?;
            if diff.patch.lines().next_back().is_some_and(|line| line.starts_with("[Cut short")) {
                out::warn("the change is too large to count whole; --name-only lists every file");
            }
        } else if self.name_only {
            list(&diff.files)?;
        } else if !is_piped {
            let mut styled = StyledText::default();
            styled.diff("", &diff.patch);
            out::write(&styled.take())?;
        } else {
            // A piped patch must apply, so it is not sanitized.
            loop {
                out::exact(&BASE64_STANDARD.decode(diff.patch_base64.unwrap_or_default())?)?;
                let cursor @ Some(_) = diff.next_cursor else { break };
                diff = connection.call(&GetDiff { cursor, ..request.clone() })?;
            }
        }
        Ok(Exit::Done)
    }
}

#[derive(Debug, clap::Args)]
pub struct Rollback {
    #[command(flatten)]
    target: Target,
    /// The first turn to reverse, by its number in `rouse log`. Defaults to the last
    #[arg(long, value_name = "N")]
    turn: Option<u32>,
}

impl Rollback {
    pub fn run(self, cx: &Context) -> Outcome {
        let (mut connection, thread) = self.target.find(cx)?;
        let run = turn(&mut connection, &thread, self.turn)?;
        let done =
            connection.command(Command::Rollback { thread_id: thread.id, run_id: run.id })?;
        let what = format!("Rolled {} back to before turn {}", thread.name, run.ordinal);
        report(cx, &done, &what)
    }
}

pub fn merge(target: &Target, cx: &Context) -> Outcome {
    let (mut connection, thread) = target.find(cx)?;
    let done = connection.command(Command::Merge { thread_id: thread.id })?;
    report(cx, &done, &format!("Merged {}", thread.name))
}

pub fn path(target: &Target, cx: &Context) -> Outcome {
    let (_, thread) = target.find(cx)?;
    if thread.archived_at.is_some() && !std::path::Path::new(&thread.cwd).is_dir() {
        let error =
            Exit::Refused.because(format!("{} is archived, and its folder is gone", thread.name));
        return Err(error.hint(format!("`rouse unarchive {}` brings it back", thread.id)).into());
    }
    match cx.json {
        true => out::json(&thread)?,
        false => out::line(clean(&thread.cwd))?,
    }
    Ok(Exit::Done)
}

fn report(cx: &Context, done: &Accepted, what: &str) -> Outcome {
    let files = done.files.as_deref().unwrap_or_default();
    if !cx.json {
        list(files)?;
    }
    cx.done(done, &format!("{what}: {} changed.", plural(files.len() as u64, "file")))
}

fn list(files: &[String]) -> anyhow::Result<()> {
    out::write(&files.iter().map(|file| clean(file).replace('\n', "␊") + "\n").collect::<String>())
}

/// The turn with this number, or the last.
pub(super) fn turn(
    connection: &mut Connection,
    thread: &Thread,
    number: Option<u32>,
) -> anyhow::Result<Run> {
    for depth in [20, u32::MAX] {
        let view = connection.history(thread, depth)?;
        let mut latest_first = transcript::turns(&view).into_iter().rev();
        if let Some(run) = latest_first.find(|run| number.is_none_or(|n| run.ordinal == n)) {
            return Ok(run.clone());
        }
    }
    let (name, number) = (&thread.name, number.map_or("yet".into(), |n| n.to_string()));
    let refusal = Refusal::new(RefusalCode::RunNotFound, format!("{name} has no turn {number}."));
    Err(refusal.hint(format!("`rouse log {name}` shows its turns")).into())
}
