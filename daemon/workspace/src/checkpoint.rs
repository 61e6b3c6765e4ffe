//! The checkpoints around each run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use rouse_api::Refusal;
use rouse_core::model::Location;

use super::exact::Exact;
use super::git::Git;
use super::location::LocationExt;
use super::refs::{Name, Refs};
use super::repository::nearest_root;
use super::{Result, Workspaces};

const FIRST_PAUSE: Duration = Duration::from_secs(5 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(4 * 60 * 60);

/// Which of a run's two checkpoints is meant.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum When {
    Before,
    After,
}

/// Why no checkpoint was taken. The message is a notice for the user.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum CheckpointError {
    #[error(
        "No checkpoint was taken {} this turn. {cause}",
        if *when == When::Before { "before" } else { "after" }
    )]
    Failed { when: When, cause: Refusal },
    #[error(
        "The checkpoint was given up, since git took over {} seconds in {}. None is taken there \
         for {} min. Ignore large untracked files, or set `checkpoints = false` for the project.",
        limit.as_secs(), dir.display(), pause.as_secs() / 60
    )]
    TimedOut { dir: PathBuf, limit: Duration, pause: Duration },
    #[error(
        "No checkpoint was taken for this turn: git was too slow in {}. The next try is in {} min.",
        dir.display(), left.as_secs().div_ceil(60)
    )]
    Paused { dir: PathBuf, left: Duration },
}

impl Workspaces {
    /// Records the thread's files, if they are in a repository.
    pub async fn checkpoint(
        &self,
        location: &Location,
        run: u32,
        when: When,
    ) -> Result<(), CheckpointError> {
        let Some(top) = location.top() else { return Ok(()) };
        if let Some(skipped) = self.backoff.skip(&top, location, run) {
            return skipped;
        }
        let taking = self.take_checkpoint(location, &top, run, when);
        let Ok(taken) = tokio::time::timeout(self.backoff.limit, taking).await else {
            return Err(self.backoff.pause(top, location, run));
        };
        self.backoff.pauses().remove(&top);
        taken.map_err(|cause| CheckpointError::Failed { when, cause })
    }

    async fn take_checkpoint(
        &self,
        location: &Location,
        top: &Path,
        run: u32,
        when: When,
    ) -> Result<()> {
        let _thread = self.threads.lock(&location.key).await;
        let git = location.git(top);
        if let (Some(worktree), Some(_)) = (&location.worktree, &location.sandbox) {
            // A file that the agent has committed counts, even if it is ignored.
            super::worktree::own_branch(location, worktree).await?;
        }
        // Only the first checkpoint under this daemon has to look through all the thread's turns.
        let open = rouse_os::lock(&self.open_runs.0).remove(&location.key);
        let loading = async {
            let Some(open) = open else { return Refs::load(&git, location).await };
            let names = open.into_iter().chain([run]).flat_map(Name::of_run).chain([Name::First]);
            Refs::load_only(&git, location, &Vec::from_iter(names)).await
        };
        let ((tree, exact), mut refs) = tokio::try_join!(self.exact_tree(&git), loading)?;
        let exact = exact.save(&git).await?;
        refs.set_once(Name::First, &tree);
        refs.set(Name::Latest, &tree);
        // For a run whose end was missed, this is the closest checkpoint.
        let mut ended = refs.runs();
        ended.retain(|&other| other != run && refs.get(Name::After(other)).is_none());
        if when == When::After {
            ended.push(run);
        } else {
            // A run that is continued keeps its first checkpoint, unless it was rolled back.
            if refs.get(Name::Before(run)).is_none() || refs.get(Name::Undone(run)).is_some() {
                refs.set(Name::Before(run), &tree);
                refs.set_or_remove(Name::ExactBefore(run), exact.clone());
            }
            for name in [Name::After(run), Name::ExactAfter(run), Name::Undone(run)] {
                refs.remove(name);
            }
        }
        for run in ended {
            refs.set(Name::After(run), &tree);
            refs.set_or_remove(Name::ExactAfter(run), exact.clone());
        }
        refs.save().await?;
        self.open_runs.set(&location.key, (when == When::Before).then_some(run));
        Ok(())
    }

    /// The files on disk as a tree, and what that leaves out.
    pub(super) async fn exact_tree(&self, git: &Git) -> Result<(String, Exact)> {
        let index = self.snapshot(git).await?.index;
        tokio::try_join!(index.tree(), self.exact(&index))
    }

    /// Drops the checkpoints of `runs`, or all the thread's refs. Its branch stays.
    pub async fn forget(&self, location: &Location, runs: Option<&[u32]>) -> Result<()> {
        // Rouse 0.1 took checkpoints in every folder below a repository of dotfiles.
        let around = || nearest_root(Path::new(&location.cwd)).map(|top| location.git(top));
        let git = location.repository().ok().or_else(|| {
            around().filter(|_| location.worktree.is_none() && location.sandbox.is_none())
        });
        let Some(git) = git else { return Ok(()) };
        let _thread = self.threads.lock(&location.key).await;
        let mut refs = Refs::load(&git, location).await?;
        if runs.is_none() {
            refs.remove_all();
        }
        for &run in runs.unwrap_or_default() {
            if let (Some(_), Some(first)) = (refs.get(Name::Before(run)), refs.get(Name::First)) {
                refs.set_once(Name::Pruned, &first);
            }
            Name::of_run(run).into_iter().for_each(|name| refs.remove(name));
        }
        refs.save().await
    }
}

/// For each thread that has had a checkpoint, the run that lacks its second.
#[derive(Default)]
pub(super) struct OpenRuns(Mutex<HashMap<String, Option<u32>>>);

impl OpenRuns {
    const MAX_THREADS: usize = 10_000;

    fn set(&self, key: &str, run: Option<u32>) {
        let mut runs = rouse_os::lock(&self.0);
        if runs.len() >= Self::MAX_THREADS {
            runs.clear();
        }
        runs.insert(key.into(), run);
    }
}

/// Keeps a working tree where git is slow from delaying every turn.
pub(super) struct Backoff {
    pub limit: Duration,
    pauses: Mutex<HashMap<PathBuf, Pause>>,
}

struct Pause {
    since: Instant,
    length: Duration,
    /// The thread and run that last got a notice: one a run is enough.
    notified: (String, u32),
}

impl Default for Backoff {
    fn default() -> Self {
        Self { limit: Duration::from_secs(30), pauses: Mutex::default() }
    }
}

impl Backoff {
    fn pauses(&self) -> MutexGuard<'_, HashMap<PathBuf, Pause>> {
        rouse_os::lock(&self.pauses)
    }

    /// During a pause, returns the result that stands in for a checkpoint.
    fn skip(
        &self,
        top: &Path,
        location: &Location,
        run: u32,
    ) -> Option<Result<(), CheckpointError>> {
        let mut pauses = self.pauses();
        let pause = pauses.get_mut(top)?;
        let left = pause.length.checked_sub(pause.since.elapsed())?;
        let this = (location.key.clone(), run);
        if pause.notified == this {
            return Some(Ok(()));
        }
        pause.notified = this;
        Some(Err(CheckpointError::Paused { dir: top.into(), left }))
    }

    /// Begins a pause, twice as long as the last.
    fn pause(&self, top: PathBuf, location: &Location, run: u32) -> CheckpointError {
        let mut pauses = self.pauses();
        pauses.retain(|_, pause| pause.since.elapsed() < 2 * LONGEST_PAUSE);
        let length = pauses.get(&top).map_or(FIRST_PAUSE, |last| {
            // Threads that share a working tree time out together. That counts once.
            let again = last.since.elapsed() >= last.length;
            if again { LONGEST_PAUSE.min(2 * last.length) } else { last.length }
        });
        let notified = (location.key.clone(), run);
        pauses.insert(top.clone(), Pause { since: Instant::now(), length, notified });
        CheckpointError::TimedOut { dir: top, limit: self.limit, pause: length }
    }
}
