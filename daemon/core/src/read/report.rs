//! The morning report, and the list of schedules.

use std::collections::BTreeSet;

use rouse_api::method::{Attention, GetReport, Report, Schedules};
use rouse_api::{
    self as api, FiringOutcome, JobState, NewJob, ScheduleWhat, ScheduleWhen, Status, ThreadState,
    Timestamp,
};

use super::Reader;
use crate::model::{Action, Firing, Publish, Schedule, Spent, Stage, When};
use crate::rows::key;
use crate::{CoreConfig, JobNo};

const DEFAULT_PERIOD_MS: u64 = 24 * 3_600_000;
/// The most entries in each list of a report.
const MAX_ENTRIES: usize = 1_000;

impl Reader<'_> {
    /// `params.project_id` must be a project's folder.
    pub fn report(&self, params: &GetReport, config: &CoreConfig) -> Report {
        let since = self.now.saturating_sub(params.since_ms.unwrap_or(DEFAULT_PERIOD_MS));
        let mut report = Report {
            since: Timestamp(since),
            needs_person: Vec::new(),
            jobs: Vec::new(),
            threads: Vec::new(),
            omitted: 0,
            tokens: 0,
            cost_usd: None,
            unpriced_tokens: 0,
        };
        let is_wanted = |project: &str| params.project_id.iter().all(|it| it == project);
        let has_lists = params.only_needs_person != Some(true);
        self.report_jobs(&mut report, config, &is_wanted, has_lists);
        self.report_threads(&mut report, &is_wanted, has_lists);
        for schedule in self.tables.schedules().filter(|it| is_wanted(&it.location.cwd)) {
            let Schedule { name, last, .. } = schedule;
            if let Some(last) = last.filter(|it| it.outcome == FiringOutcome::Failed) {
                let summary = format!("The schedule {name} failed: {}", last.summary);
                let hint = Some(format!("rouse schedule run {name}"));
                attend(&mut report, "schedule", name, summary, hint);
            }
        }
        report
    }

    fn report_jobs(
        &self,
        report: &mut Report,
        config: &CoreConfig,
        is_wanted: &dyn Fn(&str) -> bool,
        has_lists: bool,
    ) {
        let (mut viewer, mut waiting) = (self.job_viewer(config), BTreeSet::new());
        let mut unstarted = Vec::new();
        for job in self.tables.jobs_from(JobNo(0)).filter(|job| is_wanted(&job.project)) {
            let is_recent = !job.state().is_finished() || job.updated_at >= report.since.0;
            let has_failed = matches!(job.stage, Stage::Failed { .. })
                || matches!(job.publish, Some(Publish::Failed(_)));
            if job.state() == JobState::Ready {
                waiting.insert(job.project.clone());
            }
            let is_under_way = job.stage != Stage::Pending && !job.state().is_finished();
            let is_listed = is_recent && has_lists;
            if !is_listed && !has_failed && !is_under_way {
                continue;
            }
            let view = viewer.full_view(&job);
            if view.needs_person {
                attend(report, "job", job.name, view.summary.clone(), view.hint.clone());
            }
            if is_listed {
                let api::Job { tokens, cost_usd: cost, unpriced_tokens, .. } = view;
                count(report, Spent { tokens, cost, unpriced_tokens });
                let list =
                    if job.stage == Stage::Pending { &mut unstarted } else { &mut report.jobs };
                push(list, view, &mut report.omitted);
            }
        }
        // A long backlog must not crowd out what happened in the night.
        unstarted.into_iter().for_each(|view| push(&mut report.jobs, view, &mut report.omitted));
        for folder in waiting.into_iter().filter(|folder| self.tables.project(folder).paused) {
            let summary = format!("{folder} is paused, and has jobs that wait to start.");
            attend(report, "project", folder, summary, Some("rouse job resume".into()));
        }
    }

    fn report_threads(
        &self,
        report: &mut Report,
        is_wanted: &dyn Fn(&str) -> bool,
        has_lists: bool,
    ) {
        let numbers = [key::LISTED, key::ARCHIVED].map(|index| self.tables.listed(vec![index]));
        let numbers = BTreeSet::from_iter(numbers.into_iter().flatten());
        for thread in numbers.into_iter().filter_map(|no| self.tables.thread(no)) {
            let is_plain = thread.parent().is_none() && thread.job.or(thread.reviews).is_none();
            if !is_plain || !is_wanted(&thread.project) {
                continue;
            }
            let (tree, last) = (self.open_tree(thread.no), self.last_run(&thread));
            let ended_at = last.as_ref().and_then(|run| run.completed_at);
            let has_worked = ended_at.is_some_and(|at| at >= report.since.0);
            let (name, spent) = (thread.name.clone(), Spent::by(&thread));
            let has_failed = has_worked
                && thread.archived_at.is_none()
                && last.as_ref().is_some_and(|run| run.status == Status::Failed);
            let snapshot = self.snapshot(thread);
            let found = self.diagnosis(&snapshot, &tree, last.as_ref());
            if found.state == ThreadState::WaitingForApproval
                || found.hold.is_some_and(|hold| hold.until.is_none())
                || (found.state == ThreadState::Idle && has_failed)
            {
                attend(report, "thread", name, found.summary, found.hint);
            }
            if has_lists && (has_worked || found.state != ThreadState::Idle) {
                count(report, spent);
                push(&mut report.threads, self.summary(snapshot, &tree), &mut report.omitted);
            }
        }
    }

    pub fn schedules(&self) -> Schedules {
        Schedules { schedules: self.tables.schedules().map(schedule_view).collect() }
    }
}

fn attend(report: &mut Report, kind: &str, name: String, summary: String, hint: Option<String>) {
    let attention = Attention { kind: kind.into(), name, summary, hint };
    push(&mut report.needs_person, attention, &mut report.omitted);
}

fn count(report: &mut Report, spent: Spent) {
    let Report { tokens, cost_usd: cost, unpriced_tokens, .. } = *report;
    Spent {
        tokens: report.tokens,
        cost: report.cost_usd,
        unpriced_tokens: report.unpriced_tokens,
    } = spent.plus(Spent { tokens, cost, unpriced_tokens });
}

fn push<T>(list: &mut Vec<T>, entry: T, omitted: &mut u64) {
    if list.len() < MAX_ENTRIES { list.push(entry) } else { *omitted += 1 }
}

fn schedule_view(schedule: Schedule) -> api::Schedule {
    let firing =
        |Firing { at, outcome, summary }| api::Firing { at: Timestamp(at), outcome, summary };
    api::Schedule {
        next_at: schedule.timer().map(|(at, _)| Timestamp(at)),
        name: schedule.name,
        project_id: schedule.location.cwd,
        when: match schedule.when {
            When::Cron { line, zone } => ScheduleWhen::Cron { line, tz: zone },
            When::Every { ms } => ScheduleWhen::Every { ms },
            When::At(time) => ScheduleWhen::At { time: Timestamp(time) },
        },
        what: match schedule.action {
            Action::Job { name, title, prompt, .. } => ScheduleWhat::Job {
                job: NewJob { name: Some(name), title, prompt, ..NewJob::default() },
            },
            Action::Send { thread_id, text, .. } => ScheduleWhat::Send { thread_id, text },
            Action::Import { line, .. } => ScheduleWhat::Import { line },
        },
        r#if: schedule.condition,
        paused: schedule.paused,
        last: schedule.last.map(firing),
        created_at: Timestamp(schedule.created_at),
    }
}
