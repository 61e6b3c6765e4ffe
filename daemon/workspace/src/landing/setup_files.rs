//! Remembers which files `setup` made in a job's worktree, so that they do not land.

use std::collections::HashSet;

use rouse_core::model::Location;

use super::{job_ref, resolve, update_refs};
use crate::git::Git;
use crate::location::LocationExt;
use crate::tree::{Change, changes};
use crate::{Result, Workspaces};

impl Workspaces {
    pub(crate) async fn note_before_setup(&self, location: &Location) -> Result<()> {
        let (git, [before, after]) =
            (location.git(&location.own_worktree()?.folder), names(location));
        if let [Some(_), None] = resolve(&git, [&before, &after]).await? {
            // The last setup was cut short, so the first record still holds.
            return Ok(());
        }
        // A worktree that is made again has the files of its first setup.
        let all = self.current_tree(&git).await?;
        let files =
            self.revert(&git, &all, &self.untouched_setup(location, &git, &all).await?).await?;
        update_refs(&git, "rouse: setup", &format!("update {before} {files}\ndelete {after}\n"))
            .await
    }

    pub(crate) async fn note_after_setup(&self, location: &Location) -> Result<()> {
        let (git, [_, after]) = (location.git(&location.own_worktree()?.folder), names(location));
        let files = self.current_tree(&git).await?;
        update_refs(&git, "rouse: setup", &format!("update {after} {files}\n")).await
    }

    /// The changes of `setup` that are still in the tree `files`, as it left them.
    pub(super) async fn untouched_setup(
        &self,
        location: &Location,
        git: &Git,
        files: &str,
    ) -> Result<Vec<Change>> {
        let [before, after] = names(location);
        let [Some(before), Some(after)] = resolve(git, [&before, &after]).await? else {
            return Ok(Vec::new());
        };
        let (mut made, since) =
            tokio::try_join!(changes(git, &before, &after), changes(git, &after, files))?;
        let touched: HashSet<_> = since.into_iter().map(|change| change.path).collect();
        made.retain(|change| !touched.contains(&change.path));
        Ok(made)
    }
}

fn names(location: &Location) -> [String; 2] {
    ["before-setup", "after-setup"].map(|name| job_ref(location, name))
}
