//! Where a fork's worktree starts.

use rouse_core::model::Location;

use super::diff::no_checkpoint;
use super::location::LocationExt;
use super::refs::{Name, Refs};
use super::{Result, Workspaces};

/// What a fork's worktree is made from.
pub struct ForkPoint {
    pub base: String,
    /// A tree of files that lies over the base, uncommitted.
    pub files: Option<String>,
}

impl Workspaces {
    /// The thread's files after `run`. With `may_use_current`, its files now stand in for a
    /// checkpoint that was not taken.
    pub async fn fork_point(
        &self,
        location: &Location,
        run: Option<u32>,
        may_use_current: bool,
    ) -> Result<ForkPoint> {
        let git = location.repository()?;
        let _thread = self.threads.lock(&location.key).await;
        let refs = Refs::load(&git, location).await?;
        let files = match run.and_then(|run| refs.get(Name::After(run))) {
            Some(checkpoint) => git.tree_of(&checkpoint).await?,
            None if may_use_current => self.files_of(location, &git, &refs).await?,
            None => return Err(no_checkpoint(location, run)),
        };
        // The fork runs `setup` itself.
        let from_setup = self.untouched_setup(location, &git, &files).await?;
        let files = self.revert(&git, &files, &from_setup).await?;
        // The original's work is not in its origin yet, so the fork's merge has to bring it too.
        if let Some(base) = refs.get(Name::Base) {
            return Ok(ForkPoint { base, files: Some(files) });
        }
        let base = match git.commit_named("HEAD").await? {
            Some(head) if git.tree_of(&head).await? == files => head,
            head => {
                let message = format!("Start from the files of {}", location.name);
                git.commit(&files, head.as_deref().as_slice(), &message).await?
            }
        };
        Ok(ForkPoint { base, files: None })
    }
}
