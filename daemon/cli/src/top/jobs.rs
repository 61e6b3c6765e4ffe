//! The pane of jobs: its selection, and what its keys do.

use rouse_api::{Command, Job, UpdateJob};

use super::app::{App, Mode, Pane};
use super::message::Action;
use crate::output::jobs::by_urgency;

impl App {
    pub(super) fn list_jobs(&mut self, jobs: &[Job]) {
        let index = self.job_index();
        self.jobs = by_urgency(jobs).into_iter().cloned().collect();
        if self.focus == Pane::Jobs {
            // The selected job may have got a thread.
            self.select_job(self.job_index().or(index).unwrap_or(0));
        }
    }

    pub fn job_index(&self) -> Option<usize> {
        self.jobs.iter().position(|job| Some(&job.id) == self.selected_job.as_ref())
    }

    /// Selects that job, or the last if there are fewer, and its thread.
    pub(super) fn select_job(&mut self, index: usize) {
        let job = self.jobs.get(index).or(self.jobs.last());
        let row = job.and_then(|job| self.row_of(job));
        self.selected_job = job.map(|job| job.id.clone());
        if let Some(row) = row {
            self.select(row);
        }
    }

    fn row_of(&self, job: &Job) -> Option<usize> {
        self.find(job.thread_id.as_ref()?)
    }

    /// The job that the user is on, if it has no thread to show and to act on.
    pub fn job_without_thread(&self) -> Option<&Job> {
        let job = &self.jobs[self.job_index().filter(|_| self.focus == Pane::Jobs)?];
        self.row_of(job).is_none().then_some(job)
    }

    /// The job that the selected thread works for.
    pub fn job_of_thread(&self) -> Option<&Job> {
        let thread_id = &self.thread()?.thread.id;
        self.jobs.iter().find(|job| job.thread_id.as_ref() == Some(thread_id))
    }

    pub(super) fn act_on_job(&mut self, key: char) {
        let Some(job) = self.job_index().map(|index| &self.jobs[index]) else { return };
        let (job_id, name) = (job.id.clone(), &job.name);
        match key {
            'l' => self.mode = confirm_landing(job),
            'R' => {
                let done = format!("Retrying {name}.");
                self.submit_action(Action::new(Command::RetryJob { job_id }, done));
            }
            'c' => {
                let cancel =
                    Action::new(Command::CancelJob { job_id }, format!("Cancelled {name}."));
                let choices = vec![('y', "cancel it, and keep its work", cancel)];
                self.mode = Mode::Confirming(format!("Cancel {name}?"), choices);
            }
            _ => {
                let priority = job.priority.saturating_add(if key == '+' { 1 } else { -1 });
                let done = format!("The priority of {name} is {priority}.");
                let update = UpdateJob { job_id, priority: Some(priority), ..UpdateJob::default() };
                self.submit_action(Action::new(Command::UpdateJob(update.into()), done));
            }
        }
    }
}

pub(super) fn confirm_landing(Job { id, name, target, updated_at, .. }: &Job) -> Mode {
    let land = Action::new(
        Command::LandJob { job_id: id.clone(), if_updated_at: Some(*updated_at) },
        format!("Approved {name}."),
    );
    let choices = vec![('y', "land it once its check passes", land)];
    Mode::Confirming(format!("Land {name} on {target}?"), choices)
}
