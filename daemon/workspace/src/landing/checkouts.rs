//! Finds the working trees that have a branch checked out, or are in the middle of changing it.

use std::path::{Path, PathBuf};

use rouse_api::{Refusal, RefusalCode};

use super::branch_ref;
use crate::Result;
use crate::git::Git;
use crate::listing::{fields, path_from};
use crate::repository::{common_dir, git_dir};

/// Files that name a branch which looks as if it were not checked out, and what that means.
const DETACHED_FROM: [(&str, &str); 4] = [
    ("rebase-merge/head-name", "rebase"),
    ("rebase-merge/update-refs", "rebase"),
    ("rebase-apply/head-name", "rebase"),
    ("BISECT_START", "bisect"),
];

/// Files that mark an unfinished operation on the branch that is checked out.
const UNFINISHED: [(&str, &str); 5] = [
    ("MERGE_HEAD", "merge"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("rebase-apply/applying", "`git am`"),
    ("BISECT_START", "bisect"),
];

/// One of a repository's working trees.
struct WorkingTree {
    top: PathBuf,
    git_dir: PathBuf,
    has_branch: bool,
}

/// How the working trees of a repository use one branch.
pub struct Checkouts {
    branch: String,
    trees: Vec<WorkingTree>,
}

impl Checkouts {
    /// `git` is in the repository's main working tree, or is in a bare repository.
    pub async fn of(git: &Git, branch: &str) -> Result<Self> {
        let listing = git.command(&["worktree", "list", "--porcelain", "-z"]).run().await?;
        let wanted = format!("branch {}", branch_ref(branch));
        let mut listed: Vec<(PathBuf, bool)> = Vec::new();
        for field in fields(&listing) {
            if let Some(top) = field.strip_prefix(b"worktree ") {
                listed.push((path_from(top), false));
            } else if let Some((_, has_branch)) = listed.last_mut() {
                *has_branch |= field == wanted.as_bytes();
            }
        }
        // For a submodule, git lists the git directory in place of the main working tree.
        if let Some((top, has_branch)) = listed.first_mut() {
            if git_dir(&git.dir).is_some() {
                top.clone_from(&git.dir);
            } else if *has_branch && common_dir(&*top).is_some() {
                let message = format!("Git does not say where {branch} is checked out.");
                return Err(Refusal::new(RefusalCode::GitFailed, message)
                    .hint("add jobs from the repository's main working tree"));
            }
        }
        let trees = listed.into_iter().filter_map(|(top, has_branch)| {
            Some(WorkingTree { git_dir: git_dir(&top)?, top, has_branch })
        });
        Ok(Self { branch: branch.into(), trees: trees.collect() })
    }

    /// The roots of those that have the branch checked out.
    pub fn tops(&self) -> impl Iterator<Item = &Path> {
        self.trees.iter().filter(|tree| tree.has_branch).map(|tree| &*tree.top)
    }

    /// Refuses while a rebase, a merge, a bisect or the like is using the branch.
    pub fn check_idle(&self) -> Result<()> {
        let names = [self.branch.clone(), branch_ref(&self.branch)];
        for WorkingTree { top, git_dir, has_branch } in &self.trees {
            let names_branch = |(file, _): &&(&str, &str)| {
                let text = std::fs::read_to_string(git_dir.join(file)).unwrap_or_default();
                text.lines().any(|line| names.iter().any(|name| name == line))
            };
            let is_there = |(file, _): &&(&str, &str)| *has_branch && git_dir.join(file).exists();
            let found = DETACHED_FROM.iter().find(names_branch);
            if let Some((_, operation)) = found.or_else(|| UNFINISHED.iter().find(is_there)) {
                let (branch, top) = (&self.branch, top.display());
                let message = format!("A {operation} on {branch} is under way in {top}.");
                return Err(Refusal::new(RefusalCode::MergeConflict, message)
                    .hint(format!("finish or abort the {operation}")));
            }
        }
        Ok(())
    }
}
