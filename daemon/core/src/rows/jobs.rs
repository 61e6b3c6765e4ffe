//! The keys and typed reads of jobs and schedules. Each key is `j`, and then:
//!
//! | Key | Value |
//! |---|---|
//! | `j` job | [`Job`] |
//! | `o` job ... | all else that belongs to that job: see [`Part`] |
//! | `s` state, 0, job | nothing: it is in that state |
//! | `u` job | nothing: its `publish` is running |
//! | `n` name, 0, job | nothing: it has that name |
//! | `k` project, 0, key | [`JobKey`] |
//! | `t` job | the [`Template`] of the command that added that job first |
//! | `p` project | [`Project`] |
//! | `w` name | [`Schedule`] |

use rouse_api::{JobState, Refusal};

use super::{Key, Tables, key};
use crate::JobNo;
use crate::model::{Change, CheckRecord, HistoryEntry, Job, JobKey, Project, Schedule, Template};
use crate::refusals::job_not_found;

/// The kinds of row that belong to a job.
#[derive(Clone, Copy)]
#[repr(u8)]
pub(crate) enum Part {
    Check = b'c',
    /// Marks a job that comes after it. Keyed by that job.
    Dependent = b'd',
    Change = b'f',
    /// Keyed by the entry's number.
    History = b'h',
    /// Plain text.
    Prompt = b'p',
}

fn key_of(kind: u8, parts: &[&[u8]]) -> Key {
    [&[key::JOBS, kind], &parts.concat()[..]].concat()
}

pub(crate) fn job(no: JobNo) -> Key {
    key_of(b'j', &[&no.0.to_be_bytes()])
}

pub(crate) fn parts(no: JobNo) -> Key {
    key_of(b'o', &[&no.0.to_be_bytes()])
}

pub(crate) fn part(no: JobNo, part: Part) -> Key {
    [parts(no), vec![part as u8]].concat()
}

pub(crate) fn numbered_part(no: JobNo, kind: Part, number: u32) -> Key {
    [&part(no, kind)[..], &number.to_be_bytes()].concat()
}

pub(crate) fn in_state(state: JobState, no: JobNo) -> Key {
    key_of(b's', &[state.as_str().as_bytes(), &[0], &no.0.to_be_bytes()])
}

pub(crate) fn publishing(no: JobNo) -> Key {
    key_of(b'u', &[&no.0.to_be_bytes()])
}

pub(crate) fn name(name: &str, no: JobNo) -> Key {
    key_of(b'n', &[name.as_bytes(), &[0], &no.0.to_be_bytes()])
}

pub(crate) fn user_key(project: &str, key: &str) -> Key {
    key_of(b'k', &[project.as_bytes(), &[0], key.as_bytes()])
}

pub(crate) fn template(no: JobNo) -> Key {
    key_of(b't', &[&no.0.to_be_bytes()])
}

pub(crate) fn project(project: &str) -> Key {
    key_of(b'p', &[project.as_bytes()])
}

pub(crate) fn schedule(name: &str) -> Key {
    key_of(b'w', &[name.as_bytes()])
}

const FIRST: JobNo = JobNo(0);
const LAST: JobNo = JobNo(u32::MAX);

fn job_of((key, _): (Key, Vec<u8>)) -> JobNo {
    JobNo(key::number(&key, 0))
}

impl<'a> Tables<'a> {
    pub fn job(self, no: JobNo) -> Option<Job> {
        self.get(&job(no))
    }

    /// The job with this id, or the latest with this name.
    pub fn find_job(self, reference: &str) -> Result<Job, Refusal> {
        let found = match JobNo::parse(reference) {
            Some(no) => self.job(no),
            None => self.jobs_named(reference).next(),
        };
        found.ok_or_else(|| job_not_found(reference))
    }

    /// Latest first.
    pub(crate) fn jobs_named(self, wanted: &str) -> impl Iterator<Item = Job> + use<'a> {
        self.numbers_named(wanted).filter_map(move |no| self.job(no))
    }

    /// Latest first.
    pub(crate) fn numbers_named(self, wanted: &str) -> impl Iterator<Item = JobNo> + use<'a> {
        self.scan_back(name(wanted, FIRST)..name(wanted, LAST)).map(job_of)
    }

    pub(crate) fn jobs_from(self, first: JobNo) -> impl Iterator<Item = Job> + 'a {
        self.scan(job(first)..job(LAST)).map_while(move |(key, row)| self.parse(&key, &row))
    }

    /// Latest first.
    pub(crate) fn jobs_before(self, end: JobNo) -> impl Iterator<Item = Job> + 'a {
        self.scan_back(job(FIRST)..job(end)).map_while(move |(key, row)| self.parse(&key, &row))
    }

    pub(crate) fn jobs_in(self, state: JobState, first: JobNo) -> impl Iterator<Item = JobNo> + 'a {
        self.scan(in_state(state, first)..in_state(state, LAST)).map(job_of)
    }

    /// The folders of the projects that start no jobs.
    pub(crate) fn paused_projects(self) -> impl Iterator<Item = String> + 'a {
        let prefix = project("").len();
        self.scan(key::under(project(""))).filter_map(move |(key, row)| {
            let project: Project = self.parse(&key, &row)?;
            project.paused.then(|| String::from_utf8_lossy(&key[prefix..]).into())
        })
    }

    pub(crate) fn open_jobs(self) -> impl Iterator<Item = Job> + 'a {
        let unfinished = JobState::UNFINISHED.into_iter().flat_map(move |s| self.jobs_in(s, FIRST));
        let publishing = self.scan(publishing(FIRST)..publishing(LAST)).map(job_of);
        unfinished.chain(publishing).filter_map(move |no| self.job(no))
    }

    /// The jobs that come directly after this one.
    pub(crate) fn dependents(self, no: JobNo) -> impl Iterator<Item = JobNo> + 'a {
        self.scan(key::under(part(no, Part::Dependent))).map(job_of)
    }

    pub(crate) fn job_key(self, project: &str, key: &str) -> Option<JobKey> {
        self.get(&user_key(project, key))
    }

    pub(crate) fn job_prompt(self, no: JobNo) -> String {
        String::from_utf8_lossy(&self.bytes(&part(no, Part::Prompt))).into()
    }

    pub(crate) fn last_check(self, no: JobNo) -> Option<CheckRecord> {
        self.get(&part(no, Part::Check))
    }

    pub(crate) fn job_change(self, no: JobNo) -> Change {
        self.get(&part(no, Part::Change)).unwrap_or_default()
    }

    pub(crate) fn job_history(self, no: JobNo) -> impl Iterator<Item = HistoryEntry> + 'a {
        let rows = self.scan(key::under(part(no, Part::History)));
        rows.map_while(move |(key, row)| self.parse(&key, &row))
    }

    pub fn template(self, no: JobNo) -> Option<Template> {
        self.get(&template(no))
    }

    pub(crate) fn project(self, folder: &str) -> Project {
        self.get(&project(folder)).unwrap_or_default()
    }

    pub(crate) fn schedules(self) -> impl Iterator<Item = Schedule> + 'a {
        self.scan(key::under(schedule(""))).map_while(move |(key, row)| self.parse(&key, &row))
    }
}
