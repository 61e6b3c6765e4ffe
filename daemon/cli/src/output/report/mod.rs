//! The report, in the order in which a person wants it in the morning.

mod markdown;
mod text;

use std::collections::{HashMap, HashSet};

use anstyle::Style;
use rouse_api::method::{Attention, Report, ThreadSummary};
use rouse_api::{Job, JobState};

use super::jobs::{by_urgency, short_commit, size, spend, tally};
use super::out::{ACCENT, BOLD, DIM, GOOD, WARN};
use super::text::{one_line, plural};
use super::threads::state_label;
use super::time::{clock, span};

/// More jobs than this that have not started are only counted.
const MAX_UNSTARTED: usize = 10;
const MAX_COLUMNS: usize = 400;

/// What the report says, apart from how it is printed. Its texts are sanitized single lines.
pub struct Outline {
    headline: String,
    sections: Vec<Section>,
    footnote: Option<String>,
}

struct Section {
    heading: &'static str,
    style: Style,
    entries: Vec<Entry>,
    /// How many entries are left out.
    more: usize,
}

struct Entry {
    name: String,
    title: String,
    /// A sentence or some figures.
    detail: String,
    /// What to do, with each command in backticks.
    hint: Option<String>,
}

impl Outline {
    pub fn of(report: &Report) -> Self {
        let urgent = report.needs_person.iter().map(|it| (it.kind.as_str(), it.name.as_str()));
        let urgent: HashSet<_> = urgent.collect();
        let jobs = report.jobs.iter().filter(|job| !urgent.contains(&("job", &job.name)));
        let jobs = by_urgency(jobs);
        let threads = report.threads.iter();
        let threads = threads.filter(|it| !urgent.contains(&("thread", &it.thread.name)));
        let section = |heading, style, entries| Section { heading, style, entries, more: 0 };
        let jobs_in = |states: &[JobState]| {
            let chosen = jobs.iter().filter(|job| states.contains(&job.state));
            chosen.map(|job| Entry::of_job(job)).collect::<Vec<_>>()
        };
        use JobState::*;
        let mut unstarted = jobs_in(&[Ready, Blocked]);
        let more = unstarted.drain(MAX_UNSTARTED.min(unstarted.len())..).len();
        let sections = [
            section("Needs you", WARN, needs_person(report)),
            section("Landed", GOOD, jobs_in(&[Landed])),
            section("Done", GOOD, jobs_in(&[Done])),
            section(
                "Under way",
                ACCENT,
                jobs_in(&[Working, Checking, Reviewing, WaitingForReview]),
            ),
            Section { more, ..section("Not started", BOLD, unstarted) },
            section("Failed or cancelled", DIM, jobs_in(&[Failed, Cancelled])),
            section("Threads", BOLD, threads.map(Entry::of_thread).collect()),
        ];
        Self {
            headline: headline(report),
            sections: sections.into_iter().filter(|it| !it.entries.is_empty()).collect(),
            footnote: (report.omitted > 0)
                .then(|| format!("{} more did not fit in this report.", report.omitted)),
        }
    }
}

fn headline(report: &Report) -> String {
    let threads =
        (!report.threads.is_empty()).then(|| plural(report.threads.len() as u64, "thread"));
    let jobs = (!report.jobs.is_empty()).then(|| tally(&report.jobs));
    let work = join([jobs, threads]);
    let work = if work.is_empty() { "no work" } else { &work };
    let spent = spend(report.tokens, report.cost_usd, report.unpriced_tokens)
        .map(|spend| format!(" Spent {spend}."))
        .unwrap_or_default();
    let calm = if report.needs_person.is_empty() { " Nothing needs you." } else { "" };
    format!("Since {}: {work}.{spent}{calm}", clock(report.since))
}

fn needs_person(report: &Report) -> Vec<Entry> {
    let jobs = report.jobs.iter().map(|job| (("job", &job.name), job.title.as_str()));
    let threads = report.threads.iter().map(|summary| &summary.thread);
    let threads = threads.filter_map(|it| Some((("thread", &it.name), it.title.as_deref()?)));
    let titles: HashMap<_, _> = jobs.chain(threads).collect();
    let entry = |Attention { kind, name, summary, hint }: &Attention| {
        let untitled = format!("({kind})");
        let title = titles.get(&(kind.as_str(), name)).copied().unwrap_or(&untitled);
        Entry::new(name, title, summary, hint.as_deref())
    };
    report.needs_person.iter().map(entry).collect()
}

impl Entry {
    fn new(name: &str, title: &str, detail: &str, hint: Option<&str>) -> Self {
        let [name, title, detail] = [name, title, detail].map(|text| one_line(text, MAX_COLUMNS));
        Self { name, title, detail, hint: hint.map(|hint| one_line(hint, usize::MAX)) }
    }

    fn of_job(job: &Job) -> Self {
        let Some(commit) = &job.commit else {
            return Self::new(&job.name, &job.title, &job.summary, None);
        };
        let branch = job.branch.as_ref().filter(|_| job.state == JobState::Done);
        let times = job.started_at.zip(job.finished_at);
        let facts = join([
            Some(format!("{} on {}", short_commit(commit), branch.unwrap_or(&job.target))),
            size(job),
            (job.fixes > 0).then(|| fixes(job.fixes)),
            spend(job.tokens, job.cost_usd, job.unpriced_tokens),
            times.map(|(start, end)| {
                format!("at {} after {}", clock(end), span(end.0.saturating_sub(start.0)))
            }),
        ]);
        Self::new(&job.name, &job.title, &facts, None)
    }

    fn of_thread(summary: &ThreadSummary) -> Self {
        let thread = &summary.thread;
        let facts = join([
            Some(state_label(summary).1),
            spend(thread.tokens, thread.cost_usd, thread.unpriced_tokens),
        ]);
        let last = summary.last.as_deref().map(|last| format!(": {}", one_line(last, 160)));
        let detail = facts + &last.unwrap_or_default();
        Self::new(&thread.name, thread.title.as_deref().unwrap_or_default(), &detail, None)
    }
}

fn fixes(count: u32) -> String {
    format!("{count} {}", if count == 1 { "fix" } else { "fixes" })
}

fn join(parts: impl IntoIterator<Item = Option<String>>) -> String {
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
