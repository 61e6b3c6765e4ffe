//! Worktrees, checkpoints, diffs, merges and rollbacks, through the user's own `git`.
//!
//! This module knows nothing of the core or the store. What it must remember is in the repository,
//! under `refs/rouse/KEY/` (see [`refs`]), and every operation can be repeated after being cut at
//! any point. The user's index, HEAD, branches and stash are only ever read.

mod apply;
mod branch;
mod checkpoint;
mod diff;
mod git;
pub mod listing;
mod locks;
mod merge;
mod refs;
mod repository;
mod retire;
mod rollback;
mod setup;
#[cfg(test)]
mod tests;
mod tree;
mod worktree;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Once;

use rouse_core::model;
use rouse_protocol::{Refusal, RefusalCode};
use tempfile::TempDir;

pub use self::checkpoint::When;
use self::git::Git;
use self::locks::Locks;
pub use self::repository::{Repository, repository_of, resolve_base};
use rouse_os::home::{Home, private_dir};

type Result<T, E = Refusal> = std::result::Result<T, E>;

/// Where a thread works.
#[derive(Debug, Clone)]
pub struct Place {
    /// Unique to the thread, and safe in the name of a ref.
    pub key: String,
    /// The thread's name, which a later thread may have too.
    pub name: String,
    pub cwd: PathBuf,
    /// The thread's PATH.
    pub path: Option<String>,
    pub worktree: Option<Worktree>,
}

#[derive(Debug, Clone)]
pub struct Worktree {
    /// Its root. The thread's directory is this or a subfolder.
    pub folder: PathBuf,
    /// The root of the working tree that it came from. A parent's worktree may be gone by now.
    pub origin: PathBuf,
    /// The repository's main working tree.
    pub project: PathBuf,
    /// The commit to start from. Without one, it starts from the origin's files as they are.
    pub base: Option<String>,
}

impl From<&model::Location> for Place {
    fn from(place: &model::Location) -> Self {
        let worktree = place.worktree.as_ref().map(|worktree| Worktree {
            folder: Path::new(&worktree.folder).into(),
            origin: Path::new(&worktree.origin).into(),
            project: Path::new(&worktree.project).into(),
            base: worktree.base.clone(),
        });
        let (key, name, path) = (place.key.clone(), place.name.clone(), place.path.clone());
        Self { key, name, cwd: Path::new(&place.cwd).into(), path, worktree }
    }
}

impl Place {
    fn git(&self, dir: &Path) -> Git {
        Git::new(dir, self.path.as_deref())
    }

    /// The root of the thread's working tree, if that is there now.
    fn top(&self) -> Option<PathBuf> {
        match &self.worktree {
            Some(worktree) => worktree.is_there().then(|| worktree.folder.clone()),
            None => repository_of(&self.cwd).map(|repository| repository.top),
        }
    }

    /// Git in the thread's repository, whether or not its worktree is there.
    fn repository(&self) -> Result<Git> {
        let dir = match &self.worktree {
            Some(worktree) => self.top().or_else(|| {
                repository::common_dir(&worktree.project).map(|_| worktree.project.clone())
            }),
            None => self.top(),
        };
        let missing = self.worktree.as_ref().map_or(&self.cwd, |worktree| &worktree.project);
        dir.map(|dir| self.git(&dir)).ok_or_else(|| repository::not_a_repository(missing))
    }

    fn own_worktree(&self) -> Result<&Worktree> {
        self.worktree.as_ref().ok_or_else(|| {
            let message = format!("Thread {} has no worktree of its own.", self.name);
            Refusal::new(RefusalCode::NotAWorktree, message)
                .hint(format!("its changes are already in {}", self.cwd.display()))
        })
    }
}

pub struct Workspaces {
    scratch: PathBuf,
    swept: Once,
    /// Taken in this order: a thread, then a working tree, then a repository.
    threads: Locks<String>,
    working_trees: Locks<PathBuf>,
    repositories: Locks<PathBuf>,
    pace: checkpoint::Pace,
}

impl Workspaces {
    pub fn new(home: &Home) -> Self {
        Self {
            scratch: home.cache().join("git"),
            swept: Once::new(),
            threads: Locks::default(),
            working_trees: Locks::default(),
            repositories: Locks::default(),
            pace: checkpoint::Pace::default(),
        }
    }

    /// A folder for one operation's private indexes.
    fn scratch(&self) -> Result<TempDir> {
        // Whatever is there at first use was left by a daemon that was killed.
        self.swept.call_once(|| drop(std::fs::remove_dir_all(&self.scratch)));
        private_dir(&self.scratch)
            .and_then(|()| TempDir::new_in(&self.scratch))
            .map_err(cannot("write to", &self.scratch))
    }
}

fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Refusal {
    move |error| {
        Refusal::new(RefusalCode::GitFailed, format!("Can't {verb} {}: {error}.", path.display()))
    }
}

/// Paths for a sentence: the first few, and a count of the rest.
fn listed(paths: &[PathBuf]) -> String {
    const SHOWN: usize = 20;
    let shown = names(paths.iter().take(SHOWN)).join(", ");
    match paths.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Paths for an answer, which has to fit on one line of the protocol.
fn names<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    const MOST: usize = 20_000;
    paths.into_iter().take(MOST).map(|path| path.to_string_lossy().into_owned()).collect()
}
