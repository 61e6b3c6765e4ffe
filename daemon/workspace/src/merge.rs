//! Brings a worktree's changes to the directory that it came from.

use std::collections::HashSet;

use rouse_api::{Refusal, RefusalCode};
use rouse_core::model::Location;

use super::git::Git;
use super::location::LocationExt;
use super::refs::{Name, Refs};
use super::tree::changes;
use super::{Result, Workspaces, worktree_dir};

impl Workspaces {
    /// Applies the worktree's changes to its origin, and returns the paths that changed. A later
    /// merge applies only what is new since this one.
    pub async fn merge(&self, location: &Location) -> Result<Vec<String>> {
        let worktree = location.own_worktree()?;
        let _thread = self.threads.lock(&location.key).await;
        let _origin = self.working_trees.lock(&worktree.origin).await;
        let git = location.repository()?;
        let mut refs = Refs::load(&git, location).await?;
        let Some(base) = refs.get(Name::Base) else { return Ok(Vec::new()) };
        let origin = location.git(worktree_dir::origin(worktree)?);
        let base = git.tree_of(&base).await?;
        let files = self.files_of(location, &git, &refs).await?;
        let since = self.already_merged(&origin, &refs, &base, &files).await?;
        let plan = self.plan(&origin, &since, &files).await.map_err(|refusal| {
            if refusal.code != RefusalCode::MergeConflict {
                return refusal;
            }
            let hint = format!(
                "make the two sides agree, in {} or in the thread's worktree, then merge again",
                worktree.origin
            );
            Refusal { hint: Some(hint), ..refusal }
        })?;
        refs.set_once(Name::Unmerged, &plan.before);
        let paths = plan.apply(&mut refs).await?;
        refs.set(Name::Merged, &files);
        refs.save().await?;
        Ok(paths)
    }

    /// The state of the thread's files that the origin already has.
    ///
    /// That is the state at the last merge, so the user's later edits to those changes stay. But a
    /// user who discarded all of them, or merges again with nothing new, wants them back.
    async fn already_merged(
        &self,
        origin: &Git,
        refs: &Refs,
        base: &str,
        files: &str,
    ) -> Result<String> {
        let (Some(merged), Some(unmerged)) = (refs.get(Name::Merged), refs.get(Name::Unmerged))
        else {
            return Ok(base.into());
        };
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
