//! How a job ends or comes to wait for a person, and the notices of that.

use crate::effect::{
    Effect, JobEffect, LandOutcome, Notification, NotificationKind, Obstacle, Operation,
};
use crate::model::{Job, Location, Publish, Stage, Wait, head};
use crate::summary::{excerpt, job_sentence, plural};
use crate::{JobNo, Step};

/// This many failures in a row pause a project.
const MAX_FAILURES: u32 = 3;
const MAX_DETAIL_BYTES: usize = 2 << 10;

impl Step<'_> {
    /// The stage is stored before the branch moves, so recovery asks again and learns the outcome.
    pub(super) fn land(&mut self, no: JobNo, on_branch: bool) {
        let thread = self.job_thread(no);
        if self.loaded(thread).locked {
            return self.set_stage(no, Stage::Queued, None);
        }
        self.set_stage(no, Stage::Landing { on_branch }, None);
        self.move_branch(no, on_branch);
    }

    pub(super) fn move_branch(&mut self, no: JobNo, on_branch: bool) {
        let candidate = self.job(no).candidate.clone().expect("it has passed");
        let job = self.begin_operation(no);
        self.hold_files(job.operation, job.location.thread);
        self.perform(match on_branch {
            true => JobEffect::KeepOnBranch { job, candidate },
            false => JobEffect::Land { job, candidate },
        });
    }

    pub(crate) fn landed(&mut self, operation: Operation, result: Result<LandOutcome, Obstacle>) {
        let no = operation.job;
        self.release(operation);
        let Some(Stage::Landing { on_branch }) = self.awaiting(operation) else { return };
        match result {
            Ok(LandOutcome::Landed) => {
                self.succeed(no, if on_branch { Stage::Done } else { Stage::Landed });
                if !self.job_settings(no).1.publish.is_empty() {
                    self.publish(no);
                }
            }
            Ok(LandOutcome::Stale) => self.went_stale(no),
            Err(Obstacle(cause)) => self.wait_for_person(no, Wait::Obstacle, cause),
        }
    }

    pub(super) fn changed_nothing(&mut self, no: JobNo) {
        self.change_job(no, |job| job.size = Default::default());
        let job = self.job(no);
        if job.overrides.allow_empty || job.approved {
            return self.succeed(no, Stage::Done);
        }
        let words = self.last_words(no);
        self.wait_for_person(no, Wait::Empty, words);
    }

    fn succeed(&mut self, no: JobNo, stage: Stage) {
        self.conclude(no, stage, NotificationKind::JobLanded);
        let thread = self.job_thread(no);
        let job = self.job(no);
        let (project, has_branch) =
            (job.project.clone(), job.stage == Stage::Done && job.candidate.is_some());
        self.change_project(&project, |it| (it.failures, it.succeeded) = (0, it.succeeded + 1));
        self.batch.remove(crate::rows::jobs::part(no, crate::rows::jobs::Part::Change));
        // A pull request's branch may get more work. An agent can begin a turn by itself, and a
        // halted thread may have messages or results that an archive would drop.
        let mut tree = self.core.threads.values().filter(|it| it.thread.root() == thread);
        if !has_branch && !tree.any(|loaded| loaded.has_work()) {
            self.archive_tree(thread, false);
        }
    }

    /// `cause` is the rest of a sentence.
    pub(super) fn fail(&mut self, no: JobNo, cause: String) {
        let cause = head(&cause, MAX_DETAIL_BYTES).into();
        self.conclude(no, Stage::Failed { cause }, NotificationKind::JobFailed);
        let folder = self.job(no).project.clone();
        self.change_project(&folder, |it| {
            (it.failures, it.failed) = (it.failures + 1, it.failed + 1)
        });
        let project = &self.backlog(&folder).project;
        if project.failures >= MAX_FAILURES && !project.paused {
            self.set_paused(&folder, true);
            let summary = format!(
                "{folder} is paused, because {MAX_FAILURES} jobs in a row failed. To go on: rouse \
                 job resume"
            );
            self.notify_of_project(&folder, NotificationKind::ProjectPaused, summary);
        }
    }

    pub(super) fn wait_for_person(&mut self, no: JobNo, why: Wait, detail: String) {
        let detail = head(detail.trim(), MAX_DETAIL_BYTES).into();
        self.conclude(no, Stage::Waiting { why, detail }, NotificationKind::JobNeedsReview);
    }

    /// Moves a job to a stage that the user is told of.
    fn conclude(&mut self, no: JobNo, stage: Stage, event: NotificationKind) {
        let thread = self.job_thread(no);
        let worktree = self.thread(thread).worktree.clone();
        let job = Job { stage: stage.clone(), ..self.job(no).clone() };
        let (summary, hint) = job_sentence(&job, worktree.and_then(|it| it.branch).as_deref());
        // In its own history, the sentence needs no subject.
        let mut note = summary[job.name.len()..].trim_start().to_owned();
        note[..1].make_ascii_uppercase();
        self.set_stage(no, stage, Some(note));
        let summary = match hint.filter(|_| !job.state().is_success()) {
            Some(hint) => format!("{summary} To go on: {hint}"),
            None => summary,
        };
        self.notify_of_job(no, event, summary);
    }

    fn notify_of_job(&mut self, no: JobNo, event: NotificationKind, summary: String) {
        let Job { thread, name, .. } = self.job(no).clone();
        let thread_id = thread.map(|thread| self.thread(thread).id.clone()).unwrap_or_default();
        self.batch.push_effect(Effect::Notify(Notification {
            event,
            thread_id,
            name,
            summary,
            request_id: None,
        }));
    }

    fn notify_of_project(&mut self, folder: &str, event: NotificationKind, summary: String) {
        let name = folder.rsplit('/').next().unwrap_or(folder).into();
        let notification =
            Notification { event, thread_id: String::new(), name, summary, request_id: None };
        self.batch.push_effect(Effect::Notify(notification));
    }

    /// Tells the user of each project in which the last job that could move has stopped.
    pub(crate) fn notify_of_finished_backlogs(&mut self) {
        for folder in self.core.jobs.touched.clone() {
            let backlog = self.backlog(&folder);
            if !backlog.project.at_work || !backlog.is_at_rest() {
                continue;
            }
            let counts = [
                (backlog.project.failed, "failed", "failed"),
                (backlog.waiting, "waits for review", "wait for review"),
                (backlog.blocked, "is blocked", "are blocked"),
            ];
            let mut parts =
                vec![plural(backlog.project.succeeded, "job succeeded", "jobs succeeded")];
            parts.extend(counts.iter().filter(|it| it.0 > 0).map(|it| plural(it.0, it.1, it.2)));
            let summary = format!(
                "The backlog of {folder} has finished: {}. See: rouse report",
                parts.join(", ")
            );
            self.change_project(&folder, |it| {
                (it.at_work, it.succeeded, it.failed) = (false, 0, 0)
            });
            self.notify_of_project(&folder, NotificationKind::BacklogFinished, summary);
        }
    }

    /// The command gets the job as clients see it, so it starts once the step is written back.
    pub(super) fn publish(&mut self, no: JobNo) {
        self.change_job(no, |job| job.publish = Some(Publish::Running));
        self.announce(no);
        let operation = self.next_operation(no);
        self.core.jobs.to_publish.push(operation);
    }

    pub(super) fn start_publishing(&mut self) {
        for operation in std::mem::take(&mut self.core.jobs.to_publish) {
            let job = &self.core.jobs.loaded[&operation.job];
            if job.publish != Some(Publish::Running) {
                continue;
            }
            let command = self.core.config.jobs(&job.project).publish.clone();
            let thread = self.template_of(job).thread;
            let location = Location { cwd: job.project.clone(), ..thread.location() };
            let job = Box::new(self.job_views([job.no].into_iter()).remove(0));
            self.perform(JobEffect::Publish { operation, location, command, job });
        }
    }

    pub(crate) fn published(&mut self, operation: Operation, result: Result<(), Obstacle>) {
        let no = operation.job;
        if self.awaiting(operation).is_none() || self.job(no).publish != Some(Publish::Running) {
            return;
        }
        let (publish, note) = match result {
            Ok(()) => (Publish::Published, "Published.".into()),
            Err(Obstacle(cause)) => {
                let name = &self.job(no).name;
                let summary = format!(
                    "{name} was not published: {} To go on: rouse job retry {name}",
                    excerpt(&cause)
                );
                self.notify_of_job(no, NotificationKind::JobNeedsReview, summary);
                let cause = head(&cause, MAX_DETAIL_BYTES);
                (Publish::Failed(cause.into()), format!("Not published: {cause}"))
            }
        };
        self.change_job(no, |job| job.publish = Some(publish));
        self.add_history(no, note);
        self.announce(no);
    }
}
