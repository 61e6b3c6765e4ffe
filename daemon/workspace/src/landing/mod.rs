//! The git side of jobs: from an agent's worktree to one checked commit on the target.
//!
//! This is the one part of the crate that moves a branch of the user's, and the files where it is
//! checked out. As elsewhere, every operation can be repeated after being interrupted.

mod candidate;
mod catch_up;
mod check_worktree;
mod checkouts;
mod conflicts;
pub(crate) mod fast_forward;
mod land;
mod message;
mod target;
mod work;

use std::path::{Path, PathBuf};

use rouse_core::model::Location;

pub use self::candidate::Draft;
pub use self::check_worktree::CheckWorktree;
pub(crate) use self::target::start_job;
pub use self::target::{create_target, job_target};
use crate::git::Git;
use crate::listing::{fields, path_from};
use crate::{Result, cannot};

/// The full name of one of the refs that a job's thread has beside its checkpoints.
fn job_ref(location: &Location, name: &str) -> String {
    format!("refs/rouse/{}/job/{name}", location.key)
}

/// The commit with which the thread's job has landed, if it has.
pub(crate) async fn landed_commit(git: &Git, location: &Location) -> Result<Option<String>> {
    if location.worktree.as_ref().is_none_or(|worktree| worktree.job.is_none()) {
        return Ok(None);
    }
    git.commit_named(&job_ref(location, "landed")).await
}

fn branch_ref(branch: &str) -> String {
    format!("refs/heads/{branch}")
}

/// The object that each of `revisions` names, if any, from one process.
async fn resolve<const N: usize>(git: &Git, revisions: [&str; N]) -> Result<[Option<String>; N]> {
    let mut ids = git.objects_named(&revisions.map(String::from)).await?.into_iter();
    Ok(std::array::from_fn(|_| ids.next().flatten()))
}

async fn is_ancestor(git: &Git, ancestor: &str, commit: &str) -> Result<bool> {
    let args = ["merge-base", "--is-ancestor", ancestor, commit];
    Ok(ancestor == commit || git.command(&args).output().await?.success)
}

/// Runs lines of `git update-ref --stdin` as one transaction.
async fn update_refs(git: &Git, reason: &str, script: &str) -> Result<()> {
    let script = format!("start\n{script}commit\n");
    git.command(&["update-ref", "-m", reason, "--stdin"]).input(script).run().await.map(drop)
}

fn paths(listing: &[u8]) -> Vec<PathBuf> {
    fields(listing).map(path_from).collect()
}

fn write(file: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    std::fs::write(file, contents).map_err(cannot("write", file))
}

pub(crate) fn remove_if_present(file: &Path) -> Result<()> {
    match std::fs::remove_file(file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(()),
        removed => removed.map_err(cannot("remove", file)),
    }
}
