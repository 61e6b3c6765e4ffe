//! Reads what a job's agent has made.

use std::collections::HashSet;
use std::path::PathBuf;

use rouse_api::{Refusal, RefusalCode};
use rouse_core::effect::JobContext;
use rouse_core::model::{JobBase, Location, Worktree};

use super::target::target_gone;
use super::{branch_ref, job_ref, resolve};
use crate::git::Git;
use crate::location::LocationExt;
use crate::sandbox::private_git::PrivateGit;
use crate::tree::{Change, changes};
use crate::{Result, Workspaces, branch, worktree_dir};

/// A commit, with its tree.
#[derive(Clone)]
pub struct Commit {
    pub id: String,
    pub tree: String,
}

impl Commit {
    pub async fn named(git: &Git, revision: &str) -> Result<Self> {
        let found = resolve(git, [revision, &format!("{revision}^{{tree}}")]).await?;
        let [Some(id), Some(tree)] = found else {
            let message = format!("The commit {revision} is gone from {}.", git.dir.display());
            return Err(Refusal::new(RefusalCode::GitFailed, message));
        };
        Ok(Self { id, tree })
    }
}

/// The state of a job's worktree.
pub struct Work {
    pub git: Git,
    /// The tree of all its files.
    pub source: String,
    /// The same, less what `setup` made and the agent left alone.
    pub files: String,
    /// What was left out of `files`.
    pub from_setup: Vec<Change>,
    /// HEAD, and the other side of a merge that the agent has not committed.
    pub heads: Vec<String>,
    /// The newest commit of the target that the files build on. The job's change starts there.
    pub base: Commit,
    /// The target's tip, or the commit that the job is stacked on.
    pub tip: Commit,
    /// The tip that Rouse last merged into the worktree.
    pub merged: Option<String>,
}

impl Workspaces {
    pub(super) async fn read_work(&self, job: &JobContext) -> Result<Work> {
        let JobContext { location, base: JobBase { target, stacked, .. }, .. } = job;
        let worktree = location.own_worktree()?;
        let git = location.git(&worktree.folder);
        let git_dir = worktree_dir::private_file(worktree, "")?;
        let is_rebasing =
            |dir: &PathBuf| ["rebase-merge", "rebase-apply"].iter().any(|it| dir.join(it).exists());
        if is_rebasing(&git_dir) || is_rebasing(&PrivateGit::of(&git.dir)?.dir()) {
            let message = format!("A rebase is unfinished in {}.", worktree.folder);
            return Err(Refusal::new(RefusalCode::MergeConflict, message)
                .hint("finish or abort it there, or tell the agent to"));
        }
        let [start, merged] = ["start", "merged"].map(|name| job_ref(location, name));
        let tip = if *stacked { start.clone() } else { branch_ref(target) };
        let revisions = [&*tip, &format!("{tip}^{{tree}}"), "HEAD", "HEAD^{tree}", &start, &merged];
        let (source, [tip, tip_tree, head, head_tree, start, merged]) =
            tokio::try_join!(self.job_files(location), resolve(&git, revisions))?;
        let (id, tree) = tip.zip(tip_tree).ok_or_else(|| target_gone(target))?;
        let tip = Commit { id, tree };
        let merge_head = std::fs::read_to_string(git_dir.join("MERGE_HEAD")).unwrap_or_default();
        let heads: Vec<_> =
            head.iter().cloned().chain(merge_head.lines().map(Into::into)).collect();

        let start = start.as_deref().unwrap_or(&tip.id);
        let base = match (&heads[..], head_tree) {
            ([head], Some(tree)) if head == start => Commit { id: head.clone(), tree },
            _ => {
                let later = [Some(&*tip.id), merged.as_deref()].into_iter().flatten().collect();
                Commit::named(&git, &base(&git, &heads, &source, start, later).await?).await?
            }
        };
        // Those paths go back to what the base has now, which may be the user's copy of the same file.
        let made = self.untouched_setup(location, &git, &source).await?;
        let made = HashSet::<_>::from_iter(made.into_iter().map(|change| change.path));
        let mut from_setup =
            if made.is_empty() { Vec::new() } else { changes(&git, &base.tree, &source).await? };
        from_setup.retain(|change| made.contains(&change.path));
        let files = self.revert(&git, &source, &from_setup).await?;
        Ok(Work { git, source, files, from_setup, heads, base, tip, merged })
    }

    /// The tree of all the worktree's files.
    pub(super) async fn job_files(&self, location: &Location) -> Result<String> {
        let worktree = location.own_worktree()?;
        crate::remote::check_finished(worktree)?;
        let git = location.git(&worktree.folder);
        let snapshot = self.snapshot(&git).await?;
        if let Some(cause) = snapshot.incomplete {
            let message = format!("Git can't read all of {}: {cause}", worktree.folder);
            return Err(Refusal::new(RefusalCode::GitFailed, message)
                .hint("remove those files, or make them readable"));
        }
        snapshot.index.tree().await
    }
}

/// Naming the `start` and the `later` tips, and not only today's, keeps commits that were since
/// dropped from the target out of the job's change.
async fn base(
    git: &Git,
    heads: &[String],
    files: &str,
    start: &str,
    later: Vec<&str>,
) -> Result<String> {
    let head = match heads {
        [head] => head.clone(),
        _ => git.commit(files, &Vec::from_iter(heads.iter().map(String::as_str)), "Work").await?,
    };
    let args = [&["merge-base", "--all", &head, start], &later[..]].concat();
    let found = git.command(&args).output().await?.line();
    let best = later.into_iter().find(|tip| found.lines().any(|base| base == *tip));
    Ok(best.or_else(|| found.lines().find(|base| *base != start)).unwrap_or(start).into())
}

/// The branch that the thread was given.
pub fn own_branch(location: &Location, worktree: &Worktree) -> String {
    worktree.branch.clone().unwrap_or_else(|| branch::default_name(location))
}
