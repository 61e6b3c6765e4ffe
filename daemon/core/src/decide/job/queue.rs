//! The merge queue: makes each job's candidate, checks it, and lands those that pass, in order.
//!
//! The jobs that would land by themselves form a train for each target, in which each candidate is
//! made on top of the one before. So checks overlap, and each is of the very commit that lands. A
//! job that a person or a reviewer must see, or that stays on a branch, is checked beside the train.

use rouse_api::LandMode;

use super::work::Activity;
use crate::backlog::Claim;
use crate::effect::{CandidateOutcome, CheckOutcome, JobEffect, Obstacle, Operation};
use crate::model::{Candidate, Change, ChangeSize, CheckRecord, Return, Stage, Wait, head};
use crate::rows::jobs::{self as keys, Part};
use crate::summary::command_line;
use crate::{JobNo, Step};

/// How many queued jobs may be passed over because they can't move yet.
const CONSIDERED: usize = 64;
/// How often in a row a job's target or worktree may change under its check.
const MAX_STALE: u32 = 20;
const MAX_SUMMARY_BYTES: usize = 16 << 10;
const MAX_OUTPUT_BYTES: usize = 256 << 10;

impl Step<'_> {
    /// Moves one project's queue as far as it goes.
    pub(crate) fn advance_queue(&mut self, project: &str) {
        let backlog = self.backlog(project);
        let fronts: Vec<JobNo> = backlog.trains.values().map(|train| train[0]).collect();
        let queued: Vec<JobNo> = backlog.queued.iter().take(CONSIDERED).map(|it| it.1).collect();
        for no in fronts {
            if self.job(no).stage == Stage::Passed && self.files_are_free(no) {
                // The config, or the job's own settings, may have changed since it passed.
                if self.has_passed(no) && !self.rides_alone(no) {
                    self.land(no, false);
                } else {
                    self.set_stage(no, Stage::Queued, None);
                }
            }
        }
        for no in queued {
            if self.job(no).stage == Stage::Queued
                && self.files_are_free(no)
                && !self.awaits_gate(no)
            {
                self.advance(no);
            }
        }
    }

    pub(super) fn join_queue(&mut self, no: JobNo, note: String) {
        let place = self.core.sequence;
        self.change_job(no, |job| (job.queued, job.stale) = (place, 0));
        self.set_stage(no, Stage::Queued, Some(note));
    }

    /// Has a job's candidate made again. It keeps its place in the queue.
    pub(super) fn requeue(&mut self, no: JobNo, note: Option<String>) {
        self.change_job(no, |job| (job.candidate, job.passed) = (None, None));
        self.set_stage(no, Stage::Queued, note);
    }

    /// Its candidate no longer fits the target or the worktree.
    pub(super) fn went_stale(&mut self, no: JobNo) {
        self.change_job(no, |job| job.stale += 1);
        self.requeue(
            no,
            Some("Its target or its worktree changed, so it is checked again.".into()),
        );
        if self.job(no).stale >= MAX_STALE {
            let cause = format!(
                "Its target or its worktree changed under {MAX_STALE} checks in a row. Stop \
                 whatever keeps writing to them."
            );
            self.wait_for_person(no, Wait::Obstacle, cause);
        }
    }

    /// Whether no agent, terminal, merge, rollback or archive is changing the job's files.
    fn files_are_free(&mut self, no: JobNo) -> bool {
        let thread = self.job_thread(no);
        let mut cleaned = self.core.globals.cleanups.iter().flat_map(|it| &it.locations);
        !cleaned.any(|location| location.thread == thread)
            && !self.loaded(thread).locked
            && self.thread(thread).attached.is_none()
            && self.activity(thread) == Activity::Idle
    }

    /// Whether its candidate has passed the check that it has now.
    pub(super) fn has_passed(&mut self, no: JobNo) -> bool {
        let (job, settings) = self.job_settings(no);
        job.passed.as_ref() == Some(&job.check(settings))
    }

    /// Whether it is known not to land as soon as it passes, so that no other job may build on it.
    fn rides_alone(&mut self, no: JobNo) -> bool {
        let (job, settings) = self.job_settings(no);
        match job.land(settings) {
            LandMode::Branch => true,
            LandMode::Ask => !job.approved,
            LandMode::Auto => job.needs_review(settings),
        }
    }

    fn advance(&mut self, no: JobNo) {
        let (is_alone, target) = (self.rides_alone(no), self.job(no).base.target.clone());
        let last = self.backlog_of(no).train(&target).last().copied().filter(|_| !is_alone);
        if last.is_none() && self.has_passed(no) {
            // If the target has moved since, the landing says so.
            if !is_alone {
                self.join_train(no);
            }
            self.set_stage(no, Stage::Passed, None);
            return self.judge(no);
        }
        let onto = match last.map(|last| &self.job(last).candidate) {
            Some(None) => return,
            ahead => ahead.and_then(Option::as_ref).map(|ahead| ahead.commit.clone()),
        };
        let (job, settings) = self.job_settings(no);
        let (project, max_checks) = (job.project.clone(), settings.max_checks as usize);
        let (with_patch, accept_unmarked) = (job.needs_review(settings), job.approved);
        let title = job.title.clone();
        let slots = &mut self.backlog(&project).slots;
        if slots.len() >= max_checks {
            return;
        }
        let slot = (0..).find(|slot| !slots.contains(slot)).expect("one is free");
        slots.insert(slot);
        self.change_job(no, |job| (job.candidate, job.passed) = (None, None));
        self.set_stage(no, Stage::Making, None);
        if !is_alone {
            self.join_train(no);
        }
        let summary = head(&self.last_words(no), MAX_SUMMARY_BYTES).into();
        let job = self.begin_operation(no);
        self.core.jobs.claims.insert(job.operation, Claim::CheckSlot { project, slot });
        self.perform(JobEffect::MakeCandidate {
            job,
            onto,
            title,
            summary,
            with_patch,
            accept_unmarked,
        });
    }

    pub(super) fn join_train(&mut self, no: JobNo) {
        let target = self.job(no).base.target.clone();
        self.backlog_of(no).trains.entry(target).or_default().push(no);
    }

    /// Its place in its target's train, from 0.
    pub(super) fn place_in_train(&mut self, no: JobNo) -> Option<usize> {
        let target = self.job(no).base.target.clone();
        self.backlog_of(no).train(&target).iter().position(|&other| other == no)
    }

    /// The job on whose candidate this one's is made, unless that has landed.
    fn ahead_of(&mut self, no: JobNo) -> Option<JobNo> {
        let before = self.place_in_train(no)?.checked_sub(1)?;
        let target = self.job(no).base.target.clone();
        Some(self.backlog_of(no).train(&target)[before])
    }

    /// Takes a job out of its train. Unless it has landed, all that was built on it is void.
    pub(super) fn leave_train(&mut self, no: JobNo) {
        let Some(place) = self.place_in_train(no) else { return };
        let job = self.job(no);
        let (name, target, has_landed) =
            (job.name.clone(), job.base.target.clone(), job.stage == Stage::Landed);
        let trains = &mut self.backlog_of(no).trains;
        let train = trains.get_mut(&target).expect("it is in that train");
        let left: Vec<JobNo> =
            train.drain(place..if has_landed { place + 1 } else { train.len() }).collect();
        trains.retain(|_, train| !train.is_empty());
        if place > 0 && !matches!(self.job(no).stage, Stage::Behind { failed: true, .. }) {
            // Its candidate holds work that may never land.
            self.change_job(no, |job| (job.candidate, job.passed) = (None, None));
        }
        let note = format!("{name} left the queue, so it is checked again without it.");
        for ahead in left {
            if ahead != no {
                self.requeue(ahead, Some(note.clone()));
            }
            for behind in self.backlog_of(no).waiting_behind(ahead) {
                match self.job(behind).stage {
                    // What it was checked on is the target now, so the failure is its own.
                    Stage::Behind { failed: true, .. } if has_landed => {
                        self.return_with_target(behind, Return::FailedCheck);
                    }
                    _ => self.requeue(behind, (!has_landed).then(|| note.clone())),
                }
            }
        }
    }

    /// Gives up what an operation held.
    pub(super) fn release(&mut self, operation: Operation) {
        match self.core.jobs.claims.remove(&operation) {
            Some(Claim::CheckSlot { project, slot }) => {
                self.backlog(&project).slots.remove(&slot);
                self.core.jobs.needs_advance.insert(project);
            }
            Some(Claim::Files(thread)) => self.unlock_files(thread),
            None => {}
        }
    }

    pub(crate) fn candidate_made(
        &mut self,
        operation: Operation,
        result: Result<CandidateOutcome, Obstacle>,
    ) {
        let no = operation.job;
        let claim = self.core.jobs.claims.get(&operation);
        let slot = claim.and_then(Claim::slot);
        self.release(operation);
        let (Some(Stage::Making), Some(slot)) = (self.awaiting(operation), slot) else { return };
        match result {
            Ok(CandidateOutcome::Made { candidate, files, patch }) => {
                self.check(no, slot, candidate, Change { files, patch });
            }
            Ok(CandidateOutcome::Empty) => self.changed_nothing(no),
            Ok(CandidateOutcome::Conflict(_)) => self.return_with_target(no, Return::Conflict),
            Ok(CandidateOutcome::Overlaps) => match self.ahead_of(no) {
                Some(ahead) => self.set_stage(no, Stage::Behind { ahead, failed: false }, None),
                None => self.requeue(no, None),
            },
            Ok(CandidateOutcome::Markers(paths)) => self.return_for_markers(no, &paths),
            Ok(CandidateOutcome::Unresolved(paths)) => {
                self.wait_for_person(no, Wait::Unresolved, crate::summary::listed(&paths));
            }
            Err(Obstacle(cause)) => self.wait_for_person(no, Wait::Obstacle, cause),
        }
    }

    fn check(&mut self, no: JobNo, slot: u32, candidate: Candidate, change: Change) {
        let size = ChangeSize {
            files: change.files.len() as u32,
            insertions: change.files.iter().map(|file| file.insertions).sum(),
            deletions: change.files.iter().map(|file| file.deletions).sum(),
        };
        self.batch.put(keys::part(no, Part::Change), &change);
        let (job, settings) = self.job_settings(no);
        let (command, timeout_ms) = (job.check(settings), settings.check_timeout_ms);
        let (commit, project) = (candidate.commit.clone(), job.project.clone());
        self.change_job(no, |job| {
            (job.candidate, job.size, job.checking) = (Some(candidate), size, command.clone());
        });
        if command.is_empty() {
            return self.pass(no, None);
        }
        self.set_stage(no, Stage::Checking, None);
        let job = self.begin_operation(no);
        self.backlog(&project).slots.insert(slot);
        self.core.jobs.claims.insert(job.operation, Claim::CheckSlot { project, slot });
        self.perform(JobEffect::Check { job, commit, slot, command, timeout_ms });
    }

    pub(crate) fn checked(&mut self, operation: Operation, result: Result<CheckOutcome, Obstacle>) {
        let (no, now) = (operation.job, self.env.now);
        self.release(operation);
        if self.awaiting(operation) != Some(Stage::Checking) {
            return;
        }
        let CheckOutcome { passed, status, output } = match result {
            Ok(outcome) => outcome,
            Err(Obstacle(cause)) => return self.wait_for_person(no, Wait::Obstacle, cause),
        };
        let job = self.job(no);
        let commit = job.candidate.as_ref().expect("it was checked").commit.clone();
        let output = crate::summary::tail(&output, MAX_OUTPUT_BYTES).into();
        let record =
            CheckRecord::new(command_line(&job.checking), commit, passed, status, output, now);
        self.batch.put(keys::part(no, Part::Check), &record);
        match self.ahead_of(no) {
            _ if passed => self.pass(no, Some("Its check passed.".into())),
            Some(ahead) => self.set_stage(no, Stage::Behind { ahead, failed: true }, None),
            None => self.return_with_target(no, Return::FailedCheck),
        }
    }

    fn pass(&mut self, no: JobNo, note: Option<String>) {
        self.change_job(no, |job| job.passed = Some(std::mem::take(&mut job.checking)));
        self.set_stage(no, Stage::Passed, note);
        self.judge(no);
    }
}
