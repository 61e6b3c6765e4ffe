//! Decisions about jobs and schedules, and how a step loads, changes and writes back a job.
//!
//! A job's life runs through `add`, `work`, `queue`, `verdict` and `finish`, with `fix` for each
//! return to its agent.

mod add;
mod calendar;
mod control;
mod dependencies;
mod finish;
mod fix;
mod queue;
mod schedule;
mod upkeep;
mod verdict;
mod work;

use rouse_api::{JobState, Payload};

use crate::backlog::Backlog;
use crate::effect::{Effect, JobContext, JobEffect, Operation};
use crate::model::{HistoryEntry, Job, Project, Publish, Stage};
use crate::read::Reader;
use crate::rows::jobs::{self as keys, Part};
use crate::{JobNo, JobSettings, Step, ThreadNo};

/// The most entries that a job's history keeps.
const MAX_HISTORY: u32 = 200;

impl Step<'_> {
    /// Loads a job if it is not in memory.
    pub(crate) fn find_job(&mut self, no: JobNo) -> Option<&Job> {
        if !self.core.jobs.loaded.contains_key(&no) {
            let job = self.tables().job(no)?;
            self.core.jobs.loaded.insert(no, Box::new(job));
            self.core.jobs.fetched.push(no);
        }
        self.core.jobs.loaded.get(&no).map(Box::as_ref)
    }

    pub(crate) fn job(&mut self, no: JobNo) -> &Job {
        self.find_job(no).expect("a job that is referred to exists")
    }

    /// A job with its project's settings.
    fn job_settings(&mut self, no: JobNo) -> (&Job, &JobSettings) {
        self.job(no);
        let job = &self.core.jobs.loaded[&no];
        (job, self.core.config.jobs(&job.project))
    }

    fn job_thread(&mut self, no: JobNo) -> ThreadNo {
        self.job(no).thread.expect("a job that has started has a thread")
    }

    fn backlog(&mut self, project: &str) -> &mut Backlog {
        if !self.core.jobs.backlogs.contains_key(project) {
            let backlog = Backlog::new(self.tables().project(project));
            self.core.jobs.backlogs.insert(project.into(), backlog);
        }
        if !self.core.jobs.touched.contains(project) {
            self.core.jobs.touched.insert(project.into());
        }
        self.core.jobs.backlogs.get_mut(project).expect("it was just loaded")
    }

    fn backlog_of(&mut self, no: JobNo) -> &mut Backlog {
        let project = self.job(no).project.clone();
        self.backlog(&project)
    }

    fn change_project(&mut self, folder: &str, change: impl FnOnce(&mut Project)) {
        let project = &mut self.backlog(folder).project;
        let before = project.clone();
        change(project);
        if *project != before {
            let project = project.clone();
            self.batch.put(keys::project(folder), &project);
            self.slots_changed();
        }
    }

    /// Changes a job, and keeps the indexes right. Clients are told only if its state changes.
    fn change_job(&mut self, no: JobNo, change: impl FnOnce(&mut Job)) {
        self.backlog_of(no);
        let jobs = &mut self.core.jobs;
        let job = jobs.loaded.get_mut(&no).expect("it was just loaded");
        let backlog = jobs.backlogs.get_mut(&job.project).expect("it was just loaded");
        let is_publishing = |job: &Job| job.publish == Some(Publish::Running);
        let (before, was_publishing) = (job.state(), is_publishing(job));
        backlog.index(job, false);
        change(job);
        backlog.index(job, true);
        if job.state() != before {
            job.updated_at = self.env.now;
            self.batch.mark(keys::in_state(before, no), false);
            self.batch.mark(keys::in_state(job.state(), no), true);
        }
        if is_publishing(job) != was_publishing {
            self.batch.mark(keys::publishing(no), !was_publishing);
        }
        *jobs.dirty.entry(no).or_default() |= job.state() != before;
        jobs.needs_advance.insert(job.project.clone());
        self.slots_changed();
    }

    /// Has clients told of a job at the end of the step.
    fn announce(&mut self, no: JobNo) {
        self.job(no);
        self.core.jobs.dirty.insert(no, true);
    }

    /// Moves a job on, and gives up what it held in the stage that it leaves. `note` goes in its
    /// history.
    fn set_stage(&mut self, no: JobNo, stage: Stage, note: Option<String>) {
        let job = self.job(no);
        let (left, before) = (job.stage.clone(), job.state());
        let operation = Operation { job: no, number: job.operations };
        self.change_job(no, |job| {
            job.approved &= stage != Stage::Cancelled;
            job.stage = stage;
        });
        self.announce(no);
        if let Some(note) = note {
            self.add_history(no, note);
        }
        if left == Stage::Checking && self.core.jobs.claims.contains_key(&operation) {
            self.perform(JobEffect::CancelCheck(operation));
        }
        if left.may_be_in_train() && !self.job(no).stage.may_be_in_train() {
            self.leave_train(no);
        }
        let after = self.job(no).state();
        if left == Stage::Reviewing && after != JobState::Reviewing {
            self.dismiss_reviewer(no);
        }
        if before.is_finished() || after.is_finished() {
            self.tell_dependents(no, before, after);
        }
    }

    fn add_history(&mut self, no: JobNo, text: String) {
        self.change_job(no, |job| job.history += 1);
        let (at, job) = (self.env.now, self.job(no));
        let (number, entry) = (job.history, HistoryEntry::new(at, job.state(), text));
        self.batch.put(keys::numbered_part(no, Part::History, number), &entry);
        if let Some(oldest) = number.checked_sub(MAX_HISTORY) {
            self.batch.remove(keys::numbered_part(no, Part::History, oldest));
        }
    }

    /// Numbers a job's next operation. An answer to an earlier one is then ignored.
    fn next_operation(&mut self, no: JobNo) -> Operation {
        self.change_job(no, |job| job.operations += 1);
        Operation { job: no, number: self.job(no).operations }
    }

    /// Begins an operation on a job's files.
    fn begin_operation(&mut self, no: JobNo) -> JobContext {
        let operation = self.next_operation(no);
        let thread = self.job_thread(no);
        let location = self.thread(thread).location();
        let Job { name, project, base, .. } = self.job(no);
        let (name, project, base) = (name.clone(), project.clone(), base.clone());
        JobContext { operation, name, project, location, base }
    }

    /// The stage of the job that still waits for this operation, if it does.
    fn awaiting(&self, operation: Operation) -> Option<Stage> {
        let job = self.core.jobs.loaded.get(&operation.job)?;
        (job.operations == operation.number).then(|| job.stage.clone())
    }

    fn perform(&mut self, effect: JobEffect) {
        self.batch.push_effect(Effect::Job(Box::new(effect)));
    }

    /// Jobs as clients see them. They and their threads must have been written back.
    fn job_views(&self, numbers: impl Iterator<Item = JobNo>) -> Vec<rouse_api::Job> {
        let reader = Reader::over(self.tables(), self.core.globals.clone(), self.env.now);
        let mut viewer = reader.job_viewer(&self.core.config);
        numbers.map(|no| viewer.view(&self.core.jobs.loaded[&no])).collect()
    }

    /// Whether a job that has not started will need this name for its thread.
    pub(crate) fn is_name_of_pending_job(&self, name: &str) -> bool {
        let loaded = &self.core.jobs.loaded;
        let is_pending = |no| loaded.get(&no).is_some_and(|job| job.stage == Stage::Pending);
        !loaded.is_empty() && self.tables().numbers_named(name).any(is_pending)
    }

    /// Writes every changed job back, after the threads. Finished jobs leave memory.
    pub(crate) fn write_back_jobs(&mut self) {
        let dirty = std::mem::take(&mut self.core.jobs.dirty);
        for no in dirty.keys() {
            self.batch.put(keys::job(*no), self.core.jobs.loaded[no].as_ref());
        }
        if dirty.values().any(|&is_announced| is_announced) {
            let announced = dirty.iter().filter(|&(_, &is_announced)| is_announced);
            for view in self.job_views(announced.map(|(&no, _)| no)) {
                self.core.sequence += 1;
                let event = Payload::JobUpdated(Box::new(view));
                self.batch.log(self.core.sequence, None, self.env.now, &event);
            }
        }
        self.start_publishing();
        let jobs = &mut self.core.jobs;
        for no in dirty.into_keys().chain(std::mem::take(&mut jobs.fetched)) {
            if jobs.loaded.get(&no).is_some_and(|job| !job.is_open()) {
                jobs.loaded.remove(&no);
            }
        }
        for project in std::mem::take(&mut jobs.touched) {
            if jobs.backlogs.get(&project).is_some_and(Backlog::is_empty) {
                jobs.backlogs.remove(&project);
            }
        }
    }
}
