//! Follows jobs until none of them can go on, with a line for each step and a bar for them all.

use std::collections::{HashMap, HashSet};
use std::io::Write;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use rouse_api::method::{GetJob, GetStatus, JobDetails, ListJobs};
use rouse_api::{Job, JobHistoryEntry, JobState, PublishState, Timestamp};
use rouse_client::{Connection, Follower, Next};
use unicode_width::UnicodeWidthStr;

use crate::output::jobs::{state_style, tally};
use crate::output::out::{DIM, paint};
use crate::output::text::one_line;
use crate::output::time::clock;

/// The most jobs that are read one by one. More are cheaper to list.
const MAX_SINGLE_READS: usize = 8;
const MAX_PAUSE: Duration = Duration::from_secs(2);

pub struct JobWatcher {
    pub follower: Follower,
    /// The jobs are as they were after this event, or newer.
    pub sequence: u64,
    jobs: Vec<Job>,
    index_by_id: HashMap<String, usize>,
    /// Selects the jobs that are watched too, once they are added.
    joining: Option<ListJobs>,
    /// Earlier steps are not shown.
    since: Timestamp,
    last_shown: HashMap<String, JobHistoryEntry>,
}

impl JobWatcher {
    pub fn new(
        mut connection: Connection,
        jobs: Vec<Job>,
        joining: Option<ListJobs>,
        since: Timestamp,
    ) -> anyhow::Result<Self> {
        let sequence = connection.call(&GetStatus {})?.sequence;
        let mut watcher = Self {
            follower: Follower::new(connection, None, sequence),
            sequence,
            jobs: Vec::new(),
            index_by_id: HashMap::new(),
            joining,
            since,
            last_shown: HashMap::new(),
        };
        jobs.into_iter().for_each(|job| watcher.record(job));
        Ok(watcher)
    }

    pub fn jobs(&self) -> &[Job] {
        &self.jobs
    }

    /// Returns when every job has finished or stalled. Only a read says whether one has stalled,
    /// so events serve only as the sign to read again.
    pub fn until_settled(&mut self, progress: &mut dyn Write) -> anyhow::Result<()> {
        let bar = progress_bar();
        loop {
            let began = Instant::now();
            let steps = self.refresh()?;
            let cost = began.elapsed();
            // A closed stream does not end the wait.
            let _ = bar.suspend(|| progress.write_all(steps.as_bytes()));
            if self.jobs.iter().all(|job| is_over(job) || job.stalled) {
                return Ok(());
            }
            bar.set_length(self.jobs.len() as u64);
            bar.set_position(self.jobs.iter().filter(|job| job.state.is_finished()).count() as u64);
            bar.set_message(tally(&self.jobs));
            // The pause grows with the cost of a refresh, so a long backlog is not slowed down.
            std::thread::sleep(MAX_PAUSE.min(4 * cost));
            self.await_change()?;
        }
    }

    /// Reads the unfinished jobs again, and returns a line for each step that they have taken.
    fn refresh(&mut self) -> anyhow::Result<String> {
        self.sequence = self.follower.call(&GetStatus {})?.sequence;
        let mut steps = Vec::new();
        for job_id in self.list_changed()? {
            let JobDetails { job, mut history, .. } = self.follower.call(&GetJob { job_id })?;
            let shown = self.last_shown.get(&job.id);
            let next = history.iter().rposition(|it| Some(it) == shown).map_or(0, |at| at + 1);
            self.last_shown.extend(history.last().map(|last| (job.id.clone(), last.clone())));
            let unseen = history.drain(next..).filter(|step| step.at >= self.since);
            steps.extend(unseen.map(|step| (job.name.clone(), step)));
            self.record(job);
        }
        steps.sort_by_key(|(_, step)| step.at);
        let width = self.jobs.iter().map(|job| job.name.width()).max().unwrap_or(0);
        Ok(steps.iter().map(|(name, step)| step_line(name, width, step)).collect())
    }

    /// The ids of the jobs that may have taken a step. The others are brought up to date.
    fn list_changed(&mut self) -> anyhow::Result<Vec<String>> {
        let open = self.jobs.iter().filter(|job| !is_over(job));
        let mut changed: HashSet<_> = open.map(|job| job.id.clone()).collect();
        if self.joining.is_some() || changed.len() > MAX_SINGLE_READS {
            let states = Some(JobState::UNFINISHED.into());
            let filter = ListJobs { states, ..self.joining.clone().unwrap_or_default() };
            for job in self.follower.jobs(filter)?.jobs {
                let known = self.index_by_id.get(&job.id).map(|&index| &self.jobs[index]);
                if known.is_some_and(|it| (it.state, it.updated_at) == (job.state, job.updated_at))
                {
                    changed.remove(&job.id);
                    self.record(job);
                } else if known.is_some() || self.joining.is_some() {
                    changed.insert(job.id);
                }
            }
        }
        let mut changed = Vec::from_iter(changed);
        changed.sort_by_key(|id| self.index_by_id.get(id).copied().unwrap_or(usize::MAX));
        Ok(changed)
    }

    fn await_change(&mut self) -> anyhow::Result<()> {
        while let Next::Event(event) = self.follower.next(None)? {
            let is_text = matches!(event.r#type.as_str(), "message.updated" | "node.updated");
            if !is_text && event.sequence > self.sequence {
                break;
            }
        }
        Ok(())
    }

    fn record(&mut self, job: Job) {
        let index = *self.index_by_id.entry(job.id.clone()).or_insert(self.jobs.len());
        match self.jobs.get_mut(index) {
            Some(known) => *known = job,
            None => self.jobs.push(job),
        }
    }
}

fn is_over(job: &Job) -> bool {
    job.state.is_finished() && job.publish != Some(PublishState::Running)
}

fn step_line(name: &str, width: usize, step: &JobHistoryEntry) -> String {
    let (time, padding) = (paint(DIM, &clock(step.at)), " ".repeat(width - name.width()));
    let name = paint(state_style(step.state), name);
    format!("{time}  {name}{padding}  {}\n", one_line(&step.text, 200))
}

/// It is drawn only if standard error is a terminal.
fn progress_bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {bar:20} {pos}/{len}  {wide_msg}");
    let style = style.expect("a valid template").progress_chars("━╸─");
    let bar = ProgressBar::new(1).with_style(style).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}
