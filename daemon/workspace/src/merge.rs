//! Brings a worktree's changes to the directory that it came from.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use rouse_api::{Refusal, RefusalCode};
use rouse_core::model::Location;

use super::apply::{Form, Plan, Source, Stamp};
use super::exact::Exact;
use super::git::Git;
use super::location::LocationExt;
use super::refs::{Name, Refs};
use super::retire::{has_edits, inner_repositories};
use super::tree::{Change, changes};
use super::{Changed, Result, Workspaces, listed, worktree_dir};

impl Workspaces {
    /// Applies the worktree's changes to its origin. A later merge applies only what is new since
    /// this one.
    pub async fn merge(&self, location: &Location) -> Result<Changed> {
        let worktree = location.own_worktree()?;
        let _thread = self.threads.lock(&location.key).await;
        let _origin = self.working_trees.lock(&worktree.origin).await;
        self.recover_in(Path::new(&worktree.origin)).await?;
        let git = location.repository()?;
        let mut refs = Refs::load(&git, location).await?;
        let Some(start) = refs.get(Name::Base) else { return Ok(Changed::default()) };
        let origin = location.git(worktree_dir::origin(worktree)?);
        let head = origin.commit_named("HEAD").await?;
        let base = self.base_tree(location, &git, &refs, &start, head).await?;
        let files = self.own_files(location, &git, &refs, &base).await?;
        let since = self.already_merged(&origin, &refs, &start, &base, &files).await?;
        let untracked = self.only_untracked(location, &git, &since, &files).await?;
        let wanted = self.revert(&git, &files, &untracked).await?;
        let mut plan =
            self.plan(&origin, &since, &wanted, Form::Stored).await.map_err(|refusal| {
                if refusal.code != RefusalCode::MergeConflict {
                    return refusal;
                }
                let hint = format!(
                    "commit your edits, `rouse send {0} \"Merge {1} and resolve the conflicts\"`, then `rouse merge {0}`",
                    location.name, refs.origin_branch().unwrap_or("my branch".into())
                );
                Refusal { hint: Some(hint), ..refusal }
            })?;
        let exact = match location.top() {
            Some(_) => self.look_at_worktree(location, &git, &mut plan).await?,
            None => Exact::load(&git, refs.get(Name::ExactSaved)).await?,
        };
        copy_new_files(&mut plan, exact);
        let notes = notes(location, &origin, &refs, &plan, &untracked).await?;
        refs.set_once(Name::Unmerged, &plan.before);
        refs.set(Name::Merged, &files);
        refs.set(Name::MergedBase, &base);
        Ok(Changed { files: self.apply(location, &plan, &mut refs).await?, notes })
    }

    /// The files that the thread has stopped tracking, and that only seem to have been deleted.
    async fn only_untracked(
        &self,
        location: &Location,
        git: &Git,
        since: &str,
        files: &str,
    ) -> Result<Vec<Change>> {
        let mut ignored = self.ignored_deletions(git, since, files).await?;
        // Once the folder is gone, nothing tells the two apart.
        if let Some(top) = location.top() {
            ignored.retain(|change| Stamp::of(&top, &change.path).is_some());
        }
        Ok(ignored)
    }

    /// Notes the inner repositories that have edits, and returns the worktree's exact record.
    async fn look_at_worktree(
        &self,
        location: &Location,
        git: &Git,
        plan: &mut Plan,
    ) -> Result<Exact> {
        let index = self.snapshot(git).await?.index;
        for path in inner_repositories(&index.git).await? {
            if has_edits(location, &git.dir.join(&path)).await? {
                plan.repositories.push(path);
            }
        }
        self.exact(&index).await
    }

    /// The state of the thread's files that the origin already has.
    ///
    /// That is the state at the last merge, so the user's later edits to those changes stay. But a
    /// user who discarded all of them, or merges again with nothing new, wants them back.
    async fn already_merged(
        &self,
        origin: &Git,
        refs: &Refs,
        start: &str,
        base: &str,
        files: &str,
    ) -> Result<String> {
        let (Some(merged), Some(unmerged)) = (refs.get(Name::Merged), refs.get(Name::Unmerged))
        else {
            return Ok(base.into());
        };
        let old_base = match refs.get(Name::MergedBase) {
            Some(tree) => tree,
            None => origin.tree_of(start).await?,
        };
        // What the thread has taken from the origin's branch since then is not new either.
        let merged = self.overlay(origin, &old_base, &merged, base).await?;
        let differing = changes(origin, &unmerged, &self.current_tree(origin).await?).await?;
        let differing: HashSet<_> = differing.into_iter().map(|change| change.path).collect();
        let (kept, discarded): (Vec<_>, Vec<_>) = (changes(origin, base, &merged).await?)
            .into_iter()
            .partition(|change| differing.contains(&change.path));
        if kept.is_empty() || merged == files {
            self.revert(origin, &merged, &discarded).await
        } else {
            Ok(merged)
        }
    }
}

/// Has new files arrive with the bytes and permissions that they have in the worktree.
fn copy_new_files(plan: &mut Plan, exact: Exact) {
    for write in plan.writes.iter_mut().filter(|it| !it.old.exists() && it.new.is_file()) {
        write.mode = write.mode.or(exact.modes.get(&write.path).copied());
        if let (Source::Checkout, Some(original)) =
            (&write.source, exact.originals.get(&write.path))
            && original.stored.id == write.new.id
        {
            write.source = Source::Blob(original.id.clone());
        }
    }
    plan.folder_modes = exact.modes;
}

/// What the user should be told about the merge.
async fn notes(
    location: &Location,
    origin: &Git,
    refs: &Refs,
    plan: &Plan,
    untracked: &[Change],
) -> Result<Vec<String>> {
    let (mut notes, name) = (Vec::new(), &location.name);
    let now = origin.current_branch().await?;
    if let Some(first) = refs.origin_branch().filter(|first| Some(first) != now.as_ref()) {
        let now = now.map_or("a detached HEAD".into(), |branch| format!("the branch {branch}"));
        notes.push(format!("The changes went to {now}, but {name} was started from {first}."));
    }
    if !plan.repositories.is_empty() {
        let paths = listed(&Vec::from_iter(BTreeSet::from_iter(plan.repositories.iter().cloned())));
        notes.push(format!(
            "Work in these submodules or nested repositories was left out: {paths}."
        ));
    }
    if !untracked.is_empty() {
        let paths = listed(&Vec::from_iter(untracked.iter().map(|change| change.path.clone())));
        notes.push(format!("These were kept, though {name} no longer tracks them: {paths}."));
    }
    Ok(notes)
}
