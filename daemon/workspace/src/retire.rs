//! Archives a worktree: saves its work on its branch, and only then removes its folder.

use std::path::{Path, PathBuf};

use rouse_api::{Refusal, RefusalCode};
use rouse_core::model::{Location, Worktree};

use super::git::Git;
use super::listing::{index_entries, path_from};
use super::location::LocationExt;
use super::refs::{Name, Refs};
use super::repository::{git_dir, shared_git_dir};
use super::worktree::own_branch;
use super::{Result, Workspaces, branch, objects, worktree_dir};

/// Where git keeps commits, and changes that it set aside, during a rebase.
const UNFINISHED: [&str; 4] = [
    "rebase-merge/orig-head",
    "rebase-apply/orig-head",
    "rebase-merge/autostash",
    "rebase-apply/autostash",
];

/// A worktree was not removed. The message is a notice for the user.
#[derive(Debug, thiserror::Error)]
#[error("The worktree {folder} was kept. {cause}")]
pub struct RetireError {
    folder: String,
    cause: Refusal,
}

/// The work that would be lost if a worktree were removed.
#[derive(Default)]
struct Contents {
    files: Option<String>,
    /// The record of what `files` leaves out.
    exact: Option<String>,
    commits: Vec<String>,
    /// Why the folder has to stay: it holds work that git can't save.
    unsaved: Option<String>,
}

impl Workspaces {
    /// Saves the work in the thread's worktree, if it has one, and removes the worktree.
    pub async fn retire(&self, location: &Location) -> Result<(), RetireError> {
        self.retire_unless_used(location, None).await
    }

    /// The same, but the folder stays if another thread, the `user`, works in it.
    pub async fn retire_unless_used(
        &self,
        location: &Location,
        user: Option<&str>,
    ) -> Result<(), RetireError> {
        let Some(worktree) = &location.worktree else { return Ok(()) };
        let _thread = self.threads.lock(&location.key).await;
        let _files = self.working_trees.lock(&worktree.folder).await;
        self.save_and_remove(location, worktree, user)
            .await
            .map_err(|cause| RetireError { folder: worktree.folder.clone(), cause })
    }

    async fn save_and_remove(
        &self,
        location: &Location,
        worktree: &Worktree,
        user: Option<&str>,
    ) -> Result<()> {
        self.recover_in(Path::new(&worktree.folder)).await?;
        if worktree_dir::exists(worktree) {
            own_branch(location, worktree).await?;
        }
        let git = location.git(&worktree.project);
        let mut refs = Refs::load(&git, location).await?;
        let contents = if worktree_dir::exists(worktree) {
            self.contents(location, worktree).await?
        } else {
            worktree_dir::check_disposable(worktree)?;
            worktree_dir::unregister(worktree)?;
            let files = refs.get(Name::Latest).filter(|_| refs.get(Name::Saved).is_none());
            Contents { files, ..Contents::default() }
        };

        let branches = self.repositories.lock(&worktree.project).await;
        if let Some(files) = &contents.files {
            let from_setup = self.untouched_setup(location, &git, files).await?;
            let files = self.revert(&git, files, &from_setup).await?;
            refs.set_or_remove(Name::ExactSaved, contents.exact);
            save(&git, location, &mut refs, &files, contents.commits).await?;
        }
        let in_use = user.filter(|_| worktree_dir::exists(worktree));
        if let Some(reason) = contents.unsaved.or(in_use.map(|it| format!("{it} works in it."))) {
            return Err(Refusal::new(RefusalCode::GitFailed, reason));
        }
        let has_work =
            refs.get(Name::Saved) != refs.get(Name::Base) || refs.get(Name::ExactSaved).is_some();
        if has_work && worktree_dir::exists(worktree) {
            objects::sync(shared_git_dir(Path::new(&worktree.folder))?).await?;
        }
        worktree_dir::mark_disposable(worktree)?;
        worktree_dir::unregister(worktree)?;
        if let Some(branch) = branch::claimed(&git, location, &refs).await?
            && !branch.in_use
            && refs.get(Name::Base).as_ref() == Some(&branch.tip)
        {
            refs.remove(Name::Branch(&branch.name));
            refs.save_with(&format!("delete refs/heads/{} {}\n", branch.name, branch.tip)).await?;
        }
        drop(branches);
        worktree_dir::remove(worktree).await
    }

    /// Whether the worktree has a submodule or a nested repository with work of its own.
    pub(super) async fn has_inner_work(&self, location: &Location) -> Result<bool> {
        let git = location.git(&location.own_worktree()?.folder);
        Ok(work_in_inner_repository(location, &git).await?.is_some())
    }

    async fn contents(&self, location: &Location, worktree: &Worktree) -> Result<Contents> {
        let git = location.git(&worktree.folder);
        let snapshot = self.snapshot(&git).await?;
        let mut commits = Vec::from_iter(git.commit_named("HEAD").await?);
        commits.extend(git.commit_named("MERGE_AUTOSTASH").await?);
        for file in UNFINISHED {
            if let Ok(commit) = std::fs::read_to_string(worktree_dir::private_file(worktree, file)?)
            {
                commits.extend(git.commit_named(commit.trim()).await?);
            }
        }
        let unsaved = match snapshot.incomplete {
            Some(stderr) => Some(format!("Git could not save all of it: {stderr}")),
            None => work_in_inner_repository(location, &snapshot.index.git).await?,
        };
        let exact = self.exact(&snapshot.index).await?.save(&git).await?;
        Ok(Contents { files: Some(snapshot.index.tree().await?), exact, commits, unsaved })
    }
}

/// Leaves the thread's branch at a commit that has `files` and descends from all of `commits`.
async fn save(
    git: &Git,
    location: &Location,
    refs: &mut Refs,
    files: &str,
    mut commits: Vec<String>,
) -> Result<()> {
    let claimed = branch::claimed(git, location, refs).await?;
    commits.splice(..0, claimed.iter().map(|branch| branch.tip.clone()));
    if commits.is_empty() {
        commits.extend(refs.get(Name::Base));
    }
    if commits.len() > 1 {
        let command = git.command(&["merge-base", "--independent"]);
        let heads =
            commits.iter().fold(command, |command, commit| command.arg(commit)).line().await?;
        commits = heads.lines().map(Into::into).collect();
    }
    let commit = match &commits[..] {
        [only] if git.tree_of(only).await? == files => only.clone(),
        _ => {
            let parents: Vec<_> = commits.iter().map(String::as_str).collect();
            git.commit(files, &parents, &format!("Save the work of {}", location.name)).await?
        }
    };
    refs.set(Name::Saved, &commit);
    match claimed {
        Some(branch) if branch.tip == commit => refs.save().await,
        Some(branch::Branch { name, tip, in_use: false }) => {
            refs.save_with(&format!("update refs/heads/{name} {commit} {tip}\n")).await
        }
        _ => branch::create(git, location, refs, &commit).await.map(drop),
    }
}

/// Names a submodule or nested repository with work that exists nowhere else: no commit of the
/// outer repository can hold that.
pub(super) async fn work_in_inner_repository(
    location: &Location,
    outer: &Git,
) -> Result<Option<String>> {
    for path in inner_repositories(outer).await? {
        let dir = outer.dir.join(&path);
        let unpushed = ["rev-list", "-1", "--all", "--not", "--remotes", "--tags"];
        if has_edits(location, &dir).await?
            || git_dir(&dir).is_some()
                && location.sandbox.is_none()
                && !location.git(&dir).command(&unpushed).run().await?.is_empty()
        {
            let path = path.display();
            let has = if location.sandbox.is_some() { "may have" } else { "has" };
            return Ok(Some(format!(
                "The repository {path} in it {has} work that was not pushed."
            )));
        }
    }
    Ok(None)
}

/// The submodules and nested repositories in the index.
pub(super) async fn inner_repositories(outer: &Git) -> Result<Vec<PathBuf>> {
    let listing = outer.command(&["ls-files", "-z", "--stage"]).run().await?;
    let inner = index_entries(&listing).filter(|(mode, ..)| *mode == "160000");
    Ok(inner.map(|(.., path)| path_from(path)).collect())
}

/// Whether the inner repository at `dir` has changes that are not committed.
pub(super) async fn has_edits(location: &Location, dir: &Path) -> Result<bool> {
    if git_dir(dir).is_none() || location.sandbox.is_some() {
        // Git does not look into a submodule that was never checked out, and must not be run in
        // one whose config a sandboxed agent wrote.
        return Ok(dir.read_dir().is_ok_and(|mut entries| entries.next().is_some()));
    }
    let status = ["status", "--porcelain", "--untracked-files=normal"];
    Ok(!location.git(dir).command(&status).run().await?.is_empty())
}
