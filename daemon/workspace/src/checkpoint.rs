//! The checkpoints around each run.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::refs::{Name, Refs};
use super::{Place, Result, Workspaces};

const FIRST_PAUSE: Duration = Duration::from_secs(5 * 60);
const LONGEST_PAUSE: Duration = Duration::from_secs(4 * 60 * 60);

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum When {
    Before,
    After,
}

impl Workspaces {
    /// Records the thread's files. The error is a notice for the user.
    pub async fn checkpoint(&self, place: &Place, run: u32, when: When) -> Result<(), String> {
        let Some(top) = place.top() else { return Ok(()) };
        if let Some(skipped) = self.pace.skip(&top, place, run) {
            return skipped;
        }
        let taking = self.take_checkpoint(place, &top, run, when);
        let Ok(taken) = tokio::time::timeout(self.pace.limit, taking).await else {
            return Err(self.pace.pause(top, place, run));
        };
        self.pace.pauses().remove(&top);
        let when = if when == When::Before { "before" } else { "after" };
        taken.map_err(|cause| format!("No checkpoint was taken {when} this turn. {cause}"))
    }

    async fn take_checkpoint(&self, place: &Place, top: &Path, run: u32, when: When) -> Result<()> {
        let _thread = self.threads.lock(&place.key).await;
        let git = place.git(top);
        let (tree, mut refs) = tokio::try_join!(self.files_now(&git), Refs::load(&git, place))?;
        refs.set_once(Name::First, &tree);
        refs.set(Name::Latest, &tree);
        if when == When::After {
            refs.set(Name::After(run), &tree);
        } else {
            // For a run whose end was missed, this is the closest that there will be.
            for other in refs.runs().into_iter().filter(|&other| other != run) {
                refs.set_once(Name::After(other), &tree);
            }
            // A run that is taken up again keeps its start, unless that much was rolled back.
            if refs.get(Name::Before(run)).is_none() || refs.get(Name::Undone(run)).is_some() {
                refs.set(Name::Before(run), &tree);
            }
            refs.remove(Name::After(run));
            refs.remove(Name::Undone(run));
        }
        refs.save().await
    }

    /// Drops the checkpoints of `runs`, or all that is remembered of the thread. Its branch stays.
    pub async fn forget(&self, place: &Place, runs: Option<&[u32]>) -> Result<(), String> {
        let Ok(git) = place.repository() else { return Ok(()) };
        let _thread = self.threads.lock(&place.key).await;
        let mut refs = Refs::load(&git, place).await.map_err(|cause| cause.message)?;
        if runs.is_none() {
            refs.remove_all();
        }
        for &run in runs.unwrap_or_default() {
            if let (Some(_), Some(first)) = (refs.get(Name::Before(run)), refs.get(Name::First)) {
                refs.set_once(Name::Pruned, &first);
            }
            for name in [Name::Before(run), Name::After(run), Name::Undone(run)] {
                refs.remove(name);
            }
        }
        refs.save().await.map_err(|cause| cause.message)
    }
}

/// Keeps a working tree where git is slow from delaying every turn.
pub(super) struct Pace {
    pub limit: Duration,
    pauses: Mutex<HashMap<PathBuf, Pause>>,
}

struct Pause {
    since: Instant,
    length: Duration,
    /// The thread and run that last got a notice: one a run is enough.
    told: (String, u32),
}

impl Default for Pace {
    fn default() -> Self {
        Self { limit: Duration::from_secs(30), pauses: Mutex::default() }
    }
}

impl Pace {
    fn pauses(&self) -> MutexGuard<'_, HashMap<PathBuf, Pause>> {
        self.pauses.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What to answer in place of taking a checkpoint, during a pause.
    fn skip(&self, top: &Path, place: &Place, run: u32) -> Option<Result<(), String>> {
        let mut pauses = self.pauses();
        let pause = pauses.get_mut(top)?;
        let left = pause.length.checked_sub(pause.since.elapsed())?;
        let this = (place.key.clone(), run);
        if pause.told == this {
            return Some(Ok(()));
        }
        pause.told = this;
        Some(Err(format!(
            "No checkpoint was taken for this turn: git was too slow in {}. The next try is in {} min.",
            top.display(),
            left.as_secs().div_ceil(60),
        )))
    }

    /// Begins a pause, twice as long as the last, and words the notice.
    fn pause(&self, top: PathBuf, place: &Place, run: u32) -> String {
        let mut pauses = self.pauses();
        pauses.retain(|_, pause| pause.since.elapsed() < 2 * LONGEST_PAUSE);
        let length = pauses.get(&top).map_or(FIRST_PAUSE, |last| {
            // Threads that share a working tree time out together. That counts once.
            let again = last.since.elapsed() >= last.length;
            if again { LONGEST_PAUSE.min(2 * last.length) } else { last.length }
        });
        let notice = format!(
            "The checkpoint was given up, since git took over {} seconds in {}. None is taken there \
             for {} min. Ignore large untracked files, or set `checkpoints = false` for the project.",
            self.limit.as_secs(),
            top.display(),
            length.as_secs() / 60,
        );
        pauses.insert(top, Pause { since: Instant::now(), length, told: (place.key.clone(), run) });
        notice
    }
}
