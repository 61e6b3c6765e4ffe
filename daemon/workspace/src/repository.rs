//! Finds the repository around a directory without starting a process.

use std::path::{Path, PathBuf};
use std::time::Duration;

use rouse_protocol::{Refusal, RefusalCode};

use super::Result;
use super::git::Git;
use super::listing::path_from;

/// Both paths are free of symbolic links.
#[derive(Debug, Clone, PartialEq)]
pub struct Repository {
    /// The root of this working tree.
    pub top: PathBuf,
    /// The main working tree, or the repository itself if it has none.
    pub project: PathBuf,
}

pub fn repository_of(dir: &Path) -> Option<Repository> {
    let dir = dir.canonicalize().ok()?;
    let (top, git_dir) = dir.ancestors().find_map(|top| Some((top, git_dir(top)?)))?;
    let project = match pointer(&git_dir.join("commondir"), "") {
        Some(common) if common.ends_with(".git") => common.parent()?.into(),
        Some(common) => common,
        None => top.into(),
    };
    Some(Repository { top: top.into(), project })
}

/// The commit that `revision` names in the repository around `dir`.
pub async fn resolve_base(dir: &Path, revision: &str, path: Option<&str>) -> Result<String> {
    let top = repository_of(dir).ok_or_else(|| not_a_repository(dir))?.top;
    let git = Git::new(&top, path);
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
pub(super) fn git_dir(top: &Path) -> Option<PathBuf> {
    let dot_git = top.join(".git");
    let dir = if dot_git.is_dir() { dot_git } else { pointer(&dot_git, "gitdir: ")? };
    dir.join("HEAD").is_file().then_some(dir)
}

/// Where a [`Repository::project`] has its objects, refs and list of worktrees.
pub(super) fn common_dir(project: &Path) -> Option<PathBuf> {
    git_dir(project).or_else(|| project.join("HEAD").is_file().then(|| project.into()))
}

/// Follows one of git's files that hold a path, which may be relative to that file.
fn pointer(file: &Path, prefix: &str) -> Option<PathBuf> {
    written_in(file, prefix)?.canonicalize().ok()
}

pub(super) fn written_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    file.metadata().ok().filter(|about| about.is_file() && about.len() <= 8192)?;
    let text = std::fs::read(file).ok()?;
    Some(file.parent()?.join(path_from(text.strip_prefix(prefix.as_bytes())?.trim_ascii_end())))
}
