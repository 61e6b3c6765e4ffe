//! The ids that the daemon makes. Each spells out its record's key, so it needs no index.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A thread's key. It is never reused. Runs, tasks and items are numbered within their owner.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ThreadNo(pub u32);

impl fmt::Display for ThreadNo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl ThreadNo {
    pub fn run_id(self, run: u32) -> String {
        format!("r{self}-{run}")
    }

    pub fn task_id(self, task: u32) -> String {
        format!("t{self}-{task}")
    }

    pub(crate) fn attempt_id(self, run: u32, attempt: usize) -> String {
        format!("a{self}-{run}-{attempt}")
    }

    pub(crate) fn message_id(self, run: u32, item: u32) -> String {
        format!("m{self}-{run}-{item}")
    }

    pub(crate) fn node_id(self, run: u32, item: u32) -> String {
        format!("n{self}-{run}-{item}")
    }

    pub(crate) fn request_id(self, run: u32, item: u32) -> String {
        format!("q{self}-{run}-{item}")
    }
}

/// A job's key, in the order in which jobs were added. It is never reused.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct JobNo(pub u32);

impl JobNo {
    /// No name has a dot, so an id is never taken for one.
    pub fn id(self) -> String {
        format!("j.{}", self.0)
    }

    pub(crate) fn parse(id: &str) -> Option<Self> {
        parse('.', id.strip_prefix('j')?).map(|[job]| Self(job))
    }
}

pub fn parse_run(id: &str) -> Option<(ThreadNo, u32)> {
    parse('r', id).map(|[thread, run]| (ThreadNo(thread), run))
}

pub fn parse_task(id: &str) -> Option<(ThreadNo, u32)> {
    parse('t', id).map(|[thread, task]| (ThreadNo(thread), task))
}

pub(crate) fn parse_request(id: &str) -> Option<(ThreadNo, u32, u32)> {
    parse('q', id).map(|[thread, run, item]| (ThreadNo(thread), run, item))
}

/// Accepts only the canonical spelling: no sign, and no leading zero.
fn parse<const N: usize>(letter: char, id: &str) -> Option<[u32; N]> {
    let number = |digits: &str| digits.parse().ok().filter(|_| !digits.starts_with(['+', '0']));
    let numbers: Option<Vec<u32>> = id.strip_prefix(letter)?.split('-').map(number).collect();
    numbers?.try_into().ok()
}
