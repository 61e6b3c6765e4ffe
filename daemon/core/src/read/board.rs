//! Jobs by state, and the projects that they may belong to.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use rouse_api::JobState;
use rouse_api::method::{Board, Column, GetBoard, Projects};

use super::Reader;
use crate::rows::key;
use crate::{CoreConfig, JobNo};

const DEFAULT_JOBS: u32 = 20;
const MAX_JOBS: u32 = 1_000;
/// How many of the latest jobs are asked for their project.
const RECENT_JOBS: usize = 200;
const FINISHED: [JobState; 4] =
    [JobState::Landed, JobState::Done, JobState::Failed, JobState::Cancelled];

impl Reader<'_> {
    pub fn board(&self, params: &GetBoard, config: &CoreConfig) -> Board {
        let limit = params.limit.unwrap_or(DEFAULT_JOBS).min(MAX_JOBS) as usize;
        let offset = params.offset.unwrap_or(0) as usize;
        let mut viewer = self.job_viewer(config);
        let states = JobState::UNFINISHED.into_iter().chain(FINISHED);
        let wanted = states.filter(|state| params.states.iter().all(|it| it.contains(state)));
        let columns = wanted.map(|state| {
            let numbers = self.column(state);
            let page = numbers.iter().skip(offset).take(limit);
            let jobs = page.filter_map(|&no| self.tables.job(no));
            let jobs = jobs.map(|job| viewer.full_view(&job)).collect();
            Column { state, total: numbers.len() as u64, jobs }
        });
        Board {
            sequence: self.tables.sequence(),
            columns: columns.collect(),
            paused: self.tables.paused_projects().collect(),
        }
    }

    fn column(&self, state: JobState) -> Vec<JobNo> {
        let mut numbers = Vec::from_iter(self.tables.jobs_in(state, JobNo(0)));
        let job = |no: &JobNo| self.tables.job(*no);
        match state {
            JobState::Ready => {
                numbers.sort_by_cached_key(|no| job(no).map(|it| Reverse(it.priority)))
            }
            JobState::Checking => numbers.sort_by_cached_key(|no| job(no).map(|it| it.queued)),
            _ if state.is_finished() => numbers.reverse(),
            _ => {}
        }
        numbers
    }

    pub fn projects(&self, config: &CoreConfig) -> Projects {
        let configured = config.projects.keys().map(|dir| dir.to_string_lossy().into_owned());
        let threads = self.tables.listed(vec![key::LISTED]).filter_map(|no| self.tables.thread(no));
        // A thread's project is a label, which need not be a folder.
        let of_threads = threads.map(|it| it.project).filter(|it| it.starts_with('/'));
        let of_jobs =
            self.tables.jobs_before(JobNo(u32::MAX)).take(RECENT_JOBS).map(|it| it.project);
        Projects {
            projects: BTreeSet::from_iter(configured.chain(of_threads).chain(of_jobs))
                .into_iter()
                .collect(),
        }
    }
}
