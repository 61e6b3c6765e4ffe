//! The branch that a job lands on, and the commit that it starts from.

use std::path::Path;

use rouse_api::{Refusal, RefusalCode};
use rouse_core::model::{JobBase, Location};
use rouse_os::env::Environment;

use super::conflicts::merge_commits;
use super::work::Commit;
use super::{branch_ref, is_ancestor, job_ref, resolve, update_refs};
use crate::git::Git;
use crate::refs::Refs;
use crate::repository::{not_a_repository, working_tree_root};
use crate::{Result, listed};

/// The target of a job that is added in `dir`, and whether it exists: `onto`, or else the branch
/// that is checked out.
pub async fn job_target(
    dir: &Path,
    onto: Option<&str>,
    environment: Environment,
) -> Result<(String, bool)> {
    let git = git_around(dir, environment)?;
    let target = match onto {
        Some(onto) => valid_name(&git, onto).await?,
        None => checked_out(&git).await?,
    };
    match resolve(&git, [&branch_ref(&target), "HEAD"]).await? {
        [None, None] => {
            let message = format!("The repository {} has no commit yet.", git.dir.display());
            Err(Refusal::new(RefusalCode::NotARepository, message).hint("make a first commit"))
        }
        [tip, _] => Ok((target, tip.is_some())),
    }
}

/// Makes the branch `name` from the HEAD of `dir`, unless it exists.
pub async fn create_target(dir: &Path, name: &str, environment: Environment) -> Result<()> {
    let (git, full_name) = (git_around(dir, environment)?, branch_ref(name));
    match update_refs(&git, "rouse: create a target", &format!("create {full_name} HEAD\n")).await {
        Err(failure) if git.commit_named(&full_name).await?.is_none() => {
            Err(failure.hint("give `--onto` a name that is not above or below another branch's"))
        }
        _ => Ok(()),
    }
}

fn git_around(dir: &Path, environment: Environment) -> Result<Git> {
    Ok(Git::new(&working_tree_root(dir).ok_or_else(|| not_a_repository(dir))?, environment))
}

async fn valid_name(git: &Git, onto: &str) -> Result<String> {
    let name = onto.strip_prefix("refs/heads/").unwrap_or(onto);
    let plain = !name.starts_with('-') && !name.contains('\0') && !["HEAD", "@"].contains(&name);
    if plain && git.command(&["check-ref-format", &branch_ref(name)]).output().await?.success {
        return Ok(name.into());
    }
    Err(Refusal::new(RefusalCode::InvalidValue, format!("{onto:?} can't be a branch's name."))
        .hint("give `--onto` a name such as `nightly` or `agents/tonight`"))
}

async fn checked_out(git: &Git) -> Result<String> {
    let head = git.command(&["symbolic-ref", "--quiet", "HEAD"]).output().await?.line();
    head.strip_prefix("refs/heads/").map(Into::into).ok_or_else(|| {
        let message = format!("No branch is checked out in {}.", git.dir.display());
        Refusal::new(RefusalCode::InvalidValue, message)
            .hint("check one out, or name the job's target with `--onto BRANCH`")
    })
}

/// The commit that a job's worktree starts from, which holds the work of the jobs that it comes
/// after. It is recorded when `refs` are saved.
pub async fn start_job(
    git: &Git,
    location: &Location,
    base: &JobBase,
    refs: &mut Refs,
) -> Result<String> {
    let start = match &base.after[..] {
        [first, others @ ..] if base.stacked => {
            let mut start = Commit::named(git, first).await?.id;
            for commit in others {
                start = combine(git, &start, commit).await?;
            }
            start
        }
        after => tip_holding(git, &base.target, after).await?,
    };
    refs.edit(job_ref(location, "start"), Some(&start));
    Ok(start)
}

async fn tip_holding(git: &Git, target: &str, commits: &[String]) -> Result<String> {
    let tip = git.commit_named(&branch_ref(target)).await?.ok_or_else(|| target_gone(target))?;
    for commit in commits {
        if !holds(git, &tip, commit).await? {
            let message =
                format!("{target} lacks the commit {commit:.12} of a job that this comes after.");
            return Err(Refusal::new(RefusalCode::MergeConflict, message).hint(format!(
                "bring it in with `git cherry-pick {commit:.12}`, then retry the job"
            )));
        }
    }
    Ok(tip)
}

/// Whether `tip` has a job's commit, or a copy of it, as after `git pull --rebase` or a squash.
async fn holds(git: &Git, tip: &str, commit: &str) -> Result<bool> {
    if git.commit_named(commit).await?.is_none() {
        // It was rewritten and git has dropped it, so nothing is left to compare.
        return Ok(true);
    } else if is_ancestor(git, commit, tip).await? {
        return Ok(true);
    }
    let format = "--format=%(trailers:key=Rouse-Job)";
    let trailer = git.command(&["log", "--no-show-signature", "-1", format, commit]).line().await?;
    let since = format!("{commit}..{tip}");
    let copies = git.command(&["log", "--no-show-signature", format, &since]).line().await?;
    if !trailer.is_empty() && copies.lines().any(|line| line == trailer) {
        return Ok(true);
    }
    let merged = merge_commits(git, tip, commit).await?;
    Ok(merged.conflicts.is_empty() && merged.tree == git.tree_of(tip).await?)
}

async fn combine(git: &Git, ours: &str, theirs: &str) -> Result<String> {
    if is_ancestor(git, theirs, ours).await? {
        return Ok(ours.into());
    } else if is_ancestor(git, ours, theirs).await? {
        return Ok(theirs.into());
    }
    let merged = merge_commits(git, ours, theirs).await?;
    if !merged.conflicts.is_empty() {
        let paths = listed(&merged.conflicts);
        let message =
            format!("The jobs that this comes after conflict with each other in {paths}.");
        return Err(Refusal::new(RefusalCode::MergeConflict, message).hint(
            "merge their branches into the target, then add the job again without `--after`",
        ));
    }
    git.commit(&merged.tree, &[ours, theirs], "Merge the work of earlier jobs").await
}

pub(super) fn target_gone(target: &str) -> Refusal {
    Refusal::new(RefusalCode::GitFailed, format!("The target branch {target} is gone."))
        .hint(format!("make it again with `git branch {target}`"))
}
