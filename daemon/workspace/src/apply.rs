//! Applies a change to a working tree by a three-way merge: all of it, or none.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use rouse_api::{Refusal, RefusalCode};
use rustix::fs::{Access, access};

use super::git::Git;
use super::refs::{Name, Refs};
use super::tree::{self, Change, Index, Merged, changes};
use super::{Result, Workspaces, cannot, listed, names};

/// A change that has been computed and checked, but not yet applied.
pub struct Plan {
    index: Index,
    pub before: String,
    pub after: String,
    changes: Vec<Change>,
}

impl Workspaces {
    /// Plans to apply the difference between the trees `from` and `to` to `git`'s working tree.
    pub(super) async fn plan(&self, git: &Git, from: &str, to: &str) -> Result<Plan> {
        let (repositories, files): (Vec<_>, Vec<_>) = (changes(git, from, to).await?.into_iter())
            .partition(|change| change.old.is_repository() || change.new.is_repository());
        // A submodule's commit is not a file that could be written.
        let to = self.revert(git, to, &repositories).await?;
        let index = self.snapshot(git).await?.index;
        restage(&index.git, &files).await?;
        let before = index.tree().await?;
        let after = merge_cleanly(git, from, &before, &to).await?;
        let changes = changes(git, &before, &after).await?;
        check_obstacles(&git.dir, &changes)?;
        Ok(Plan { index, before, after, changes })
    }
}

impl Plan {
    /// Changes the files on disk, and returns the paths that it changed.
    pub async fn apply(&self, refs: &mut Refs) -> Result<Vec<String>> {
        if self.changes.is_empty() {
            return Ok(Vec::new());
        }
        refs.set(Name::Undo, &self.before);
        refs.save().await?;
        // Git first checks that each file is still as the index saw it.
        let args = ["read-tree", "-m", "-u", "--no-sparse-checkout", &self.before, &self.after];
        self.index.git.command(&args).run_to_completion().run().await.map_err(|failure| {
            let undo = refs.full_name(Name::Undo);
            failure.hint(format!("try again; the files as they were are kept in {undo}"))
        })?;
        Ok(names(self.changes.iter().map(|change| &change.path)))
    }
}

pub async fn merge_cleanly(git: &Git, base: &str, ours: &str, theirs: &str) -> Result<String> {
    match tree::merge(git, base, ours, theirs).await? {
        Merged::Clean(tree) => Ok(tree),
        Merged::Conflicts(paths) => Err(conflict("other edits", &paths)),
    }
}

fn conflict(with: &str, paths: &[PathBuf]) -> Refusal {
    let message = format!("Nothing was changed: it conflicts with {with} in {}.", listed(paths));
    Refusal::new(RefusalCode::MergeConflict, message)
        .hint("undo or move what is in the way, then try again")
}

/// Reads the files that are about to change even if git would pass over them: ignored ones, and
/// those marked `assume-unchanged` or `skip-worktree`. So an edit in one is merged, not overwritten.
async fn restage(git: &Git, changes: &[Change]) -> Result<()> {
    let is_plain_file = |path: &&Path| {
        let is_plain_dir = |dir: &Path| {
            let dir = git.dir.join(dir);
            is_dir(&dir) == Some(true) && !dir.join(".git").exists()
        };
        is_dir(&git.dir.join(path)) == Some(false) && parents(path).all(is_plain_dir)
    };
    let paths: Vec<_> = changes.iter().map(|change| &*change.path).filter(is_plain_file).collect();
    if !paths.is_empty() {
        git.command(&["update-index", "-z", "--force-remove", "--stdin"])
            .paths(&paths)
            .run()
            .await?;
        let add = ["update-index", "-z", "--add", "--replace", "--stdin"];
        git.command(&add).paths(&paths).run().await?;
    }
    Ok(())
}

/// Git would delete an ignored file that is in the way, and stop halfway at a read-only folder.
fn check_obstacles(top: &Path, changes: &[Change]) -> Result<()> {
    let deleted: HashSet<&Path> =
        changes.iter().filter(|change| !change.new.exists()).map(|change| &*change.path).collect();
    let mut obstacles = Vec::new();
    for Change { path, old, .. } in changes {
        let mut steps: Vec<_> = parents(path).collect();
        steps.reverse();
        let dirs = steps.iter().take_while(|dir| is_dir(&top.join(dir)) == Some(true)).count();
        let folder = top.join(steps[..dirs].last().unwrap_or(&Path::new("")));
        access(&folder, Access::WRITE_OK).map_err(|e| cannot("write to", &folder)(e.into()))?;
        if !old.exists() {
            let first_other = steps.get(dirs).copied().unwrap_or(path);
            obstacles.extend(remaining_file(top, first_other, &deleted));
        }
    }
    obstacles.dedup();
    if obstacles.is_empty() { Ok(()) } else { Err(conflict("ignored files", &obstacles)) }
}

/// A file at or below `path` that is not among those `deleted`.
fn remaining_file(top: &Path, path: &Path, deleted: &HashSet<&Path>) -> Option<PathBuf> {
    if !is_dir(&top.join(path))? {
        return (!deleted.contains(path)).then(|| path.into());
    }
    let Ok(entries) = top.join(path).read_dir() else { return Some(path.into()) };
    entries.flatten().find_map(|entry| remaining_file(top, &path.join(entry.file_name()), deleted))
}

/// Follows no link. `None` if nothing is there.
fn is_dir(path: &Path) -> Option<bool> {
    path.symlink_metadata().ok().map(|metadata| metadata.is_dir())
}

/// The folders above a relative path, from the nearest.
fn parents(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|dir| !dir.as_os_str().is_empty())
}
