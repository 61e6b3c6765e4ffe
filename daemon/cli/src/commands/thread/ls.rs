//! `rouse ls` and `rouse top`.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use rouse_api::method::{GetDiff, ListThreads, ThreadSummary};
use rouse_api::{HoldReason, Status, Thread, ThreadState};
use rouse_client::Connection;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::threads::listing_table;
use crate::output::{diffstat, out};
use crate::top;

/// Each thread's change is a call of git, so the older threads go without once this has passed.
const MEASURING_TIME: Duration = Duration::from_millis(500);

#[derive(Debug, Default, clap::Args)]
pub struct Ls {
    /// Include archived threads
    #[arg(short, long)]
    all: bool,
    /// Only threads that have a request, have failed, or are held until you act
    #[arg(long)]
    needs_me: bool,
    /// Only threads of the project that this directory is in
    #[arg(long)]
    here: bool,
}

impl Ls {
    pub fn run(self, cx: &Context) -> Outcome {
        let filter = ListThreads { include_archived: Some(self.all), ..Default::default() };
        let mut connection = cx.connect()?;
        let mut listing = connection.threads(filter)?;
        let has_any = !listing.threads.is_empty();
        if self.here {
            keep_project_of(&std::env::current_dir()?, &mut listing.threads);
        }
        listing.threads.retain(|summary| !self.needs_me || needs_person(summary));
        if cx.json {
            out::json(&listing)?;
        } else if !has_any {
            out::note("No threads yet. Start one with `rouse run PROMPT`, or try `rouse demo`.");
        } else if listing.threads.is_empty() {
            out::note(if self.needs_me { "No thread needs you." } else { "No threads here." });
        } else {
            listing_table(&listing.threads, &changes(&mut connection, &listing.threads)).print()?;
        }
        Ok(Exit::Done)
    }
}

/// Keeps the threads of the innermost project that has `dir`, in itself or in a thread's worktree.
fn keep_project_of(dir: &Path, threads: &mut Vec<ThreadSummary>) {
    let depth = |thread: &Thread| {
        let folders = [&thread.project_id, &thread.cwd].into_iter();
        folders.filter(|folder| dir.starts_with(folder)).map(String::len).max()
    };
    let around = threads.iter().filter_map(|it| Some((depth(&it.thread)?, &it.thread.project_id)));
    let project = around.max().map(|(_, project)| project.clone());
    threads.retain(|it| Some(&it.thread.project_id) == project.as_ref());
}

fn needs_person(summary: &ThreadSummary) -> bool {
    let thread = &summary.thread;
    match summary.own_state.unwrap_or(summary.state) {
        _ if thread.archived_at.is_some() => false,
        ThreadState::WaitingForApproval => true,
        ThreadState::Held => {
            thread.hold.is_some_and(|it| it.until.is_none() && it.reason != HoldReason::Attached)
        }
        // A task's failure goes to its parent.
        ThreadState::Idle => {
            summary.outcome == Some(Status::Failed)
                && thread.parent_thread_id.is_none()
                && thread.settled_override != Some(rouse_api::Settled::Settled)
        }
        _ => false,
    }
}

/// The size of each thread's change, by its id. A thread outside a repository has none.
fn changes(connection: &mut Connection, threads: &[ThreadSummary]) -> HashMap<String, String> {
    let began = Instant::now();
    let have_run = threads.iter().rev().filter(|summary| summary.last.is_some());
    let measure = |summary: &ThreadSummary| {
        let thread_id = summary.thread.id.clone();
        if began.elapsed() > MEASURING_TIME {
            return Some((thread_id, "…".into()));
        }
        let diff = connection
            .call(&GetDiff { thread_id: thread_id.clone(), ..GetDiff::default() })
            .ok()?;
        (!diff.files.is_empty()).then(|| (thread_id, diffstat::total(&diffstat::of(&diff.patch))))
    };
    have_run.filter_map(measure).collect()
}

#[derive(Debug, clap::Args)]
pub struct Top {}

impl Top {
    pub fn run(self, cx: &Context) -> Outcome {
        if cx.json { Ls::default().run(cx) } else { top::run(cx) }
    }
}
