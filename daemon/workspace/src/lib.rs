//! Worktrees, checkpoints, diffs, merges and rollbacks, through the user's own `git`.
//!
//! This crate knows nothing of the store. Its state is in the repository, under `refs/rouse/KEY/`
//! (see `refs.rs`), and every operation can be repeated after being interrupted at any point.
//! The user's index, HEAD, branches and stash are only ever read.

mod apply;
mod base;
mod branch;
mod checkpoint;
mod crash;
mod diff;
mod exact;
mod fork;
mod git;
pub mod landing;
pub mod listing;
mod location;
mod locks;
mod merge;
mod objects;
mod refs;
pub mod remote;
mod repository;
mod retire;
mod rollback;
mod sandbox;
mod setup;
mod supervision;
#[cfg(test)]
mod tests;
mod tree;
mod worktree;
mod worktree_dir;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Once;

use rouse_api::{Refusal, RefusalCode};
use rouse_os::home::{Home, private_dir};
use tempfile::TempDir;

pub use self::checkpoint::{CheckpointError, When};
pub use self::fork::ForkPoint;
pub use self::landing::{create_target, job_target};
pub use self::location::LocationExt;
use self::locks::Locks;
pub use self::repository::{repository_of, resolve_base, utf8_path, working_tree_root};
pub use self::retire::RetireError;
pub use self::sandbox::Grants;
pub use self::setup::SetupError;
pub use self::supervision::supervise_git;

type Result<T, E = Refusal> = std::result::Result<T, E>;

/// What a merge or a rollback did.
#[derive(Debug, Default)]
pub struct Changed {
    pub files: Vec<String>,
    /// What the user might not expect, in sentences.
    pub notes: Vec<String>,
}

/// Performs the git operations of all threads, and serialises those that would collide.
pub struct Workspaces {
    scratch: PathBuf,
    scratch_cleared: Once,
    journals: PathBuf,
    /// Rouse's own folders, which no snapshot may hold.
    own_folders: Vec<PathBuf>,
    quarantine: objects::QuarantineName,
    scans: exact::Scans,
    open_runs: checkpoint::OpenRuns,
    /// Locks are taken in this order: a thread, then a working tree, then a repository.
    threads: Locks<String>,
    working_trees: Locks<PathBuf>,
    repositories: Locks<PathBuf>,
    /// By link and store.
    sending: Locks<(String, String)>,
    backoff: checkpoint::Backoff,
}

impl Workspaces {
    pub fn new(home: &Home) -> Self {
        Self {
            scratch: home.cache().join("git"),
            scratch_cleared: Once::new(),
            journals: home.file_journals(),
            own_folders: [home.store().parent(), Some(home.cache())]
                .into_iter()
                .filter_map(|folder| folder?.canonicalize().ok())
                .collect(),
            quarantine: objects::QuarantineName::new(home.cache()),
            scans: exact::Scans::default(),
            open_runs: checkpoint::OpenRuns::default(),
            threads: Locks::default(),
            working_trees: Locks::default(),
            repositories: Locks::default(),
            sending: Locks::default(),
            backoff: checkpoint::Backoff::default(),
        }
    }

    /// Makes a folder for one operation's private indexes.
    fn scratch(&self) -> Result<TempDir> {
        // Whatever is there at first use was left by a daemon that was killed.
        self.scratch_cleared.call_once(|| drop(std::fs::remove_dir_all(&self.scratch)));
        private_dir(&self.scratch)
            .and_then(|()| TempDir::new_in(&self.scratch))
            .map_err(cannot("write to", &self.scratch))
    }
}

/// Turns an I/O error into "Can't VERB PATH: CAUSE."
fn cannot(verb: &str, path: &(impl AsRef<Path> + ?Sized)) -> impl FnOnce(io::Error) -> Refusal {
    move |error| {
        let path = path.as_ref();
        Refusal::new(RefusalCode::GitFailed, format!("Can't {verb} {}: {error}.", path.display()))
    }
}

/// Lists paths in a message: the first few, and a count of the rest.
fn listed(paths: &[PathBuf]) -> String {
    const SHOWN: usize = 20;
    let shown = names(paths.iter().take(SHOWN)).join(", ");
    match paths.len().saturating_sub(SHOWN) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// Lists paths in a response, few enough to fit on one line of the protocol.
fn names<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Vec<String> {
    const MAX_PATHS: usize = 20_000;
    paths.into_iter().take(MAX_PATHS).map(|path| path.to_string_lossy().into_owned()).collect()
}
