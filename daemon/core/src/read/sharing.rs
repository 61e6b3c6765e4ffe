//! Which threads work in the same folder.

use std::path::Path;

use rouse_api::RuntimeMode;

use super::Reader;
use crate::ThreadNo;
use crate::model::{Location, Run, Thread};
use crate::rows::key::{self, Owned};

impl Reader<'_> {
    /// The live threads whose directory is in `folder`.
    pub fn threads_in(&self, folder: &Path) -> Vec<Thread> {
        self.listed_in(key::LISTED, folder)
    }

    /// The worktrees of `top` and its descendants.
    pub fn worktrees_of(&self, top: ThreadNo) -> Vec<Location> {
        let threads = self.tables.tree(top).into_iter().filter_map(|no| self.tables.thread(no));
        threads.filter(|it| it.worktree.is_some()).map(|it| it.location()).collect()
    }

    /// The runs of other threads in `folder` that could write while any of `runs` was active.
    pub fn runs_beside(
        &self,
        thread: ThreadNo,
        runs: &[u32],
        folder: &Path,
    ) -> Vec<(Location, Vec<u32>)> {
        let period = |run: &Run| Some((run.started_at?, run.completed_at.unwrap_or(u64::MAX)));
        let own = runs.iter().filter_map(|&run| period(&self.tables.run(thread, run)?));
        let own = Vec::from_iter(own);
        let overlaps = |run: &Run| {
            let is_during = |(start, end)| own.iter().any(|own| start < own.1 && own.0 < end);
            run.mode != RuntimeMode::ReadOnly && period(run).is_some_and(is_during)
        };
        let others = [key::LISTED, key::ARCHIVED].map(|index| self.listed_in(index, folder));
        let others = others.into_iter().flatten().filter(|other| other.no != thread);
        let beside = others.map(|other| {
            let active = other.active.and_then(|run| self.tables.run(other.no, run));
            let runs = self.tables.every::<Run>(other.no, Owned::FinishedRun).chain(active);
            (other.location(), Vec::from_iter(runs.filter(overlaps).map(|run| run.no)))
        });
        beside.filter(|(_, runs)| !runs.is_empty()).collect()
    }

    fn listed_in(&self, index: u8, folder: &Path) -> Vec<Thread> {
        let threads = self.tables.listed(vec![index]).filter_map(|no| self.tables.thread(no));
        threads.filter(|thread| Path::new(&thread.cwd).starts_with(folder)).collect()
    }
}
