//! Archives a worktree: its work goes to its branch, and only then does the folder go.

use rouse_protocol::{Refusal, RefusalCode};

use super::git::Git;
use super::listing::{fields, path_from};
use super::refs::{Name, Refs};
use super::repository::git_dir;
use super::{Place, Result, Workspaces, Worktree, branch};

/// Where git keeps commits, and changes that it set aside, during a rebase or a merge.
const UNFINISHED: [&str; 5] = [
    "rebase-merge/orig-head",
    "rebase-apply/orig-head",
    "rebase-merge/autostash",
    "rebase-apply/autostash",
    "MERGE_AUTOSTASH",
];

/// What would go with a worktree.
#[derive(Default)]
struct Remains {
    files: Option<String>,
    commits: Vec<String>,
    /// Why the folder has to stay all the same.
    unsaved: Option<String>,
}

impl Workspaces {
    /// The error is a notice for the user.
    pub async fn retire(&self, place: &Place) -> Result<(), String> {
        let Some(worktree) = &place.worktree else { return Ok(()) };
        let _thread = self.threads.lock(&place.key).await;
        let _files = self.working_trees.lock(&worktree.folder).await;
        self.save_and_remove(place, worktree).await.map_err(|cause| {
            format!("The worktree {} was kept. {cause}", worktree.folder.display())
        })
    }

    async fn save_and_remove(&self, place: &Place, worktree: &Worktree) -> Result<()> {
        let git = place.git(&worktree.project);
        let mut refs = Refs::load(&git, place).await?;
        let remains = if worktree.is_there() {
            self.remains(place, worktree).await?
        } else {
            worktree.check_disposable()?;
            worktree.unregister()?;
            let files = refs.get(Name::Latest).filter(|_| refs.get(Name::Saved).is_none());
            Remains { files, ..Remains::default() }
        };

        let branches = self.repositories.lock(&worktree.project).await;
        if let Some(files) = &remains.files {
            save(&git, place, &mut refs, files, remains.commits).await?;
        }
        if let Some(reason) = remains.unsaved {
            return Err(Refusal::new(RefusalCode::GitFailed, reason));
        }
        worktree.mark_disposable()?;
        worktree.unregister()?;
        if let Some(branch) = branch::claimed(&git, place, &refs).await?
            && !branch.in_use
            && refs.get(Name::Base).as_ref() == Some(&branch.tip)
        {
            refs.remove(Name::Branch(&branch.name));
            refs.save_with(&format!("delete refs/heads/{} {}\n", branch.name, branch.tip)).await?;
        }
        drop(branches);
        worktree.remove().await
    }

    async fn remains(&self, place: &Place, worktree: &Worktree) -> Result<Remains> {
        let git = place.git(&worktree.folder);
        let snapshot = self.snapshot(&git).await?;
        let mut commits = Vec::from_iter(git.commit_named("HEAD").await?);
        for file in UNFINISHED {
            if let Ok(commit) = std::fs::read_to_string(worktree.note(file)?) {
                commits.extend(git.commit_named(commit.trim()).await?);
            }
        }
        let unsaved = match snapshot.incomplete {
            Some(complaint) => Some(format!("Git could not save all of it: {complaint}")),
            None => work_in_inner_repository(place, &snapshot.index.git).await?,
        };
        Ok(Remains { files: Some(snapshot.index.tree().await?), commits, unsaved })
    }
}

/// Leaves the thread's branch at a commit that has `files` and descends from all of `commits`.
async fn save(
    git: &Git,
    place: &Place,
    refs: &mut Refs,
    files: &str,
    mut commits: Vec<String>,
) -> Result<()> {
    let claimed = branch::claimed(git, place, refs).await?;
    commits.splice(..0, claimed.iter().map(|branch| branch.tip.clone()));
    if commits.is_empty() {
        commits.extend(refs.get(Name::Base));
    }
    if commits.len() > 1 {
        let call = git.call(&["merge-base", "--independent"]);
        let heads = commits.iter().fold(call, |call, commit| call.arg(commit)).line().await?;
        commits = heads.lines().map(Into::into).collect();
    }
    let commit = match &commits[..] {
        [only] if git.tree_of(only).await? == files => only.clone(),
        _ => {
            let parents: Vec<_> = commits.iter().map(String::as_str).collect();
            git.commit(files, &parents, &format!("Save the work of {}", place.name)).await?
        }
    };
    refs.set(Name::Saved, &commit);
    match claimed {
        Some(branch) if branch.tip == commit => refs.save().await,
        Some(branch::Branch { name, tip, in_use: false }) => {
            refs.save_with(&format!("update refs/heads/{name} {commit} {tip}\n")).await
        }
        _ => branch::create(git, place, refs, &commit).await.map(drop),
    }
}

/// Names a submodule or nested repository with work that exists nowhere else: no commit of the
/// outer repository can hold that.
async fn work_in_inner_repository(place: &Place, outer: &Git) -> Result<Option<String>> {
    let entries = outer.call(&["ls-files", "-z", "--stage"]).run().await?;
    // "MODE ID STAGE\tPATH"
    let inner = fields(&entries).filter(|entry| entry.starts_with(b"160000 "));
    let paths: Vec<_> = inner.filter_map(|e| e.splitn(2, |&byte| byte == b'\t').nth(1)).collect();
    for path in paths.into_iter().map(path_from) {
        let dir = outer.dir.join(&path);
        let has_work = if git_dir(&dir).is_some() {
            let git = place.git(&dir);
            let status = ["status", "--porcelain", "--untracked-files=normal"];
            let unpushed = ["rev-list", "-1", "--all", "--not", "--remotes", "--tags"];
            !git.call(&status).run().await?.is_empty()
                || !git.call(&unpushed).run().await?.is_empty()
        } else {
            // Git does not look into a submodule that was never checked out.
            dir.read_dir().is_ok_and(|mut entries| entries.next().is_some())
        };
        if has_work {
            let path = path.display();
            return Ok(Some(format!("The repository {path} in it has work that was not pushed.")));
        }
    }
    Ok(None)
}
