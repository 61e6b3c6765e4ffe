//! `rouse job ls`, and which jobs a command means when it is given none.

use std::collections::HashSet;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use rouse_api::method::ListJobs;
use rouse_api::{Job, JobState};

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input::current_project;
use crate::output::jobs::{self, job_table};
use crate::output::out;
use crate::output::text::plural;

const DAY_MS: u64 = 24 * 60 * 60 * 1_000;

#[derive(Debug, clap::Args)]
pub struct Ls {
    /// Include other projects, and the jobs of earlier days
    #[arg(short, long)]
    all: bool,
    /// Only the jobs in these states
    #[arg(long, value_name = "STATES", value_delimiter = ',', value_parser = state())]
    state: Option<Vec<JobState>>,
}

fn state() -> impl TypedValueParser<Value = JobState> {
    PossibleValuesParser::new(jobs::STATES.map(JobState::as_str))
        .try_map(|word| serde_json::from_value(word.into()))
}

impl Ls {
    pub fn run(self, cx: &Context) -> Outcome {
        let project_id = if self.all { None } else { current_project()? };
        let is_narrowed = project_id.is_some() || self.state.is_some();
        let filter = ListJobs { project_id, states: self.state, ..ListJobs::default() };
        let mut listing = cx.connect()?.jobs(filter)?;
        let count = listing.jobs.len();
        if !self.all {
            drop_earlier_days(&mut listing.jobs);
        }
        if cx.json {
            out::json(&listing)?;
        } else if count == 0 && is_narrowed {
            out::note("No jobs here. `rouse job add PROMPT` adds one, and --all lists them all.");
        } else if count == 0 {
            out::note("No jobs yet. Add one with `rouse job add PROMPT`, or try `rouse demo`.");
        } else {
            job_table(&listing.jobs).print()?;
            if let earlier @ 1.. = count - listing.jobs.len() {
                out::note(format!("--all adds {} of earlier days.", plural(earlier as u64, "job")));
            }
        }
        Ok(Exit::Done)
    }
}

/// Drops the jobs that had ended a day before the newest was added, unless one still needs them.
pub fn drop_earlier_days(jobs: &mut Vec<Job>) {
    let newest = jobs.iter().map(|job| job.created_at.0).max().unwrap_or(0);
    let blocked = jobs.iter().filter(|job| job.state == JobState::Blocked);
    let needed: HashSet<_> = blocked.flat_map(|job| job.after.clone()).collect();
    jobs.retain(|job| {
        job.finished_at.is_none_or(|at| at.0 + DAY_MS >= newest) || needed.contains(&job.name)
    });
}
