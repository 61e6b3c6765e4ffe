//! Finds the working tree and the repository that a thread uses.

use std::path::{Path, PathBuf};

use rouse_api::{Refusal, RefusalCode};
use rouse_core::model::{Location, Worktree};
use rouse_os::env::Environment;

use super::git::Git;
use super::repository::{common_dir, git_dir, not_a_repository, working_tree_root};
use super::sandbox::trusted_environment;
use super::{Result, worktree_dir};

/// The methods of a [`Location`] that look at the disk, which the core never does.
pub trait LocationExt {
    /// The variables of the programs that run for the thread.
    fn environment(&self) -> Environment;

    /// Git in `dir`, found on the thread's PATH.
    fn git(&self, dir: impl AsRef<Path>) -> Git;

    /// The root of the thread's working tree, if that exists now.
    fn top(&self) -> Option<PathBuf>;

    /// Git in the thread's repository, whether or not its worktree exists.
    fn repository(&self) -> Result<Git>;

    /// The thread's worktree. Refuses a thread that works in a shared directory.
    fn own_worktree(&self) -> Result<&Worktree>;
}

impl LocationExt for Location {
    fn environment(&self) -> Environment {
        Environment::of(self.env.as_deref(), self.search_path.as_deref())
    }

    fn git(&self, dir: impl AsRef<Path>) -> Git {
        let dir = dir.as_ref();
        match &self.sandbox {
            Some(sandbox) => {
                Git::new(dir, trusted_environment(self, dir)).distrustful(&sandbox.hidden)
            }
            // A host has written these files, and may have put a `git` or a filter among them.
            None if self.placement.is_some() => {
                Git::new(dir, trusted_environment(self, dir)).distrustful(&[])
            }
            None => Git::new(dir, self.environment()),
        }
    }

    fn top(&self) -> Option<PathBuf> {
        match &self.worktree {
            Some(worktree) => worktree_dir::exists(worktree).then(|| (&worktree.folder).into()),
            None => match &self.sandbox {
                Some(sandbox) => {
                    sandbox.top.as_ref().filter(|top| git_dir(top).is_some()).map(Into::into)
                }
                None => working_tree_root(&self.cwd),
            },
        }
    }

    fn repository(&self) -> Result<Git> {
        let project = self.worktree.as_ref().map(|worktree| Path::new(&worktree.project));
        let dir =
            self.top().or_else(|| Some(project.filter(|it| common_dir(it).is_some())?.into()));
        dir.map(|dir| self.git(dir))
            .ok_or_else(|| not_a_repository(project.unwrap_or(Path::new(&self.cwd))))
    }

    fn own_worktree(&self) -> Result<&Worktree> {
        self.worktree.as_ref().ok_or_else(|| {
            let message = format!("Thread {} has no worktree of its own.", self.name);
            Refusal::new(RefusalCode::NotAWorktree, message)
                .hint(format!("its changes are already in {}", self.cwd))
        })
    }
}
