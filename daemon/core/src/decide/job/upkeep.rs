//! Jobs after a restart, a change of the config, a deleted thread and a prune.

use crate::model::{Job, JobKey, Publish, Spent, Stage, Template, Thread};
use crate::rows::jobs as keys;
use crate::rows::key;
use crate::{Holder, JobNo, Step};

impl Step<'_> {
    /// Repeats what may have changed files, and begins every other check again.
    pub(crate) fn recover_jobs(&mut self) {
        for no in self.started_jobs() {
            let job = self.job(no).clone();
            match job.stage {
                Stage::Landing { on_branch } => {
                    if !on_branch {
                        self.join_train(no);
                    }
                    self.move_branch(no, on_branch);
                }
                Stage::Returning(_) => self.merge_target(no),
                Stage::Making | Stage::Checking | Stage::Passed | Stage::Behind { .. } => {
                    self.requeue(no, None);
                }
                _ if job.publish == Some(Publish::Running) => self.republish(no),
                _ => {}
            }
        }
        self.reconfigure_jobs();
        self.recover_schedules();
    }

    pub(crate) fn reconfigure_jobs(&mut self) {
        self.started_jobs().into_iter().for_each(|no| self.reconsider(no));
        self.slots_changed();
        let jobs = &mut self.core.jobs;
        jobs.needs_advance.extend(jobs.backlogs.keys().cloned());
    }

    fn started_jobs(&self) -> Vec<JobNo> {
        let started = self.core.jobs.loaded.values().filter(|job| job.stage != Stage::Pending);
        started.map(|job| job.no).collect()
    }

    /// A thread is being erased. Its job keeps what it spent.
    pub(crate) fn detach_from_job(&mut self, thread: &Thread) {
        let Some(no) = thread.job.or(thread.reviews) else { return };
        if self.find_job(no).is_some() {
            self.change_job(no, |job| {
                job.thread.take_if(|no| *no == thread.no);
                job.reviewers.retain(|&no| no != thread.no);
                job.spent = job.spent.plus(Spent::by(thread));
            });
        }
    }

    /// Prunes some of the jobs before `end` that ended before the time `before`. Returns where to
    /// go on, if there are more. Later jobs go first, since they keep those that they come after.
    pub(crate) fn prune_jobs(&mut self, end: JobNo, before: u64, limit: usize) -> Option<JobNo> {
        let jobs: Vec<Job> = self.tables().jobs_before(end).take(limit).collect();
        for job in &jobs {
            // A job with a thread may hold work, and a message may take it up again.
            if !job.is_open()
                && job.updated_at < before
                && job.thread.is_none()
                && self.tables().dependents(job.no).next().is_none()
            {
                self.erase_job(job);
            }
        }
        jobs.last().map(|job| job.no)
    }

    fn erase_job(&mut self, job: &Job) {
        let no = job.no;
        for dependency in &job.after {
            self.batch.remove(keys::numbered_part(dependency.no, keys::Part::Dependent, no.0));
        }
        self.batch.remove_all(self.env.rows, key::under(keys::parts(no)));
        for key in [keys::job(no), keys::in_state(job.state(), no), keys::name(&job.name, no)] {
            self.batch.remove(key);
        }
        if let Some(key) = &job.key {
            let is_unmerged =
                job.stage == Stage::Done && (job.candidate.is_some() || job.base.stacked);
            let landed = job.state().is_success() && !is_unmerged;
            let row = JobKey { landed, ..JobKey::new(no, job.name.clone()) };
            self.batch.put(keys::user_key(&job.project, key), &row);
        }
        match self.template_of(job) {
            Template { users: ..=1, thread, .. } => {
                self.batch.remove(keys::template(job.template));
                self.release_env(&thread.env, Holder::Job(job.template.0));
            }
            it => self
                .batch
                .put(keys::template(job.template), &Template { users: it.users - 1, ..it }),
        }
    }
}
