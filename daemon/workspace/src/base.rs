//! The base of a worktree's changes, which follows the thread when it merges or rebases.

use rouse_core::model::Location;

use super::git::Git;
use super::location::LocationExt;
use super::refs::{Name, Refs};
use super::tree::{self, Merged, changes};
use super::{Result, Workspaces, landing, worktree_dir};

impl Workspaces {
    /// The tree that the thread's own work starts from: the commit that it began with, and all
    /// that it has since taken from the origin's branch. `also` is a commit that counts as such.
    pub(super) async fn base_tree(
        &self,
        location: &Location,
        git: &Git,
        refs: &Refs,
        start: &str,
        also: Option<String>,
    ) -> Result<String> {
        let heads = heads(location, git, refs).await?;
        // A landed job's commit is on the origin's branch, and is still its own work.
        let landed = landing::landed_commit(git, location).await?;
        if heads.iter().all(|head| head == start || Some(head) == landed.as_ref()) {
            return git.tree_of(start).await;
        }
        let head = match &heads[..] {
            [head] => head.clone(),
            _ => {
                let parents = Vec::from_iter(heads.iter().map(String::as_str));
                git.commit(&git.tree_of(start).await?, &parents, "Merging").await?
            }
        };
        let mut tips = origin_tips(location, git, refs).await?;
        tips.extend(also);
        let Some(taken) = merge_base(git, &head, &tips).await? else {
            return git.tree_of(start).await;
        };
        let fork = merge_base(git, start, std::slice::from_ref(&taken)).await?;
        match fork {
            Some(fork) if fork == taken => git.tree_of(start).await,
            // It began with work that the origin's branch lacks, such as a parent's edits.
            Some(fork) if fork != start && has_commit(git, &head, &taken, start).await? => {
                let (fork, start, taken) =
                    tokio::try_join!(git.tree_of(&fork), git.tree_of(start), git.tree_of(&taken))?;
                self.overlay(git, &fork, &start, &taken).await
            }
            _ => git.tree_of(&taken).await,
        }
    }

    /// `theirs`, with those changes from `base` to `ours` that do not conflict with it.
    pub(super) async fn overlay(
        &self,
        git: &Git,
        base: &str,
        ours: &str,
        theirs: &str,
    ) -> Result<String> {
        let conflicts = match tree::merge(git, base, ours, theirs).await? {
            Merged::Clean(tree) => return Ok(tree),
            Merged::Conflicts(paths) => paths,
        };
        let mut dropped = changes(git, base, ours).await?;
        dropped.retain(|change| conflicts.iter().any(|path| change.path.starts_with(path)));
        Ok(match tree::merge(git, base, &self.revert(git, ours, &dropped).await?, theirs).await? {
            Merged::Clean(tree) => tree,
            Merged::Conflicts(_) => theirs.into(),
        })
    }
}

/// The commits that the thread's files build on: two during a merge that is not yet committed.
async fn heads(location: &Location, git: &Git, refs: &Refs) -> Result<Vec<String>> {
    let names = match (location.top(), refs.get(Name::Saved), refs.claimed_branch()) {
        (Some(_), ..) => vec!["HEAD".into(), "MERGE_HEAD".into()],
        (None, Some(saved), _) => vec![saved],
        (None, None, branch) => Vec::from_iter(branch.map(|name| format!("refs/heads/{name}"))),
    };
    Ok(git.objects_named(&names).await?.into_iter().flatten().collect())
}

/// The branch that the thread came from, and its upstream. Without one, the origin's HEAD.
async fn origin_tips(location: &Location, git: &Git, refs: &Refs) -> Result<Vec<String>> {
    let mut names = vec![refs.full_name(Name::JobMerged)];
    if let Some(branch) = refs.origin_branch() {
        let full_name = format!("refs/heads/{branch}");
        let upstream = git.command(&["for-each-ref", "--format=%(upstream)", &full_name]);
        names.extend(upstream.line().await?.lines().map(String::from).chain([full_name]));
    }
    let mut tips = Vec::from_iter(git.objects_named(&names).await?.into_iter().flatten());
    if let ([], Ok(origin)) = (&tips[..], worktree_dir::origin(location.own_worktree()?)) {
        tips.extend(location.git(origin).commit_named("HEAD").await?);
    }
    Ok(tips)
}

/// The newest commit that `head` shares with any of `others`.
async fn merge_base(git: &Git, head: &str, others: &[String]) -> Result<Option<String>> {
    if others.is_empty() {
        return Ok(None);
    }
    let command = others.iter().fold(git.command(&["merge-base", head]), |it, id| it.arg(id));
    let output = command.output().await?;
    Ok(output.success.then(|| output.line()))
}

/// Whether `commit`, or the copy that a rebase made of it, is between `from` and `head`.
async fn has_commit(git: &Git, head: &str, from: &str, commit: &str) -> Result<bool> {
    let log = |range: &str| git.command(&["log", "--no-show-signature", "--format=%at %s", range]);
    let (wanted, found) =
        tokio::try_join!(log(commit).arg("-1").line(), log(&format!("{from}..{head}")).line())?;
    Ok(found.lines().any(|line| line == wanted))
}
