//! Makes a thread's worktree.

use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use rouse_core::model::{Location, Worktree};

use super::git::Git;
use super::landing::start_job;
use super::location::LocationExt;
use super::refs::{Name, Refs};
use super::{Result, Workspaces, branch, cannot, worktree_dir};

/// Holds the branch's name, in the worktree's git directory, so that reading it takes no process.
const BRANCH_FILE: &str = "rouse-branch";

impl Workspaces {
    /// Makes the worktree if it is not there, and returns its branch.
    pub async fn ensure(&self, location: &Location) -> Result<String> {
        let worktree = location.own_worktree()?;
        let _thread = self.threads.lock(&location.key).await;
        if !worktree_dir::exists(worktree) {
            worktree_dir::check_disposable(worktree)?;
            let git = location.repository()?;
            if let Err(failure) = self.make(location, worktree, &git).await {
                // If this fails too, the next attempt removes it first.
                let _ = worktree_dir::remove(worktree).await;
                return Err(failure);
            }
        }
        // Git keeps no empty or ignored folder, and the thread may have started in one.
        std::fs::create_dir_all(&location.cwd).map_err(cannot("make", &location.cwd))?;
        let recorded = std::fs::read_to_string(worktree_dir::private_file(worktree, BRANCH_FILE)?);
        Ok(recorded.unwrap_or_else(|_| branch::default_name(location)))
    }

    async fn make(&self, location: &Location, worktree: &Worktree, git: &Git) -> Result<()> {
        worktree_dir::remove(worktree).await?;
        let mut refs = Refs::load(git, location).await?;
        let base = match (refs.get(Name::Base).or(worktree.base.clone()), &worktree.job) {
            (Some(base), _) => base,
            (None, Some(job)) => start_job(git, location, job, &mut refs).await?,
            (None, None) => self.commit_origin(location, worktree).await?,
        };
        refs.set_once(Name::Base, &base);
        let saved = refs.get(Name::Saved);
        // Without an archive, the last checkpoint is all that is left of its uncommitted work.
        let lost = refs.get(Name::Latest).or(worktree.files.clone()).filter(|_| saved.is_none());

        // Git fails on a worktree that another git is still adding.
        let adding = self.repositories.lock(&worktree.project).await;
        let name = match branch::claimed(git, location, &refs).await? {
            Some(branch) if !branch.in_use => branch.name,
            Some(branch) => branch::create(git, location, &mut refs, &branch.tip).await?,
            None => branch::create(git, location, &mut refs, &saved.unwrap_or(base)).await?,
        };
        worktree_dir::mark_disposable(worktree)?;
        let add = git.command(&["worktree", "add", "--quiet", "--no-checkout", "--"]);
        add.arg(&worktree.folder).arg(&name).run().await?;
        drop(adding);

        let inside = location.git(&worktree.folder);
        inside.command(&["read-tree", "--reset", "-u", "HEAD"]).run().await?;
        refresh_racy_index(&inside, &worktree_dir::private_file(worktree, "index")?).await?;
        if let Some(lost) = lost {
            let plan = self.plan(&inside, &inside.tree_of("HEAD").await?, &lost).await?;
            plan.apply(&mut refs).await?;
        } else if refs.get(Name::Saved).is_some() {
            refs.set(Name::Latest, &inside.tree_of("HEAD").await?);
            refs.remove(Name::Saved);
        }
        refs.save().await?;
        let branch_file = worktree_dir::private_file(worktree, BRANCH_FILE)?;
        std::fs::write(&branch_file, name).map_err(cannot("write", &branch_file))?;
        worktree_dir::clear_marker(worktree)
    }

    /// The origin's HEAD, with one more commit if its files differ from that.
    async fn commit_origin(&self, location: &Location, worktree: &Worktree) -> Result<String> {
        let _origin = self.working_trees.lock(&worktree.origin).await;
        let origin = location.git(worktree_dir::origin(worktree)?);
        let (files, head) =
            tokio::try_join!(self.current_tree(&origin), origin.commit_named("HEAD"))?;
        if let Some(head) = &head
            && origin.tree_of(head).await? == files
        {
            return Ok(head.clone());
        }
        let message = format!("Start {} from uncommitted work", location.name);
        origin.commit(&files, head.as_deref().as_slice(), &message).await
    }
}

/// Git trusts no file that is from the same second as its index, and a checkout writes thousands
/// in that second. Without a refresh, every checkpoint would read them all again.
async fn refresh_racy_index(git: &Git, index: &Path) -> Result<()> {
    /// The size of an index of about 2,500 files. A smaller one is not worth the wait.
    const MIN_INDEX_BYTES: u64 = 200_000;
    if index.metadata().is_ok_and(|metadata| metadata.len() > MIN_INDEX_BYTES) {
        // The clock that stamps files may lag by a tick.
        let into_second = UNIX_EPOCH.elapsed().unwrap_or_default().subsec_millis();
        tokio::time::sleep(Duration::from_millis((1_020 - into_second).into())).await;
        git.command(&["update-index", "-q", "--refresh"]).output().await?;
    }
    Ok(())
}
