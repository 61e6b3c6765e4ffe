//! Jobs in a few words, and as a table.

use std::cmp::Reverse;

use anstyle::Style;
use rouse_api::{Job, JobState, Usd};

use super::out::{ACCENT, BAD, DIM, GOOD, PLAIN, WARN};
use super::table::{Cell, Table};
use super::text::{one_line, plural, short_count};

/// Every state, from the one that most needs a look to the one that least does.
pub const STATES: [JobState; 10] = [
    JobState::Failed,
    JobState::WaitingForReview,
    JobState::Reviewing,
    JobState::Checking,
    JobState::Working,
    JobState::Ready,
    JobState::Blocked,
    JobState::Landed,
    JobState::Done,
    JobState::Cancelled,
];

pub fn job_table(jobs: &[Job]) -> Table<5> {
    let mut table = Table::new(["NAME", "STATE", "FIXES", "TOKENS", "NOW"]);
    for job in by_urgency(jobs) {
        let (style, state) = state_label(job);
        table.row([
            job.name.as_str().into(),
            Cell::new(style, state),
            job.fixes.to_string().into(),
            short_count(job.tokens).into(),
            one_line(&job.summary, 120).into(),
        ]);
    }
    table
}

/// What needs a person first, then what is moving, what is next in line, and what has ended.
pub fn by_urgency<'a>(jobs: impl IntoIterator<Item = &'a Job>) -> Vec<&'a Job> {
    let mut jobs = Vec::from_iter(jobs);
    jobs.sort_by_key(|job| {
        let rank = STATES.iter().position(|&state| state == job.state);
        (!job.needs_person, rank, job.finished_at, Reverse(job.priority))
    });
    jobs
}

pub fn state_label(job: &Job) -> (Style, &'static str) {
    match job.state {
        JobState::Working | JobState::Reviewing if job.needs_person => (WARN, "needs you"),
        state => (state_style(state), state_words(state)),
    }
}

pub fn state_style(state: JobState) -> Style {
    match state {
        JobState::Failed => BAD,
        JobState::WaitingForReview => WARN,
        JobState::Working | JobState::Checking | JobState::Reviewing => ACCENT,
        JobState::Landed | JobState::Done => GOOD,
        JobState::Cancelled => DIM,
        JobState::Blocked | JobState::Ready | JobState::Unknown => PLAIN,
    }
}

fn state_words(state: JobState) -> &'static str {
    match state {
        JobState::WaitingForReview => "waiting for review",
        state => state.as_str(),
    }
}

/// `9 landed, 1 failed, 2 blocked`.
pub fn tally(jobs: &[Job]) -> String {
    let mut states = STATES;
    states.sort_by_key(|state| !state.is_success());
    let count = |state| match jobs.iter().filter(|job| job.state == state).count() {
        0 => None,
        count => Some(format!("{count} {}", state_words(state))),
    };
    states.into_iter().filter_map(count).collect::<Vec<_>>().join(", ")
}

/// `3 files +40 -2`, once the job has a change.
pub fn size(job: &Job) -> Option<String> {
    let files = plural(job.files_changed.into(), "file");
    (job.files_changed > 0).then(|| format!("{files} +{} -{}", job.insertions, job.deletions))
}

pub fn spend(tokens: u64, usd: Option<Usd>, unpriced_tokens: u64) -> Option<String> {
    let cost = usd.map(|_| format!(" ({})", super::threads::cost(usd, unpriced_tokens)));
    (tokens > 0 || usd.is_some())
        .then(|| format!("{} tokens{}", short_count(tokens), cost.unwrap_or_default()))
}

pub fn short_commit(commit: &str) -> &str {
    commit.get(..7).unwrap_or(commit)
}
