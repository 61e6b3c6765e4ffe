//! `rouse job wait`.

use std::io::{self, Write};
use std::time::Instant;

use anyhow::bail;
use rouse_api::method::{GetJob, Jobs, ListJobs};
use rouse_api::{Job, JobState, Timestamp};
use rouse_client::Connection;

use super::ls::drop_earlier_days;
use crate::commands::thread::wait::Timeout;
use crate::context::Context;
use crate::exit::{Exit, Outcome, classify};
use crate::input::current_project;
use crate::output::jobs::tally;
use crate::output::out::{self, BOLD, DIM, paint};
use crate::output::text::{clean, one_line};
use crate::watch::interrupt;
use crate::watch::jobs::JobWatcher;

pub const EXIT_STATUS: &str = "The exit status is 0 if all have landed or are done, else 1 if \
    one failed or was cancelled, else 4: a person is needed.";

/// More than these are left to `rouse report`.
const MAX_HINTS: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Wait {
    /// Jobs, by name or id. The default is those that `rouse jobs` lists, and any that join them
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    #[command(flatten)]
    timeout: Timeout,
}

impl Wait {
    pub fn run(self, cx: &Context) -> Outcome {
        let (mut connection, since) = (cx.connect()?, Timestamp::now());
        interrupt::exit_on_ctrl_c(
            "Detached, and the jobs go on. Come back with `rouse job wait`.".into(),
        )?;
        let (jobs, joining) = find(&mut connection, self.names)?;
        let deadline = self.timeout.timeout.and_then(|after| Instant::now().checked_add(after));
        connection.set_deadline(deadline);
        let mut watcher = JobWatcher::new(connection, jobs, joining, since)?;
        let mut progress: Box<dyn Write> = match cx.json {
            true => Box::new(io::sink()),
            false => Box::new(anstream::stderr()),
        };
        if let Err(error) = watcher.until_settled(&mut progress) {
            if classify(&error).0 != Exit::TimedOut {
                return Err(error);
            }
            let error = format!("the jobs were not done in time: {}", tally(watcher.jobs()));
            bail!(Exit::TimedOut.because(error).hint("they go on: `rouse job wait` waits again"));
        }
        conclude(cx, &watcher)
    }
}

/// The jobs to wait for, and the filter for any that may join them.
fn find(
    connection: &mut Connection,
    names: Vec<String>,
) -> anyhow::Result<(Vec<Job>, Option<ListJobs>)> {
    if names.is_empty() {
        let filter = ListJobs { project_id: current_project()?, ..ListJobs::default() };
        let mut jobs = connection.jobs(filter.clone())?.jobs;
        drop_earlier_days(&mut jobs);
        return Ok((jobs, Some(filter)));
    }
    let find = |job_id| connection.call(&GetJob { job_id }).map(|details| details.job);
    Ok((names.into_iter().map(find).collect::<Result<_, _>>()?, None))
}

fn conclude(cx: &Context, watcher: &JobWatcher) -> Outcome {
    let jobs = watcher.jobs();
    if cx.json {
        out::json(&Jobs { sequence: watcher.sequence, jobs: jobs.into(), next_cursor: None })?;
    } else if jobs.is_empty() {
        out::note("No jobs to wait for.");
    } else {
        out::line(format_args!("{}.", tally(jobs)))?;
        explain_the_rest(jobs);
    }
    let went_wrong = |job: &Job| matches!(job.state, JobState::Failed | JobState::Cancelled);
    Ok(match jobs {
        _ if jobs.iter().all(|job| job.state.is_success()) => Exit::Done,
        _ if jobs.iter().any(went_wrong) => Exit::Failed,
        _ => Exit::NeedsPerson,
    })
}

/// Says what to do for the jobs that did not succeed, those that need a person first.
fn explain_the_rest(jobs: &[Job]) {
    let mut rest: Vec<_> =
        jobs.iter().filter(|job| job.needs_person || !job.state.is_success()).collect();
    rest.sort_by_key(|job| !job.needs_person);
    for job in rest.iter().take(MAX_HINTS) {
        out::note(format_args!("{}: {}", paint(BOLD, &job.name), one_line(&job.summary, 400)));
        if let Some(hint) = &job.hint {
            out::note(format_args!("  {} {}", paint(DIM, "next:"), clean(hint)));
        }
    }
    if let more @ 1.. = rest.len().saturating_sub(MAX_HINTS) {
        out::note(paint(DIM, &format!("… and {more} more: `rouse report`")));
    }
}
