//! The open jobs in memory, indexed so that no decision looks at more than a few of them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use rouse_api::JobState;

use crate::effect::Operation;
use crate::model::{Job, Project, Schedule, Stage};
use crate::{JobNo, Tables, ThreadNo};

#[derive(Debug, Default)]
pub(crate) struct Jobs {
    /// Between steps, only the open jobs. A step loads others as it needs them.
    pub loaded: BTreeMap<JobNo, Box<Job>>,
    /// By project. A project with no open job and no operation is left out.
    pub backlogs: BTreeMap<String, Backlog>,
    /// What each operation holds until it is answered, even if its job has moved on.
    pub claims: BTreeMap<Operation, Claim>,
    pub schedules: BTreeMap<String, Schedule>,
    /// When each schedule next fires.
    pub timers: BTreeSet<(u64, String)>,

    // The fields below are empty between steps.
    /// The jobs to write back, and whether clients are told.
    pub dirty: BTreeMap<JobNo, bool>,
    /// Finished jobs that were read back.
    pub fetched: Vec<JobNo>,
    /// The projects whose merge queue may be able to move.
    pub needs_advance: BTreeSet<String>,
    pub touched: BTreeSet<String>,
    /// The `publish` commands that start once their jobs are written back.
    pub to_publish: Vec<Operation>,
}

#[derive(Debug)]
pub(crate) enum Claim {
    CheckSlot {
        project: String,
        slot: u32,
    },
    /// The lock on a thread's files.
    Files(ThreadNo),
}

impl Claim {
    pub fn slot(&self) -> Option<u32> {
        match *self {
            Self::CheckSlot { slot, .. } => Some(slot),
            Self::Files(_) => None,
        }
    }
}

/// One project's open jobs.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Backlog {
    pub project: Project,
    /// In the order in which they would start.
    pub ready: BTreeSet<(Reverse<i32>, JobNo)>,
    /// The jobs that take a place in `max_jobs`.
    pub working: u32,
    /// The working jobs that wait for a person, and so take none.
    pub asking: u32,
    /// The jobs that are checked or reviewed.
    pub checking: u32,
    /// The jobs that wait for review.
    pub waiting: u32,
    pub blocked: u32,
    /// The jobs that wait for a check slot, by their place in the merge queue.
    pub queued: BTreeSet<(u64, JobNo)>,
    /// Each job in [`Stage::Behind`], after the one that it waits for.
    pub behind: BTreeSet<(JobNo, JobNo)>,
    /// For each target, the jobs that will land on it, in order. Each one's candidate is made on
    /// top of the one before.
    pub trains: BTreeMap<String, Vec<JobNo>>,
    /// The check slots in use.
    pub slots: BTreeSet<u32>,
}

impl Jobs {
    pub fn load(tables: Tables) -> Self {
        let mut jobs = Self::default();
        for job in tables.open_jobs() {
            let new = || Backlog::new(tables.project(&job.project));
            jobs.backlogs.entry(job.project.clone()).or_insert_with(new).index(&job, true);
            jobs.loaded.insert(job.no, Box::new(job));
        }
        for schedule in tables.schedules() {
            jobs.timers.extend(schedule.timer());
            jobs.schedules.insert(schedule.name.clone(), schedule);
        }
        jobs
    }
}

impl Backlog {
    pub fn new(project: Project) -> Self {
        Self { project, ..Self::default() }
    }

    /// Adds a job to the indexes that its stage puts it in, or removes it from them.
    pub fn index(&mut self, job: &Job, present: bool) {
        fn mark<T: Ord>(set: &mut BTreeSet<T>, entry: T, present: bool) {
            let _ = if present { set.insert(entry) } else { set.remove(&entry) };
        }
        match job.stage {
            Stage::Queued => mark(&mut self.queued, (job.queued, job.no), present),
            Stage::Behind { ahead, .. } => mark(&mut self.behind, (ahead, job.no), present),
            _ => {}
        }
        let count = match job.state() {
            JobState::Ready => {
                return mark(&mut self.ready, (Reverse(job.priority), job.no), present);
            }
            JobState::Blocked => &mut self.blocked,
            JobState::Working if job.is_asking() => &mut self.asking,
            JobState::Working => &mut self.working,
            JobState::Checking | JobState::Reviewing => &mut self.checking,
            JobState::WaitingForReview => &mut self.waiting,
            _ => return,
        };
        *count = if present { *count + 1 } else { *count - 1 };
    }

    /// Whether the project's own limits let one more job start.
    pub fn has_room(&self, max_jobs: u32) -> bool {
        !self.project.paused && self.working < max_jobs && self.asking < max_jobs
    }

    /// Whether no job is under way or about to be.
    pub fn is_at_rest(&self) -> bool {
        self.ready.is_empty() && self.working + self.asking + self.checking == 0
    }

    pub fn is_empty(&self) -> bool {
        self.is_at_rest() && self.waiting + self.blocked == 0 && self.slots.is_empty()
    }

    pub fn train(&self, target: &str) -> &[JobNo] {
        self.trains.get(target).map_or(&[], Vec::as_slice)
    }

    /// The jobs that wait for `ahead` to leave the queue.
    pub fn waiting_behind(&self, ahead: JobNo) -> Vec<JobNo> {
        let range = (ahead, JobNo(0))..=(ahead, JobNo(u32::MAX));
        self.behind.range(range).map(|&(_, no)| no).collect()
    }
}
