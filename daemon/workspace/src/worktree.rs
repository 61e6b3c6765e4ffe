//! Makes a thread's worktree, and removes it.

use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use rouse_protocol::{Refusal, RefusalCode};

use super::git::Git;
use super::refs::{Name, Refs};
use super::repository::{common_dir, git_dir, written_in};
use super::{Place, Result, Workspaces, Worktree, branch, cannot};

/// In the worktree's own git directory, so that finding the branch takes no process.
const BRANCH_FILE: &str = "rouse-branch";

impl Workspaces {
    /// Makes the worktree if it is not there, and returns its branch.
    pub async fn ensure(&self, place: &Place) -> Result<String> {
        let worktree = place.own_worktree()?;
        let _thread = self.threads.lock(&place.key).await;
        if !worktree.is_there() {
            worktree.check_disposable()?;
            let git = place.repository()?;
            if let Err(failure) = self.make(place, worktree, &git).await {
                // If this fails too, the next attempt starts with it.
                let _ = worktree.remove().await;
                return Err(failure);
            }
        }
        // Git keeps no empty or ignored folder, and the thread may have started in one.
        std::fs::create_dir_all(&place.cwd).map_err(cannot("make", &place.cwd))?;
        let noted = std::fs::read_to_string(worktree.note(BRANCH_FILE)?);
        Ok(noted.unwrap_or_else(|_| branch::usual_name(place)))
    }

    async fn make(&self, place: &Place, worktree: &Worktree, git: &Git) -> Result<()> {
        worktree.remove().await?;
        let mut refs = Refs::load(git, place).await?;
        let base = match (refs.get(Name::Base), &worktree.base) {
            (Some(base), _) => base,
            (None, Some(base)) => base.clone(),
            (None, None) => self.commit_origin(place, worktree).await?,
        };
        refs.set_once(Name::Base, &base);
        let saved = refs.get(Name::Saved);
        // Without an archive, the last checkpoint is all that is left of its uncommitted work.
        let lost = refs.get(Name::Latest).filter(|_| saved.is_none());

        // Git trips over a worktree that another git is still adding.
        let adding = self.repositories.lock(&worktree.project).await;
        let name = match branch::claimed(git, place, &refs).await? {
            Some(branch) if !branch.in_use => branch.name,
            Some(branch) => branch::create(git, place, &mut refs, &branch.tip).await?,
            None => branch::create(git, place, &mut refs, &saved.unwrap_or(base)).await?,
        };
        worktree.mark_disposable()?;
        let add = git.call(&["worktree", "add", "--quiet", "--no-checkout", "--"]);
        add.arg(&worktree.folder).arg(&name).run().await?;
        drop(adding);

        let inside = place.git(&worktree.folder);
        inside.call(&["read-tree", "--reset", "-u", "HEAD"]).run().await?;
        settle_index(&inside, &worktree.note("index")?).await?;
        if let Some(lost) = lost {
            let plan = self.plan(&inside, &inside.tree_of("HEAD").await?, &lost).await?;
            plan.carry_out(&mut refs).await?;
        } else if refs.get(Name::Saved).is_some() {
            refs.set(Name::Latest, &inside.tree_of("HEAD").await?);
            refs.remove(Name::Saved);
        }
        refs.save().await?;
        let note = worktree.note(BRANCH_FILE)?;
        std::fs::write(&note, name).map_err(cannot("write", &note))?;
        std::fs::remove_file(worktree.marker()).map_err(cannot("remove", &worktree.marker()))
    }

    /// The origin's HEAD, with one more commit if its files differ from that.
    async fn commit_origin(&self, place: &Place, worktree: &Worktree) -> Result<String> {
        let _origin = self.working_trees.lock(&worktree.origin).await;
        let origin = place.git(worktree.origin_if_there()?);
        let (files, head) = tokio::try_join!(self.files_now(&origin), origin.commit_named("HEAD"))?;
        if let Some(head) = &head
            && origin.tree_of(head).await? == files
        {
            return Ok(head.clone());
        }
        let message = format!("Start {} from uncommitted work", place.name);
        origin.commit(&files, head.as_deref().as_slice(), &message).await
    }
}

/// Git trusts no file that is from the same second as its index, and a checkout writes thousands
/// in that second. Left so, every checkpoint would read them all again.
async fn settle_index(git: &Git, index: &Path) -> Result<()> {
    /// About 2,500 files.
    const WORTH_THE_WAIT: u64 = 200_000;
    if index.metadata().is_ok_and(|about| about.len() > WORTH_THE_WAIT) {
        // The clock that stamps files may lag by a tick.
        let into_second = UNIX_EPOCH.elapsed().unwrap_or_default().subsec_millis();
        tokio::time::sleep(Duration::from_millis((1_020 - into_second).into())).await;
        git.call(&["update-index", "-q", "--refresh"]).answer().await?;
    }
    Ok(())
}

impl Worktree {
    pub(super) fn is_there(&self) -> bool {
        is_whole(&self.folder)
    }

    pub(super) fn origin_if_there(&self) -> Result<&Path> {
        is_whole(&self.origin).then_some(&*self.origin).ok_or_else(|| {
            let origin = self.origin.display();
            let message = format!("The directory that this worktree came from is gone: {origin}.");
            Refusal::new(RefusalCode::DirectoryNotFound, message).hint(
                "unarchive the parent and send it a message, or archive this thread and use its branch",
            )
        })
    }

    /// A file that lasts exactly as long as this worktree does, outside its files.
    pub(super) fn note(&self, name: &str) -> Result<PathBuf> {
        git_dir(&self.folder).map(|dir| dir.join(name)).ok_or_else(|| self.broken())
    }

    fn marker(&self) -> PathBuf {
        marker(&self.folder)
    }

    /// Records that the folder holds no work, as it is being made or removed.
    pub(super) fn mark_disposable(&self) -> Result<()> {
        let marker = self.marker();
        let made = marker.parent().map_or(Ok(()), std::fs::create_dir_all);
        made.and_then(|()| std::fs::write(&marker, "")).map_err(cannot("write", &marker))
    }

    /// Refuses a folder with files in it that git can no longer save.
    pub(super) fn check_disposable(&self) -> Result<()> {
        let empty = match self.folder.read_dir() {
            Ok(mut entries) => entries.next().is_none(),
            Err(error) => error.kind() == io::ErrorKind::NotFound,
        };
        if empty || self.marker().exists() { Ok(()) } else { Err(self.broken()) }
    }

    fn broken(&self) -> Refusal {
        let message = format!("{} is no longer a git worktree.", self.folder.display());
        Refusal::new(RefusalCode::NotARepository, message).hint(
            "run `git worktree repair` in the project, or move the folder away to get a new one",
        )
    }

    /// Removes git's record of the worktree. `git worktree prune` would take the user's too.
    pub(super) fn unregister(&self) -> Result<()> {
        let real = |folder: &Path| {
            let parent = folder.parent()?.canonicalize().ok()?;
            Some(parent.join(folder.file_name()?))
        };
        let Some(folder) = real(&self.folder) else { return Ok(()) };
        let records =
            common_dir(&self.project).and_then(|dir| dir.join("worktrees").read_dir().ok());
        for record in records.into_iter().flatten().flatten().map(|entry| entry.path()) {
            let dot_git = written_in(&record.join("gitdir"), "");
            if dot_git.and_then(|dot_git| real(dot_git.parent()?)).as_ref() == Some(&folder) {
                remove_all(&record).map_err(cannot("remove", &record))?;
            }
        }
        Ok(())
    }

    /// Removes whatever is left of a worktree that holds no work.
    pub(super) async fn remove(&self) -> Result<()> {
        self.check_disposable()?;
        self.mark_disposable()?;
        self.unregister()?;
        let folder = self.folder.clone();
        let removed = tokio::task::spawn_blocking(move || remove_all(&folder)).await;
        removed
            .unwrap_or_else(|error| Err(error.into()))
            .map_err(cannot("remove", &self.folder))?;
        std::fs::remove_file(self.marker()).map_err(cannot("remove", &self.marker()))
    }
}

fn marker(folder: &Path) -> PathBuf {
    folder.with_added_extension("disposable")
}

fn is_whole(folder: &Path) -> bool {
    git_dir(folder).is_some() && !marker(folder).exists()
}

fn remove_all(dir: &Path) -> io::Result<()> {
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
