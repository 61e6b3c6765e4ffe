//! Finds the repository around a directory without starting a process.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

use rouse_api::{Refusal, RefusalCode};
use rouse_core::Repository;
use rouse_os::env::Environment;

use super::Result;
use super::git::Git;
use super::listing::path_from;

/// The root of the working tree around `dir`, with symbolic links resolved.
///
/// A repository of dotfiles does not make a project of every folder in the user's home.
pub fn working_tree_root(dir: impl AsRef<Path>) -> Option<PathBuf> {
    let dir = dir.as_ref().canonicalize().ok()?;
    nearest_root(&dir).filter(|top| *top == dir || !holds_home(top)).map(Into::into)
}

pub(super) fn nearest_root(dir: &Path) -> Option<&Path> {
    dir.ancestors().find(|top| git_dir(top).is_some())
}

/// Whether the working tree at `top` has the user's whole home folder in it.
pub(super) fn holds_home(top: &Path) -> bool {
    static HOME: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| std::env::home_dir()?.canonicalize().ok());
    HOME.as_ref().is_some_and(|home| home.starts_with(top))
}

/// The repository around `dir`, if any. Refuses one whose paths the store can't hold.
pub fn repository_of(dir: &Path) -> Result<Option<Repository>> {
    let Some(top) = working_tree_root(dir) else { return Ok(None) };
    let common = git_dir(&top).and_then(|git_dir| pointer(&git_dir.join("commondir"), ""));
    let project = match &common {
        Some(common) if common.ends_with(".git") => common.parent().unwrap_or(common),
        // A bare repository has no main working tree.
        Some(common) => common,
        None => &top,
    };
    Ok(Some(Repository { top: utf8_path(&top)?, project: utf8_path(project)? }))
}

/// Converts a path to the text that the store and the protocol hold.
pub fn utf8_path(path: &Path) -> Result<String> {
    path.to_str().map(String::from).ok_or_else(|| {
        Refusal::new(RefusalCode::Unsupported, format!("The path {} is not UTF-8.", path.display()))
            .hint("rename that folder, or work in another")
    })
}

/// The commit that `revision` names in the repository around `dir`.
pub async fn resolve_base(dir: &Path, revision: &str, environment: Environment) -> Result<String> {
    let top = working_tree_root(dir).ok_or_else(|| not_a_repository(dir))?;
    let git = Git::new(&top, environment);
    let shown = top.display();
    let resolve = async {
        // `^REVISION` resolves too, but to no commit.
        let plain = !revision.contains('\0') && !revision.starts_with('^');
        if plain && let Some(commit) = git.commit_named(revision).await? {
            Ok(commit)
        } else if git.commit_named("HEAD").await?.is_none() {
            let message = format!("The repository {shown} has no commit to start a worktree from.");
            Err(Refusal::new(RefusalCode::NotARepository, message).hint("make a first commit"))
        } else {
            let message = format!("The base `{revision}` names no commit in {shown}.");
            Err(Refusal::new(RefusalCode::InvalidValue, message)
                .hint("give a branch, a tag or a commit's hash"))
        }
    };
    tokio::time::timeout(Duration::from_secs(30), resolve).await.unwrap_or_else(|_| {
        let message = format!("Git did not answer within 30 seconds in {shown}.");
        Err(Refusal::new(RefusalCode::GitFailed, message).hint("try `git status` there"))
    })
}

pub(super) fn not_a_repository(dir: &Path) -> Refusal {
    let message = format!("{} is not in a git repository.", dir.display());
    Refusal::new(RefusalCode::NotARepository, message)
        .hint("worktrees and checkpoints need one: run `git init` there and make a commit")
}

/// Where the working tree at `top` has its HEAD and index.
pub(super) fn git_dir(top: impl AsRef<Path>) -> Option<PathBuf> {
    let dot_git = top.as_ref().join(".git");
    let dir = if dot_git.is_dir() { dot_git } else { pointer(&dot_git, "gitdir: ")? };
    dir.join("HEAD").is_file().then_some(dir)
}

/// Where the working tree at `top` has its objects and refs, which it may share with others.
pub(super) fn shared_git_dir(top: &Path) -> Result<PathBuf> {
    let own = git_dir(top).ok_or_else(|| not_a_repository(top))?;
    Ok(pointer(&own.join("commondir"), "").unwrap_or(own))
}

/// Where a [`Repository::project`] has its objects, refs and list of worktrees.
pub(super) fn common_dir(project: impl AsRef<Path>) -> Option<PathBuf> {
    let project = project.as_ref();
    git_dir(project).or_else(|| project.join("HEAD").is_file().then(|| project.into()))
}

/// Follows one of git's files that hold a path, which may be relative to that file.
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    read_path(file, prefix)?.canonicalize().ok()
}

/// Reads the path in such a file, without resolving links or checking that it exists.
pub(super) fn read_path(file: &Path, prefix: &str) -> Option<PathBuf> {
    file.metadata().ok().filter(|metadata| metadata.is_file() && metadata.len() <= 8192)?;
    let text = std::fs::read(file).ok()?;
    Some(file.parent()?.join(path_from(text.strip_prefix(prefix.as_bytes())?.trim_ascii_end())))
}
