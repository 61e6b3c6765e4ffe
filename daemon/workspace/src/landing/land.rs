//! Lands a checked candidate, and then clears away the job's worktree.

use rouse_core::effect::{JobContext, LandOutcome};
use rouse_core::model::{Candidate, Location};

use super::checkouts::Checkouts;
use super::fast_forward::{self, Move};
use super::target::target_gone;
use super::work::own_branch;
use super::{branch_ref, is_ancestor, job_ref, resolve, write};
use crate::git::Git;
use crate::location::LocationExt;
use crate::refs::{Name, Refs};
use crate::{Result, Workspaces, crash, worktree_dir};

/// In the git directory of a worktree whose work has landed: "FILES COMMIT PARENT".
const LANDED_FILE: &str = "rouse-landed";

impl Workspaces {
    /// Moves the target to the candidate, unless that was done before. A refusal says what is in
    /// the way, and nothing has changed then.
    pub async fn land(&self, job: &JobContext, candidate: &Candidate) -> Result<LandOutcome> {
        let (location, target) = (&job.location, &job.base.target);
        let Candidate { commit, parent, source } = candidate;
        let worktree = location.own_worktree()?;
        let _thread = self.threads.lock(&location.key).await;
        let git = location.git(&worktree.project);
        let own = location.git(&worktree.folder);
        if worktree_dir::exists(worktree) && fast_forward::is_on(&own, &branch_ref(target)).await? {
            // The agent has checked out the target, and its own files would be in the way.
            self.read_work(job).await?.commit(location).await?;
        }
        let (checkouts, is_edited) = tokio::try_join!(
            async {
                // Git fails on a worktree that another git is still adding.
                let _adding = self.repositories.lock(&worktree.project).await;
                Checkouts::of(&git, target).await
            },
            async { Ok(self.is_edited(location, source).await) }
        )?;
        let (mut locks, mut trees) = (Vec::new(), Vec::new());
        for top in checkouts.tops() {
            locks.push(self.working_trees.lock(top).await);
            trees.push(location.git(top));
            fast_forward::recover(&location.git(top)).await?;
        }

        let mut standing = standing(&git, job, candidate).await?;
        if standing == Standing::Next {
            if is_edited? {
                return Ok(LandOutcome::Stale);
            }
            checkouts.check_idle()?;
            let (branch, reason) = (branch_ref(target), format!("rouse: land {}", location.name));
            let record = format!("update {} {commit}\n", job_ref(location, "landed"));
            let step = Move { branch: &branch, old: parent, new: commit, reason: &reason };
            standing = match step.perform(&git, &trees, &record).await {
                Ok(()) => Standing::Landed,
                Err(refusal) => match self::standing(&git, job, candidate).await? {
                    Standing::Next => return Err(refusal),
                    overtaken => overtaken,
                },
            };
        }
        if standing == Standing::Stale {
            return Ok(LandOutcome::Stale);
        }
        note_landed(location, candidate);
        Ok(LandOutcome::Landed)
    }

    /// Makes the candidate the tip of the job's own branch. The target stays as it is.
    pub async fn keep_on_branch(
        &self,
        job: &JobContext,
        candidate: &Candidate,
    ) -> Result<LandOutcome> {
        let location = &job.location;
        let worktree = location.own_worktree()?;
        let _thread = self.threads.lock(&location.key).await;
        let _files = self.working_trees.lock(&worktree.folder).await;
        let branch = own_branch(location, worktree);
        let git = location.git(&worktree.folder);
        fast_forward::recover(&git).await?;
        let [tip, commit] = resolve(&git, [&branch_ref(&branch), &candidate.commit]).await?;
        let Some(commit) = commit else { return Ok(LandOutcome::Stale) };
        if tip.as_ref() != Some(&commit) {
            let work = self.read_work(job).await?;
            if work.source != candidate.source || work.tip.id != candidate.parent {
                return Ok(LandOutcome::Stale);
            }
            let head = work.commit(location).await?;
            work.move_to(location, &head, &commit).await?;
        }
        Ok(LandOutcome::Landed)
    }

    async fn is_edited(&self, location: &Location, files: &str) -> Result<bool> {
        Ok(!worktree_dir::exists(location.own_worktree()?)
            || self.job_files(location).await? != files)
    }

    /// Removes the worktree and the branch of a job that has landed, if they hold nothing else.
    /// Returns whether it did. If not, [`Workspaces::retire`] saves what they hold.
    pub async fn retire_landed(&self, location: &Location) -> Result<bool> {
        let Some(worktree) = &location.worktree else { return Ok(false) };
        let _thread = self.threads.lock(&location.key).await;
        let _files = self.working_trees.lock(&worktree.folder).await;
        let note = worktree_dir::private_file(worktree, LANDED_FILE).ok();
        let note = note.and_then(|file| std::fs::read_to_string(file).ok()).unwrap_or_default();
        let [files, commit, parent] = Vec::from_iter(note.split(' '))[..] else { return Ok(false) };
        let git = location.git(&worktree.folder);
        let branch = own_branch(location, worktree);
        let full_name = branch_ref(&branch);
        let (is_edited, [head, tip], mut refs) = tokio::try_join!(
            self.is_edited(location, files),
            resolve(&git, ["HEAD", &full_name]),
            Refs::load(&git, location)
        )?;
        if is_edited || tip.is_some() && tip != head || self.has_inner_work(location).await? {
            return Ok(false);
        }
        // The thread's diff is now the landed commit, and an unarchive starts from there.
        refs.set(Name::Base, parent);
        refs.set(Name::Saved, commit);
        refs.remove(Name::Branch(&branch));
        let _branches = self.repositories.lock(&worktree.project).await;
        let delete = tip.map(|tip| format!("delete {full_name} {tip}\n"));
        // The refs come first: once the folder is marked, nothing shows that its work has landed.
        refs.save_with(&delete.unwrap_or_default()).await?;
        crash::point(&git.dir);
        worktree_dir::mark_disposable(worktree)?;
        worktree_dir::remove(worktree).await.map(|()| true)
    }
}

#[derive(PartialEq)]
enum Standing {
    /// The target is at the candidate's parent.
    Next,
    Landed,
    Stale,
}

async fn standing(git: &Git, job: &JobContext, candidate: &Candidate) -> Result<Standing> {
    let (branch, record) = (branch_ref(&job.base.target), job_ref(&job.location, "landed"));
    let [tip, commit, recorded] = resolve(git, [&branch, &candidate.commit, &record]).await?;
    // The record holds even if the target was since rewritten or reset.
    if recorded.as_ref() == Some(&candidate.commit) {
        return Ok(Standing::Landed);
    }
    let tip = tip.ok_or_else(|| target_gone(&job.base.target))?;
    Ok(match commit {
        Some(_) if tip == candidate.parent => Standing::Next,
        Some(commit) if is_ancestor(git, &commit, &tip).await? => Standing::Landed,
        _ => Standing::Stale,
    })
}

/// Without the note, the job's branch merely stays.
fn note_landed(location: &Location, Candidate { commit, parent, source }: &Candidate) {
    let file = location.own_worktree().and_then(|it| worktree_dir::private_file(it, LANDED_FILE));
    let _ = file.and_then(|file| write(&file, format!("{source} {commit} {parent}")));
}
