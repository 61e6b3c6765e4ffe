//! Schedules. A firing and the schedule's next time are one commit, so it happens once.

use rouse_api::{Accepted, AddSchedule, FiringOutcome, NewJob, Refusal, RefusalCode, ScheduleWhat};

use super::add::check_line;
use super::calendar;
use crate::decide::thread::settings::check_spelling;
use crate::decide::{Result, check_size, check_text, invalid};
use crate::effect::{JobEffect, Obstacle, ScheduleOutcome};
use crate::model::{Action, Added, Firing, Location, Recipe, Schedule, When, head};
use crate::rows::jobs as keys;
use crate::summary::plural;
use crate::{Holder, JobNo, Resolved, Step, ThreadNo};

const MAX_SCHEDULES: usize = 1_000;
/// Every schedule is kept in memory.
const MAX_TEXT_BYTES: usize = 64 << 10;
const MAX_SUMMARY_BYTES: usize = 2 << 10;

impl Step<'_> {
    pub(super) fn add_schedule(
        &mut self,
        add: AddSchedule,
        resolved: Resolved,
    ) -> Result<Accepted> {
        let AddSchedule { name, when, what, r#if: condition, options } = add;
        self.check_room_for_schedule(&name)?;
        check_line("--if", &condition)?;
        let (when, first) = calendar::checked(when, self.env.now)?;
        let folder = resolved.repository.as_ref().map_or(&resolved.cwd, |it| &it.project).clone();
        let thread = self.template(options.thread.clone(), resolved.clone())?.thread;
        let location = Location { cwd: folder, ..thread.location() };
        let action = match what {
            ScheduleWhat::Job { job } => {
                let recipe = Box::new(self.recipe(options, resolved)?);
                self.job_action(recipe, job, &name)?
            }
            ScheduleWhat::Send { thread_id, text } => {
                check_text("message", &text)?;
                check_size("message", &text, MAX_TEXT_BYTES)?;
                Action::Send { thread: self.tables().thread_no(&thread_id)?, thread_id, text }
            }
            ScheduleWhat::Import { line } => {
                check_line("--import", &Some(line.clone()))?;
                Action::Import { recipe: Box::new(self.recipe(options, resolved)?), line }
            }
        };
        self.globals_mut().schedules_made += 1;
        let no = self.core.globals.schedules_made;
        self.retain_env(&location.env, Holder::Schedule(no));
        let schedule = Schedule::new(no, name.clone(), when, action, location, self.env.now);
        self.put_schedule(Schedule { condition, next_at: Some(first), ..schedule });
        Ok(Accepted { name: Some(name), ..Accepted::default() })
    }

    fn check_room_for_schedule(&self, name: &str) -> Result {
        check_spelling(name)?;
        let schedules = &self.core.jobs.schedules;
        if schedules.contains_key(name) {
            let message = format!("There is already a schedule named {name}.");
            Err(Refusal::new(RefusalCode::NameTaken, message)
                .hint(format!("choose another name, or free it with `rouse schedule rm {name}`")))
        } else if schedules.len() >= MAX_SCHEDULES {
            let message = format!("There are {MAX_SCHEDULES} schedules, which is the limit.");
            Err(Refusal::new(RefusalCode::LimitExceeded, message).hint("remove one"))
        } else {
            Ok(())
        }
    }

    fn job_action(&self, mut recipe: Box<Recipe>, job: NewJob, schedule: &str) -> Result<Action> {
        let NewJob { prompt, title, name, key, after, priority, agents, line: _ } = job;
        if key.is_some() || agents.is_some() {
            return Err(invalid("A schedule's job takes no `key` and no `agents`.")
                .hint("leave the key out, and give the agent in `options.thread`"));
        }
        check_size("prompt", &prompt, MAX_TEXT_BYTES)?;
        let name = name.unwrap_or_else(|| schedule.into());
        check_spelling(&name)?;
        recipe.after = after.unwrap_or(recipe.after);
        recipe.template.thread.priority = priority.unwrap_or(recipe.template.thread.priority);
        self.plan_jobs(&recipe, vec![NewJob { prompt: prompt.clone(), ..NewJob::default() }], &[])?;
        Ok(Action::Job { recipe, name, title, prompt })
    }

    fn put_schedule(&mut self, schedule: Schedule) {
        self.batch.put(keys::schedule(&schedule.name), &schedule);
        self.core.jobs.timers.extend(schedule.timer());
        self.core.jobs.schedules.insert(schedule.name.clone(), schedule);
    }

    /// Takes a schedule out of memory, until it is put back.
    fn take_schedule(&mut self, name: &str) -> Result<Schedule> {
        let schedule = self.core.jobs.schedules.remove(name).ok_or_else(|| {
            Refusal::new(
                RefusalCode::ScheduleNotFound,
                format!("There is no schedule {name:.100}."),
            )
            .hint("`rouse schedule ls` lists them")
        })?;
        if let Some(timer) = schedule.timer() {
            self.core.jobs.timers.remove(&timer);
        }
        Ok(schedule)
    }

    fn change_schedule(
        &mut self,
        name: &str,
        change: impl FnOnce(&mut Self, &mut Schedule),
    ) -> Result {
        let mut schedule = self.take_schedule(name)?;
        change(self, &mut schedule);
        self.put_schedule(schedule);
        Ok(())
    }

    pub(super) fn remove_schedule(&mut self, name: &str) -> Result {
        let Schedule { no, location, .. } = self.take_schedule(name)?;
        self.release_env(&location.env, Holder::Schedule(no));
        self.batch.remove(keys::schedule(name));
        Ok(())
    }

    pub(super) fn pause_schedule(&mut self, name: &str, paused: bool) -> Result {
        self.change_schedule(name, |step, schedule| {
            let is_resumed = std::mem::replace(&mut schedule.paused, paused) && !paused;
            if let Some(due) = schedule.next_at.filter(|&due| is_resumed && due <= step.env.now) {
                schedule.next_at = calendar::next_after(&schedule.when, due, step.env.now);
            }
        })
    }

    pub(super) fn run_schedule(&mut self, name: &str) -> Result {
        self.change_schedule(name, Self::fire)
    }

    pub(crate) fn fire_due_schedules(&mut self) {
        let now = self.env.now;
        while let Some((due, name)) =
            self.core.jobs.timers.first().filter(|it| it.0 <= now).cloned()
        {
            let change = |step: &mut Self, schedule: &mut Schedule| {
                (schedule.fired_for, schedule.next_at) =
                    (due, calendar::next_after(&schedule.when, due, now));
                step.fire(schedule);
            };
            self.change_schedule(&name, change).expect("it has a timer");
            // The next one reads the rows that this one has changed.
            self.finish();
        }
    }

    /// Brings forward each time that was reckoned by a clock which has since been set back.
    pub(crate) fn correct_schedules(&mut self) {
        let now = self.env.now;
        for (next, name) in self.core.jobs.timers.clone() {
            let Schedule { when, fired_for, .. } = &self.core.jobs.schedules[&name];
            let from = if let When::Every { .. } = when { now } else { *fired_for };
            if let Some(at) = calendar::next_after(when, from, now).filter(|&at| at < next) {
                self.change_schedule(&name, |_, it| it.next_at = Some(at)).expect("it has a timer");
            }
        }
    }

    pub(super) fn recover_schedules(&mut self) {
        self.correct_schedules();
        let running = self.core.jobs.schedules.values().filter(|it| it.is_running());
        let effects: Vec<JobEffect> = running.filter_map(commands_of).collect();
        effects.into_iter().for_each(|effect| self.perform(effect));
    }

    fn fire(&mut self, schedule: &mut Schedule) {
        if schedule.is_running() {
            return;
        }
        let (outcome, summary) =
            if let Some(what) = schedule.added.and_then(|it| self.unfinished(it)) {
                (FiringOutcome::Skipped, format!("Its last {what} is unfinished."))
            } else if let Some(effect) = commands_of(schedule) {
                self.perform(effect);
                (FiringOutcome::Running, "Its command is running.".into())
            } else {
                self.act(schedule, Vec::new(), &[])
            };
        schedule.last = Some(Firing::new(self.env.now, outcome, summary));
    }

    /// What to call it, if it is unfinished.
    fn unfinished(&mut self, added: Added) -> Option<String> {
        match added {
            Added::Job(no) => {
                let job = self.find_job(no).filter(|job| !job.state().is_finished())?;
                Some(format!("job, {},", job.name))
            }
            Added::Run(thread, run) => {
                let run = self.tables().run(thread, run)?;
                (!run.status.is_finished()).then(|| "message".into())
            }
        }
    }

    pub(crate) fn schedule_ran(&mut self, no: u32, result: Result<ScheduleOutcome, Obstacle>) {
        let mut schedules = self.core.jobs.schedules.values();
        let Some(found) = schedules.find(|it| it.no == no && it.is_running()) else { return };
        let name = found.name.clone();
        let change = |step: &mut Self, schedule: &mut Schedule| {
            let (outcome, summary) = match result {
                Ok(ScheduleOutcome::Proceed { jobs, ticked }) => step.act(schedule, jobs, &ticked),
                Ok(ScheduleOutcome::Skipped(status)) => (
                    FiringOutcome::Skipped,
                    format!("Its --if command did not succeed ({status})."),
                ),
                Err(Obstacle(cause)) => (FiringOutcome::Failed, cause),
            };
            let at = schedule.last.as_ref().map_or(step.env.now, |last| last.at);
            schedule.last =
                Some(Firing::new(at, outcome, head(&summary, MAX_SUMMARY_BYTES).into()));
        };
        self.change_schedule(&name, change).expect("it was just found");
    }

    /// Does what a schedule is for. `imported` is the output of its command.
    fn act(
        &mut self,
        schedule: &mut Schedule,
        imported: Vec<NewJob>,
        ticked: &[String],
    ) -> (FiringOutcome, String) {
        schedule.firings += 1;
        let acted = match &schedule.action {
            Action::Job { recipe, name, title, prompt } => {
                let name = self.check_name(format!("{name}-{}", schedule.firings)).ok();
                let job = NewJob {
                    name,
                    title: title.clone(),
                    prompt: prompt.clone(),
                    ..NewJob::default()
                };
                self.plan_jobs(recipe, vec![job], &[]).map(|plan| {
                    let summary = format!("Added the job {}.", plan.results[0].name);
                    self.add_jobs(recipe.template.clone(), plan);
                    (Some(Added::Job(JobNo(self.core.globals.jobs_made))), summary)
                })
            }
            Action::Import { recipe, .. } => self.plan_jobs(recipe, imported, ticked).map(|plan| {
                let added = plan.results.iter().filter(|job| job.added).count() as u32;
                self.add_jobs(recipe.template.clone(), plan);
                (None, format!("Added {}.", plural(added, "job", "jobs")))
            }),
            Action::Send { thread, text, .. } => self.send_on_schedule(*thread, text),
        };
        match acted {
            Ok((added, summary)) => {
                schedule.added = added;
                (FiringOutcome::Fired, summary)
            }
            Err(refusal) => (FiringOutcome::Failed, Obstacle::from(refusal).0),
        }
    }

    fn send_on_schedule(&mut self, no: ThreadNo, text: &str) -> Result<(Option<Added>, String)> {
        if !self.exists(no) {
            let refusal = Refusal::new(RefusalCode::ThreadNotFound, "Its thread was deleted.");
            return Err(refusal.hint("remove the schedule"));
        }
        self.check_not_archived(no)?;
        self.check_not_landing(no)?;
        self.check_room(no)?;
        let run = self.send_as_rouse(no, text.into(), "schedule");
        Ok((Some(Added::Run(no, run)), format!("Queued a message for {}.", self.thread(no).name)))
    }
}

/// The commands that a firing runs before it acts, if there are any.
fn commands_of(schedule: &Schedule) -> Option<JobEffect> {
    let Schedule { no, name, location, condition, action, .. } = schedule;
    let import = if let Action::Import { line, .. } = action { Some(line.clone()) } else { None };
    (condition.is_some() || import.is_some()).then(|| JobEffect::RunSchedule {
        no: *no,
        name: name.clone(),
        location: location.clone(),
        condition: condition.clone(),
        import,
    })
}
