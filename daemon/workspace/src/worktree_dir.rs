//! A worktree's folder: whether it is complete, and how to remove it without losing work.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rouse_api::{Refusal, RefusalCode};
use rouse_core::model::Worktree;

use super::repository::{common_dir, git_dir, read_path};
use super::{Result, cannot};

/// Whether the folder is a complete worktree.
pub fn exists(worktree: &Worktree) -> bool {
    is_complete(&worktree.folder)
}

/// The working tree that the worktree came from, if that still exists.
pub fn origin(worktree: &Worktree) -> Result<&Path> {
    is_complete(&worktree.origin).then_some(Path::new(&worktree.origin)).ok_or_else(|| {
        let origin = &worktree.origin;
        let message = format!("The directory that this worktree came from is gone: {origin}.");
        Refusal::new(RefusalCode::DirectoryNotFound, message).hint(
            "unarchive the parent and send it a message, or archive this thread and use its branch",
        )
    })
}

/// The path of a file in the worktree's git directory, which is removed along with the worktree.
pub fn private_file(worktree: &Worktree, name: &str) -> Result<PathBuf> {
    git_dir(&worktree.folder).map(|dir| dir.join(name)).ok_or_else(|| not_a_worktree(worktree))
}

/// Undoes [`mark_disposable`], once the folder is complete or gone.
pub fn clear_marker(worktree: &Worktree) -> Result<()> {
    let marker = marker(&worktree.folder);
    std::fs::remove_file(&marker).map_err(cannot("remove", &marker))
}

/// Records that the folder holds no work, as it is being made or removed.
pub fn mark_disposable(worktree: &Worktree) -> Result<()> {
    let marker = marker(&worktree.folder);
    let made = marker.parent().map_or(Ok(()), std::fs::create_dir_all);
    made.and_then(|()| std::fs::write(&marker, "")).map_err(cannot("write", &marker))
}

/// Refuses a folder with files in it that git can no longer save.
pub fn check_disposable(worktree: &Worktree) -> Result<()> {
    let empty = match std::fs::read_dir(&worktree.folder) {
        Ok(mut entries) => entries.next().is_none(),
        Err(error) => error.kind() == io::ErrorKind::NotFound,
    };
    if empty || marker(&worktree.folder).exists() { Ok(()) } else { Err(not_a_worktree(worktree)) }
}

fn not_a_worktree(worktree: &Worktree) -> Refusal {
    let message = format!("{} is no longer a git worktree.", worktree.folder);
    Refusal::new(RefusalCode::NotARepository, message)
        .hint("run `git worktree repair` in the project, or move the folder away to get a new one")
}

/// Removes git's record of the worktree. `git worktree prune` would take the user's too.
pub fn unregister(worktree: &Worktree) -> Result<()> {
    let real = |folder: &Path| {
        let parent = folder.parent()?.canonicalize().ok()?;
        Some(parent.join(folder.file_name()?))
    };
    let Some(folder) = real(Path::new(&worktree.folder)) else { return Ok(()) };
    let records =
        common_dir(&worktree.project).and_then(|dir| dir.join("worktrees").read_dir().ok());
    for record in records.into_iter().flatten().flatten().map(|entry| entry.path()) {
        let dot_git = read_path(&record.join("gitdir"), "");
        if dot_git.and_then(|dot_git| real(dot_git.parent()?)).as_ref() == Some(&folder) {
            remove_all(&record).map_err(cannot("remove", &record))?;
        }
    }
    Ok(())
}

/// Removes whatever is left of a worktree that holds no work.
pub async fn remove(worktree: &Worktree) -> Result<()> {
    check_disposable(worktree)?;
    mark_disposable(worktree)?;
    unregister(worktree)?;
    let folder = PathBuf::from(&worktree.folder);
    let removed = tokio::task::spawn_blocking(move || remove_all(&folder)).await;
    removed
        .unwrap_or_else(|error| Err(error.into()))
        .map_err(cannot("remove", &worktree.folder))?;
    clear_marker(worktree)
}

fn marker(folder: &str) -> PathBuf {
    Path::new(folder).with_added_extension("disposable")
}

fn is_complete(folder: &str) -> bool {
    git_dir(folder).is_some() && !marker(folder).exists()
}

pub fn remove_all(dir: &Path) -> io::Result<()> {
    match std::fs::remove_dir_all(dir) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        // Some package managers make their folders read-only.
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            make_writable(dir)?;
            std::fs::remove_dir_all(dir)
        }
        removed => removed,
    }
}

fn make_writable(dir: &Path) -> io::Result<()> {
    std::fs::set_permissions(dir, PermissionsExt::from_mode(0o700))?;
    for entry in dir.read_dir()? {
        let entry = entry?;
        if entry.file_type()?.is_dir() {
            make_writable(&entry.path())?;
        }
    }
    Ok(())
}
