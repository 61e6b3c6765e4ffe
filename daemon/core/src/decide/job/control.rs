//! A person's commands to jobs.

use rouse_api::{Accepted, Command, ImportJobs, JobState, Refusal, RefusalCode, UpdateJob};

use super::add::{check_after, check_overrides, checked_agents, title_of};
use crate::decide::{Result, check_text, nonempty};
use crate::model::{Job, Overrides, Publish, Stage, Wait};
use crate::rows::jobs::{self as keys, Part};
use crate::{JobNo, Resolved, Step, ThreadNo};

/// The most jobs whose events say that their project was paused or resumed.
const ANNOUNCED: usize = 256;

impl Step<'_> {
    /// Applies a command about jobs or schedules.
    pub(crate) fn job_command(&mut self, command: Command, resolved: Resolved) -> Result<Accepted> {
        match command {
            Command::CreateJob(create) => {
                let (jobs, options) = (vec![create.job], create.options);
                let import = ImportJobs { jobs, options, ..ImportJobs::default() };
                let accepted = self.import_jobs(import, resolved)?;
                let name = accepted.jobs.iter().flatten().next().map(|job| job.name.clone());
                return Ok(Accepted { name, ..accepted });
            }
            Command::ImportJobs(import) => return self.import_jobs(*import, resolved),
            Command::AddSchedule(add) => return self.add_schedule(*add, resolved),
            Command::UpdateJob(update) => self.update_job(*update)?,
            Command::CancelJob { job_id } => self.cancel_job(&job_id)?,
            Command::RetryJob { job_id } => self.retry_job(&job_id)?,
            Command::LandJob { job_id, if_updated_at } => {
                self.check_unchanged(&job_id, if_updated_at)?;
                self.approve_job(&job_id)?;
            }
            Command::PauseJobs { .. } => self.set_paused(&project_of(resolved)?, true),
            Command::ResumeJobs { .. } => self.set_paused(&project_of(resolved)?, false),
            Command::RunSchedule { name } => self.run_schedule(&name)?,
            Command::PauseSchedule { name } => self.pause_schedule(&name, true)?,
            Command::ResumeSchedule { name } => self.pause_schedule(&name, false)?,
            Command::RemoveSchedule { name } => self.remove_schedule(&name)?,
            _ => unreachable!("it is about a thread"),
        }
        Ok(Accepted::default())
    }

    /// Refuses a command to a thread that would race with its job's landing.
    pub(crate) fn check_not_landing(&mut self, thread: ThreadNo) -> Result {
        let root = self.thread(thread).root();
        match self.thread(root).job.and_then(|no| self.core.jobs.loaded.get(&no)) {
            Some(job) if matches!(job.stage, Stage::Landing { .. }) => {
                Err(Refusal { code: RefusalCode::ThreadBusy, ..is_landing(job) })
            }
            _ => Ok(()),
        }
    }

    /// A person has stopped this thread, so the job that it works on must not land by itself.
    pub(crate) fn thread_stopped(&mut self, thread: ThreadNo) {
        let Some(no) = self.thread(thread).job else { return };
        let state = self.find_job(no).map(Job::state);
        if matches!(state, Some(JobState::Working | JobState::Checking | JobState::Reviewing)) {
            self.change_job(no, |job| job.approved = false);
            self.wait_for_person(no, Wait::Stopped, String::new());
        }
    }

    /// The job that `reference` names, if a command may still change it.
    fn changeable_job(&self, reference: &str) -> Result<Job> {
        let job = self.tables().find_job(reference)?;
        match job.stage {
            Stage::Landing { .. } => Err(is_landing(&job)),
            Stage::Landed => Err(wrong_state(&job, "has landed", "add a new job for further work")),
            _ => Ok(job),
        }
    }

    /// Refuses a yes to a job that has moved on since the person saw it.
    fn check_unchanged(&self, reference: &str, seen: Option<rouse_api::Timestamp>) -> Result {
        let job = self.tables().find_job(reference)?;
        if seen.is_some_and(|seen| seen.0 != job.updated_at) {
            return Err(wrong_state(&job, "has changed since you saw it", "look at it again"));
        }
        Ok(())
    }

    fn update_job(&mut self, update: UpdateJob) -> Result {
        let job = self.changeable_job(&update.job_id)?;
        let (no, old) = (job.no, job.overrides.clone());
        if job.thread.is_some()
            && (update.prompt.is_some() || update.after.is_some() || update.agents.is_some())
        {
            let hint = format!(
                "tell its agent with `rouse send {0}`, or change that with `rouse set {0}`",
                job.name
            );
            return Err(wrong_state(
                &job,
                "has started, so its prompt, order and agent are set",
                &hint,
            ));
        }
        update.prompt.as_ref().map_or(Ok(()), |prompt| check_text("prompt", prompt))?;
        update.after.as_deref().map_or(Ok(()), check_after)?;
        let after = update.after.map(|it| self.checked_dependencies(&job, &it)).transpose()?;
        let agents = update.agents.map(checked_agents).transpose()?;
        let overrides = Overrides {
            land: update.land.or(old.land),
            check: nonempty(update.check.or(old.check)),
            fixes: update.fixes.or(old.fixes),
            reviewer: update.reviewer.or(old.reviewer),
            allow_empty: update.allow_empty.unwrap_or(old.allow_empty),
        };
        check_overrides(&overrides)?;

        if let Some(prompt) = update.prompt {
            self.batch.put_bytes(keys::part(no, Part::Prompt), prompt.into());
        }
        if let Some(after) = after {
            self.set_dependencies(no, after);
        }
        let title = update.title.map(|it| title_of(Some(&it), &self.tables().job_prompt(no)));
        let alters_outcome = overrides != job.overrides || title.is_some();
        self.change_job(no, |job| {
            job.priority = update.priority.unwrap_or(job.priority);
            job.overrides = overrides;
            agents.into_iter().for_each(|agents| job.agents = agents);
            if let Some(title) = title {
                // The title is in the commit.
                (job.title, job.passed) = (title, None);
            }
        });
        if let Some(thread) = job.thread {
            self.update_inherited(thread, update.priority, None);
        }
        self.announce(no);
        if alters_outcome {
            self.reconsider(no);
        }
        Ok(())
    }

    /// Lets a job go on if what it waited for is no longer needed, and ends a check that is.
    pub(super) fn reconsider(&mut self, no: JobNo) {
        let (job, settings) = self.job_settings(no);
        let goes_on = match job.stage {
            Stage::Checking if job.checking != job.check(settings) => {
                return self.requeue(no, None);
            }
            Stage::Behind { failed: true, .. } if job.checking != job.check(settings) => {
                return self.requeue(no, None);
            }
            Stage::Waiting { why: Wait::Ask, .. } => job.land(settings) != rouse_api::LandMode::Ask,
            Stage::Waiting { why: Wait::Empty, .. } => job.overrides.allow_empty,
            Stage::Reviewing | Stage::Waiting { why: Wait::NoVerdict, .. } => {
                !job.needs_review(settings)
            }
            _ => false,
        };
        if goes_on {
            self.join_queue(no, "Its settings changed.".into());
        }
    }

    fn cancel_job(&mut self, reference: &str) -> Result {
        let job = self.changeable_job(reference)?;
        match job.stage {
            Stage::Cancelled => return Ok(()),
            Stage::Done => return Err(wrong_state(&job, "is done", "there is nothing to cancel")),
            _ => {}
        }
        self.set_stage(job.no, Stage::Cancelled, Some("Cancelled.".into()));
        if let Some(thread) = job.thread {
            self.stop(thread);
        }
        Ok(())
    }

    fn retry_job(&mut self, reference: &str) -> Result {
        let job = self.tables().find_job(reference)?;
        if matches!(job.publish, Some(Publish::Failed(_))) {
            self.republish(job.no);
            return Ok(());
        }
        let Job { no, stage, work_complete, thread, .. } = self.changeable_job(reference)?;
        let needs_agent = match stage {
            Stage::Waiting { why: Wait::Empty | Wait::Unresolved, .. } => true,
            Stage::Failed { .. } | Stage::Cancelled | Stage::Waiting { .. } => !work_complete,
            _ => {
                let what = format!("is {}, so there is nothing to retry", job.state());
                return Err(wrong_state(
                    &job,
                    &what,
                    &format!("`rouse job show {}` says why", job.name),
                ));
            }
        };
        let note = "Retried.".to_owned();
        let Some(thread) = thread else {
            self.check_name(job.name.clone())?;
            self.change_job(no, |job| (job.fixes, job.base.stacked) = (0, false));
            self.set_stage(no, Stage::Pending, Some(note));
            return Ok(());
        };
        self.unarchive(thread)?;
        self.change_job(no, |job| job.fixes = 0);
        self.change_project(&job.project, |project| project.at_work = true);
        self.resume(thread);
        if !needs_agent {
            self.join_queue(no, note);
            return Ok(());
        }
        self.back_to_work(no, note);
        if self.loaded(thread).queue.is_empty() {
            let prompt = self.tables().job_prompt(no);
            let text = match self.thread(thread).prompted {
                true => format!("{CONTINUE}\n\n{prompt}"),
                false => prompt,
            };
            self.send_as_rouse(thread, text, "job");
        }
        Ok(())
    }

    /// Runs `publish` again, unless the project no longer has one.
    pub(super) fn republish(&mut self, no: JobNo) {
        if self.job_settings(no).1.publish.is_empty() {
            self.change_job(no, |job| job.publish = None);
            return self.announce(no);
        }
        self.publish(no);
    }

    fn approve_job(&mut self, reference: &str) -> Result {
        let job = self.tables().find_job(reference)?;
        let (no, name) = (job.no, &job.name);
        let is_archived = job.thread.map(|thread| self.thread(thread).archived_at.is_some());
        match job.state() {
            JobState::Landed => return Ok(()),
            JobState::Done => {
                return Err(wrong_state(
                    &job,
                    "is done, and needs no landing",
                    "merge its branch with git",
                ));
            }
            JobState::Working => {
                return Err(wrong_state(
                    &job,
                    "is still working",
                    &format!("`rouse job wait {name}` waits for it"),
                ));
            }
            _ if is_archived != Some(false) => {
                return Err(wrong_state(
                    &job,
                    "has no work to land",
                    &format!("`rouse job show {name}` says why"),
                ));
            }
            JobState::Checking => self.add_history(no, YES.into()),
            _ => {
                self.change_project(&job.project, |project| project.at_work = true);
                self.join_queue(no, YES.into());
            }
        }
        self.change_job(no, |job| (job.approved, job.work_complete) = (true, true));
        Ok(())
    }

    pub(super) fn set_paused(&mut self, folder: &str, paused: bool) {
        let was_paused = self.backlog(folder).project.paused;
        self.change_project(folder, |project| {
            project.paused = paused;
            project.failures *= u32::from(paused);
        });
        if paused != was_paused {
            let ready = self.backlog(folder).ready.iter().take(ANNOUNCED).map(|&(_, no)| no);
            ready.collect::<Vec<_>>().into_iter().for_each(|no| self.announce(no));
        }
    }
}

const YES: &str = "A person said to land it.";
const CONTINUE: &str = "[Rouse] The user asks you to go on with your task. Check what is already \
    done, and finish the rest. This was the task:";

fn project_of(resolved: Resolved) -> Result<String> {
    let missing = || {
        crate::decide::thread::settings::not_a_repository(&resolved.cwd)
            .hint("run this in the project's folder, or name that with -C DIR")
    };
    resolved.repository.as_ref().map(|it| it.project.clone()).ok_or_else(missing)
}

fn wrong_state(job: &Job, what: &str, hint: &str) -> Refusal {
    Refusal::new(RefusalCode::WrongJobState, format!("{} {what}.", job.name)).hint(hint)
}

fn is_landing(job: &Job) -> Refusal {
    let hint = format!("`rouse job wait {}` says in a moment whether it has landed", job.name);
    wrong_state(job, "is landing at this moment", &hint)
}
