//! Moves a branch, and the working trees that have it checked out, as `git merge --ff-only` does.
//!
//! The files move first and the branch last, so the swap of the branch is the one moment at which
//! the move has happened. Until then a journal in each git directory says what to take back.

use std::collections::HashSet;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rouse_api::{Refusal, RefusalCode};
use rustix::fs::{Access, access};

use super::{is_ancestor, paths, remove_if_present, update_refs, write};
use crate::git::Git;
use crate::repository::{git_dir, not_a_repository};
use crate::tree::{Change, changes};
use crate::{Result, cannot, listed};

/// Holds "OLD NEW" while the files may be anywhere between those commits.
const JOURNAL: &str = "rouse-moving";
/// How long to wait for another git, such as an editor's, to release the index.
const LOCK_WAIT: Duration = Duration::from_secs(5);
/// The largest file that is read to see whether it was written in part.
const MAX_COMPARED_BYTES: u64 = 64 << 20;

pub struct Move<'a> {
    /// The branch's full name.
    pub branch: &'a str,
    pub old: &'a str,
    pub new: &'a str,
    /// For the reflog.
    pub reason: &'a str,
}

impl Move<'_> {
    /// Does all of it or none. `also` has lines for `git update-ref`, which join the swap.
    pub async fn perform(&self, repository: &Git, checkouts: &[Git], also: &str) -> Result<()> {
        let Self { branch, old, new, reason } = self;
        for git in checkouts {
            self.check(git).await?;
            // The check may have waited for a `git switch`.
            if !is_on(git, branch).await? {
                let message =
                    format!("Another branch has just been checked out in {}.", git.dir.display());
                return Err(Refusal::new(RefusalCode::MergeConflict, message));
            }
        }
        let moved = async {
            for git in checkouts {
                write(&journal(git)?, format!("{old} {new}"))?;
                git.command(&["read-tree", "-m", "-u", old, new]).run_to_completion().run().await?;
            }
            // Run where the branch is checked out, git also notes the move in HEAD's reflog.
            let git = checkouts.first().unwrap_or(repository);
            update_refs(git, reason, &format!("update {branch} {new} {old}\n{also}")).await
        };
        let moved = moved.await;
        for git in checkouts {
            match moved {
                Ok(()) => remove_if_present(&journal(git)?)?,
                Err(_) => recover(git).await?,
            }
        }
        moved
    }

    /// Refuses if the move would overwrite anything that is not committed.
    async fn check(&self, git: &Git) -> Result<()> {
        let changes = changes(git, self.old, self.new).await?;
        let obstacles = obstacles(&git.dir, &changes)?;
        if !obstacles.is_empty() {
            return Err(in_the_way(git, "Untracked or ignored files", &obstacles));
        }
        wait_for_index(git).await?;
        let dry_run = || git.command(&["read-tree", "-n", "-m", "-u", self.old, self.new]).run();
        if dry_run().await.is_ok() {
            return Ok(());
        }
        // A file that was only touched counts as edited until the index is refreshed.
        wait_for_index(git).await?;
        git.command(&["update-index", "-q", "--unmerged", "--refresh"]).output().await?;
        let Err(failure) = dry_run().await else { return Ok(()) };
        let mut edited = HashSet::new();
        for args in [
            &["diff-files", "--ignore-submodules=dirty"][..],
            &["diff-index", "--cached", self.old],
        ] {
            edited.extend(paths(&git.command(args).arg("-z").arg("--name-only").run().await?));
        }
        let changing = changes.into_iter().map(|change| change.path);
        match &Vec::from_iter(changing.filter(|path| edited.contains(path)))[..] {
            [] => Err(failure.hint(format!("see `git status` in {}", git.dir.display()))),
            paths => Err(in_the_way(git, "Uncommitted changes", paths)),
        }
    }
}

/// Whether a working tree has `branch`, a full name, checked out.
pub async fn is_on(git: &Git, branch: &str) -> Result<bool> {
    Ok(git.command(&["symbolic-ref", "--quiet", "HEAD"]).output().await?.line() == branch)
}

fn in_the_way(git: &Git, what: &str, paths: &[PathBuf]) -> Refusal {
    let message = format!("{what} are in the way in {}: {}.", git.dir.display(), listed(paths));
    Refusal::new(RefusalCode::MergeConflict, message).hint("commit, stash or move them")
}

fn private_file(git: &Git, name: &str) -> Result<PathBuf> {
    Ok(git_dir(&git.dir).ok_or_else(|| not_a_repository(&git.dir))?.join(name))
}

fn journal(git: &Git) -> Result<PathBuf> {
    private_file(git, JOURNAL)
}

async fn wait_for_index(git: &Git) -> Result<()> {
    let lock = private_file(git, "index.lock")?;
    let released = async {
        while lock.exists() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(LOCK_WAIT, released).await.map_err(|_| {
        Refusal::new(RefusalCode::GitFailed, format!("Another git holds {}.", lock.display()))
            .hint("let it finish, or remove that file if no git is running")
    })
}

/// The files that are where the changes would put new ones. Git would overwrite the ignored ones.
fn obstacles(top: &Path, changes: &[Change]) -> Result<Vec<PathBuf>> {
    // Where case does not count, a file that is leaving may be found under its new name.
    let identity = |path: &Path| top.join(path).symlink_metadata().ok().map(|it| it.ino());
    let leaving = changes.iter().filter(|change| !change.new.exists());
    let leaving: HashSet<_> = leaving.filter_map(|change| identity(&change.path)).collect();
    let mut obstacles = Vec::new();
    for Change { path, old, new } in changes {
        let first = first_non_folder(top, path);
        let folder = top.join(first.parent().unwrap_or(Path::new("")));
        // Git would stop halfway at a folder that it can't write to.
        access(&folder, Access::WRITE_OK).map_err(|e| cannot("write to", &folder)(e.into()))?;
        let is_new = !old.exists() || old.is_repository() && !new.is_repository();
        if new.exists() && (is_new || first != path) {
            obstacles.extend(staying_file(top, first, &leaving));
        }
    }
    obstacles.dedup();
    Ok(obstacles)
}

/// The first step on the way to `path` that is not a plain folder, or else `path`.
fn first_non_folder<'a>(top: &Path, path: &'a Path) -> &'a Path {
    let steps = Vec::from_iter(path.ancestors().filter(|step| !step.as_os_str().is_empty()));
    let is_folder = |step: &Path| top.join(step).symlink_metadata().is_ok_and(|it| it.is_dir());
    steps.into_iter().rfind(|step| !is_folder(step)).unwrap_or(path)
}

fn staying_file(top: &Path, path: &Path, leaving: &HashSet<u64>) -> Option<PathBuf> {
    let metadata = top.join(path).symlink_metadata().ok()?;
    if !metadata.is_dir() {
        return (!leaving.contains(&metadata.ino())).then(|| path.into());
    }
    let Ok(entries) = top.join(path).read_dir() else { return Some(path.into()) };
    entries.flatten().find_map(|entry| staying_file(top, &path.join(entry.file_name()), leaving))
}

/// Takes back what an unfinished move did to the files. One that was edited since is left alone.
pub async fn recover(git: &Git) -> Result<()> {
    let journal = journal(git)?;
    let Ok(text) = std::fs::read_to_string(&journal) else { return Ok(()) };
    if let Some((old, new)) = text.split_once(' ')
        && git.commit_named(new).await?.is_some()
        && !is_ancestor(git, new, "HEAD").await?
    {
        wait_for_index(git).await?;
        let moving = changes(git, old, new).await?;
        let moving: HashSet<_> = moving.into_iter().map(|change| change.path).collect();
        let mut written = Vec::new();
        for change in changes(git, "HEAD", new).await? {
            if moving.contains(&change.path) && was_written(git, &change).await? {
                written.push(change);
            }
        }
        restore(git, &written).await?;
    }
    remove_if_present(&journal)
}

/// Whether what is on disk is the change's new side, or what git leaves on its way there.
async fn was_written(git: &Git, Change { path, new, .. }: &Change) -> Result<bool> {
    let file = git.dir.join(path);
    let metadata =
        file.symlink_metadata().ok().filter(|_| first_non_folder(&git.dir, path) == path);
    let Some(metadata) = metadata.filter(|metadata| !metadata.is_dir()) else { return Ok(true) };
    if !new.exists() || new.is_repository() {
        return Ok(false);
    } else if let Ok(link) = file.read_link() {
        let wanted = git.command(&["cat-file", "blob", &new.id]).run().await?;
        return Ok(wanted == link.as_os_str().as_bytes());
    } else if metadata.len() > MAX_COMPARED_BYTES {
        return Ok(git.command(&["hash-object", "--"]).arg(path).line().await? == new.id);
    }
    let found = std::fs::read(&file).map_err(cannot("read", &file))?;
    let show = git.command(&["cat-file", "--filters", &new.id, "--path"]).arg(path);
    Ok(show.truncate_at(found.len()).run().await?.starts_with(&found))
}

/// Gives each path the old side of its change, on disk and in the index.
pub async fn restore(git: &Git, changes: &[Change]) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let mut entries = Vec::new();
    for Change { path, old, .. } in changes {
        entries.extend(format!("{} {}\t", old.mode, old.id).bytes());
        entries.extend(path.as_os_str().as_bytes());
        entries.push(0);
        let file = git.dir.join(path);
        if first_non_folder(&git.dir, path) == path && (file.is_symlink() || !file.is_dir()) {
            remove_if_present(&file)?;
            let folders = path.ancestors().skip(1).filter(|dir| !dir.as_os_str().is_empty());
            // This ends at the first folder that is not empty.
            let _ = folders.map(|dir| git.dir.join(dir)).try_for_each(std::fs::remove_dir);
        }
    }
    git.command(&["update-index", "-z", "--index-info"]).input(entries).run().await?;
    let files = changes.iter().filter(|change| change.old.exists() && !change.old.is_repository());
    // Without `--force`, git leaves whatever someone else has put in a file's place.
    let checkout = git.command(&["checkout-index", "--quiet", "--index", "-z", "--stdin"]);
    checkout.paths(files.map(|change| &change.path)).run_to_completion().output().await.map(drop)
}
