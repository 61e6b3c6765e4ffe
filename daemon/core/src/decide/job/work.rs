//! Starting a job's thread, and following what that thread's tree does.

use rouse_api::{HoldReason, JobState, Role, Status};

use crate::decide::thread::settings::isolate;
use crate::loaded::LoadedThread;
use crate::model::{Job, Message, Origin, Stage, Template, Thread, Wait};
use crate::{JobNo, Repository, Resolved, Step, ThreadNo};

/// What the threads of one tree are doing, from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Activity {
    Idle,
    /// A run is ending, or a thread waits for its tasks.
    Lingering,
    /// A run is under way or queued.
    Busy,
    /// A run waits for a person.
    Asking,
}

impl Activity {
    fn of(loaded: &LoadedThread) -> Self {
        let thread = &loaded.thread;
        let needs_resume = |reason| matches!(reason, HoldReason::Manual | HoldReason::Budget);
        let is_running = thread.active.is_some() && !loaded.is_parked();
        if thread.halted.is_some() {
            if thread.active.is_some() { Self::Lingering } else { Self::Idle }
        } else if loaded.active().is_some_and(|run| !run.pending_requests.is_empty())
            || (loaded.is_waiting()
                && !is_running
                && loaded.hold.is_some_and(|it| needs_resume(it.reason)))
        {
            Self::Asking
        } else if thread.active.is_some() || !loaded.queue.is_empty() {
            Self::Busy
        } else if loaded.has_work() {
            Self::Lingering
        } else {
            Self::Idle
        }
    }
}

impl Step<'_> {
    /// Makes a ready job's thread, and queues its prompt.
    pub(crate) fn start_job(&mut self, no: JobNo) -> ThreadNo {
        let base = self.base_of(no);
        let job = self.job(no).clone();
        // This frees its name for its thread.
        self.back_to_work(no, "Started.".into());
        let Template { thread, origin, worktrees, .. } = self.template_of(&job);
        let (first, fallbacks) = job.agents.split_first().expect("a job has an agent");
        let mut thread = Thread {
            title: Some(job.title.clone()),
            provider: first.instance_id.clone(),
            model: first.model.clone(),
            fallbacks: fallbacks.into(),
            priority: job.priority,
            job: Some(no),
            ..self.instantiate(thread, job.name.clone())
        };
        let repository = Some(Repository { top: origin, project: job.project.clone() });
        isolate(&mut thread, Resolved { repository, worktrees, ..Resolved::default() })
            .expect("it has a repository");
        thread.worktree.iter_mut().for_each(|worktree| worktree.job = Some(base.clone()));
        let (thread_no, now) = (thread.no, self.env.now);
        self.register(thread);
        self.change_job(no, |job| {
            (job.base, job.thread, job.started_at) = (base, Some(thread_no), Some(now));
        });
        let prompt = self.tables().job_prompt(no);
        self.send_as_rouse(thread_no, prompt, "job");
        thread_no
    }

    pub(super) fn template_of(&self, job: &Job) -> Template {
        self.tables().template(job.template).expect("a template stays as long as its jobs")
    }

    /// The next thread, with the settings of `template`.
    pub(super) fn instantiate(&self, template: Thread, name: String) -> Thread {
        let Thread { no, id, name, created_at, created_after, .. } =
            self.draft(None, name, String::new(), String::new(), String::new());
        Thread { no, id, name, created_at, created_after, ..template }
    }

    /// Queues a message that no person wrote, so it lifts no hold and resets no budget.
    pub(super) fn send_as_rouse(&mut self, no: ThreadNo, text: String, source: &str) -> u32 {
        // A settled thread would withhold the results of the tasks that this turn delegates.
        if self.thread(no).settled == Some(rouse_api::Settled::Settled) {
            self.thread_mut(no).settled = None;
        }
        let origin = Origin { id: None, by: Some("system".into()), source: Some(source.into()) };
        self.enqueue(no, Message { origin, ..Message::new(Role::User, text, self.env.now) }, None)
    }

    pub(super) fn activity(&self, root: ThreadNo) -> Activity {
        let tree = self.core.threads.values().filter(|loaded| loaded.thread.root() == root);
        tree.map(|loaded| Activity::of(loaded)).max().unwrap_or(Activity::Idle)
    }

    /// Brings the job that a root thread works on, or reviews, in line with its tree.
    pub(crate) fn follow_tree(&mut self, root: ThreadNo) {
        let thread = self.thread(root);
        let is_archived = thread.archived_at.is_some();
        if let Some(no) = thread.reviews {
            return self.follow_reviewer(no, root);
        }
        let Some(no) = thread.job else { return };
        let Some(job) = self.find_job(no) else { return };
        let (stage, state, project) = (job.stage.clone(), job.state(), job.project.clone());
        let activity = self.activity(root);
        match stage {
            Stage::Landed | Stage::Landing { .. } => {}
            _ if is_archived && state.is_finished() => {}
            _ if is_archived => {
                self.set_stage(no, Stage::Cancelled, Some("Its thread was archived.".into()));
            }
            // The agent must first be told of the merge.
            Stage::Returning(_) => {}
            Stage::Working { .. } if activity == Activity::Idle => self.work_ended(no, root),
            Stage::Working { asking } if asking != (activity == Activity::Asking) => {
                self.set_stage(no, Stage::Working { asking: !asking }, None);
            }
            Stage::Working { .. } => {}
            _ if activity >= Activity::Busy => {
                self.back_to_work(no, "Its thread got a message.".into());
                self.needs_reconcile.insert(root);
            }
            // It may have waited for its thread's files.
            _ if state == JobState::Checking => drop(self.core.jobs.needs_advance.insert(project)),
            _ => {}
        }
    }

    /// Its files are about to change, so all that was said of them is void.
    pub(super) fn back_to_work(&mut self, no: JobNo, note: String) {
        self.set_stage(no, Stage::Working { asking: false }, Some(note));
        self.change_job(no, |job| {
            (job.candidate, job.passed, job.publish) = (None, None, None);
            (job.approved, job.reviewed, job.work_complete) = (false, false, false);
        });
        let project = self.job(no).project.clone();
        self.change_project(&project, |project| project.at_work = true);
    }

    fn work_ended(&mut self, no: JobNo, root: ThreadNo) {
        let thread = self.thread(root);
        let (last, is_halted) = (thread.last_ended, thread.halted.is_some());
        let last = last.map(|run| self.run(root, run)).map(|it| (it.status, it.failure.clone()));
        match last {
            Some((_, Some(failure))) => {
                self.fail(no, format!("its turn failed: {}", failure.message))
            }
            Some((Status::Completed, _)) if !is_halted => {
                self.change_job(no, |job| job.work_complete = true);
                self.join_queue(no, "Its agent finished.".into());
            }
            _ => self.wait_for_person(no, Wait::Stopped, String::new()),
        }
    }

    /// The agent's answer in its last run.
    pub(super) fn last_words(&mut self, no: JobNo) -> String {
        let thread = self.job_thread(no);
        let Some(run) = self.thread(thread).last_ended else { return String::new() };
        let run = self.run(thread, run).clone();
        run.answer.map(|item| self.tables().message_text(thread, &run, item)).unwrap_or_default()
    }

    /// Whether a job's own notices stand in for those of this root thread.
    pub(crate) fn serves_a_job(&mut self, root: ThreadNo) -> bool {
        let Thread { job, reviews, .. } = *self.thread(root);
        let job = job.and_then(|no| self.find_job(no));
        reviews.is_some() || job.is_some_and(|job| job.stage != Stage::Landed)
    }
}
