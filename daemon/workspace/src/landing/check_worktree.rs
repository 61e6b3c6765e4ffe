//! The worktrees in which checks run. They are reused, so that ignored build caches stay warm.

use std::fs::{File, TryLockError};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rouse_api::{Refusal, RefusalCode};
use rouse_core::effect::JobContext;
use rouse_core::model::Worktree;
use rouse_os::sandbox::Sandbox;

use super::{paths, remove_if_present, write};
use crate::git::Git;
use crate::location::LocationExt;
use crate::sandbox::private_git::PrivateGit;
use crate::sandbox::{Grants, in_worktree};
use crate::{Result, Workspaces, cannot, worktree_dir};

/// In the git directory: the untracked links that `setup` made, each ended by a NUL.
const LINKS_FILE: &str = "rouse-setup-links";
/// How long the processes of a killed daemon's check may take to die.
const LOCK_WAIT: Duration = Duration::from_secs(15);

/// A worktree whose files are exactly one commit's, ignored ones aside.
pub struct CheckWorktree {
    git: Git,
    git_dir: PathBuf,
    commit: String,
    lock: File,
    /// An earlier check has run in it.
    pub is_reused: bool,
}

impl Workspaces {
    /// Checks out `commit` in `folder`, which is made a worktree of the job's project if need be.
    pub async fn check_worktree(
        &self,
        job: &JobContext,
        folder: &str,
        commit: &str,
    ) -> Result<CheckWorktree> {
        let lock = lock(&Path::new(folder).with_added_extension("lock")).await?;
        let worktree = Worktree::new(folder.into(), job.project.clone(), job.project.clone());
        let git = job.location.git(folder);
        // Whatever an earlier check did to the worktree, a new one cures it.
        // Git would have to trust the config of the submodules that a sandboxed check left.
        let is_suspect = git.is_distrustful() && git.dir.join(".gitmodules").exists();
        let is_reused =
            !is_suspect && worktree_dir::exists(&worktree) && check_out(&git, commit).await.is_ok();
        if !is_reused {
            worktree_dir::mark_disposable(&worktree)?;
            let adding = self.repositories.lock(&job.project).await;
            worktree_dir::remove(&worktree).await?;
            worktree_dir::mark_disposable(&worktree)?;
            let add = ["worktree", "add", "--quiet", "--no-checkout", "--detach", folder, commit];
            job.location.git(&job.project).command(&add).run().await?;
            drop(adding);
            // The user's checkout may be sparse, and a new worktree copies that.
            remove_if_present(&worktree_dir::private_file(&worktree, "info/sparse-checkout")?)?;
            check_out(&git, commit).await?;
            worktree_dir::clear_marker(&worktree)?;
        }
        let git_dir = worktree_dir::private_file(&worktree, "")?;
        Ok(CheckWorktree { git, git_dir, commit: commit.into(), lock, is_reused })
    }
}

impl CheckWorktree {
    pub fn folder(&self) -> &Path {
        &self.git.dir
    }

    /// The sandbox for its `setup` and its check, with a new private git directory.
    pub async fn sandbox(&self, grants: Grants) -> Result<Sandbox> {
        let private = PrivateGit::of(self.folder())?;
        private.remove()?;
        private.open(&self.git, None).await?;
        in_worktree(&self.git, &private, grants)
    }

    /// An empty standard input for a command. While any of its processes has that open, no other
    /// check starts here, even under the next daemon.
    pub fn input(&self) -> Result<File> {
        self.lock.try_clone().map_err(cannot("lock", self.folder()))
    }

    /// Removes the links of the last `setup`. With those in place, `ln -s` would write into the
    /// folder that one points at.
    pub fn before_setup(&self) -> Result<()> {
        let listing = std::fs::read(self.git_dir.join(LINKS_FILE)).unwrap_or_default();
        let links = paths(&listing).into_iter().map(|path| self.folder().join(path));
        // A folder on the way may have become a link to somewhere else.
        let is_inside = |link: &Path| {
            link.parent().is_some_and(|it| it.canonicalize().is_ok_and(|real| real == it))
        };
        links
            .filter(|link| link.is_symlink() && is_inside(link))
            .try_for_each(|link| remove_if_present(&link))
    }

    /// Removes the ignored files too, as in a new worktree.
    pub async fn wipe(&self) -> Result<()> {
        self.restore_tracked().await?;
        self.git.command(&["clean", "-ffdxq"]).run().await.map(drop)
    }

    /// Takes back what `setup` did to the commit's files. What it added stays, and counts as
    /// ignored under the git setting that this returns, if there is need for one.
    pub async fn after_setup(&self) -> Result<Option<(String, PathBuf)>> {
        self.restore_tracked().await?;
        let others = || self.git.command(&["ls-files", "-z", "--others", "--directory"]);
        let (all, not_ignored) = tokio::try_join!(
            others().run(),
            others().arg("--exclude-standard").arg("--no-empty-directory").run()
        )?;
        let all = paths(&all);
        let links = all.iter().filter(|path| self.folder().join(path).is_symlink());
        let links = links.map(|path| [path.as_os_str().as_bytes(), b"\0"].concat());
        write(&self.git_dir.join(LINKS_FILE), links.collect::<Vec<_>>().concat())?;
        if not_ignored.is_empty() {
            return Ok(None);
        }
        let [excludes, config] = ["rouse-excludes", "rouse-config"].map(|it| self.git_dir.join(it));
        write(&excludes, all.iter().flat_map(|path| pattern(path)).collect::<Vec<_>>())?;
        let set = self.git.command(&["config", "--file"]).arg(&config);
        set.arg("core.excludesFile").arg(&excludes).run().await?;
        // The condition must not end in a slash.
        let private = PrivateGit::of(self.folder())?;
        let git_dir = if private.exists() { private.dir() } else { self.git_dir.clone() };
        let git_dir = git_dir.components().as_path();
        Ok(Some((format!("includeIf.gitdir:{}.path", git_dir.display()), config)))
    }

    async fn restore_tracked(&self) -> Result<()> {
        force_checkout(&self.git, &self.commit).await
    }
}

impl Drop for CheckWorktree {
    fn drop(&mut self) {
        let _ = self.lock.unlock();
    }
}

async fn force_checkout(git: &Git, commit: &str) -> Result<()> {
    git.command(&["checkout", "--quiet", "--force", "--detach", commit, "--"]).run().await.map(drop)
}

async fn check_out(git: &Git, commit: &str) -> Result<()> {
    force_checkout(git, commit).await?;
    git.command(&["clean", "-ffdq"]).run().await?;
    if git.dir.join(".gitmodules").exists() && !git.is_distrustful() {
        // Those that an earlier check initialised would stay at their old commits.
        git.command(&["submodule", "update", "--quiet", "--force", "--checkout"]).run().await?;
    }
    Ok(())
}

/// The line of an ignore file that matches `path` alone.
fn pattern(path: &Path) -> Vec<u8> {
    let mut line = vec![b'/'];
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b'\n' => line.push(b'?'),
            b'\\' | b'*' | b'?' | b'[' | b' ' => line.extend([b'\\', byte]),
            _ => line.push(byte),
        }
    }
    line.push(b'\n');
    line
}

async fn lock(path: &Path) -> Result<File> {
    let made =
        path.parent().map_or(Ok(()), rouse_os::home::private_dir).and_then(|()| File::create(path));
    let file = made.and_then(|_| File::open(path)).map_err(cannot("write", path))?;
    let locking = async {
        loop {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(20)).await
                }
                locked => return locked.map_err(|error| cannot("lock", path)(error.into())),
            }
        }
    };
    tokio::time::timeout(LOCK_WAIT, locking).await.map_err(|_| {
        let message = format!("A process of an earlier check still holds {}.", path.display());
        Refusal::new(RefusalCode::GitFailed, message).hint("end it, or remove that file")
    })??;
    Ok(file)
}
