//! Merges the target into a job's worktree, so that its agent sees a failure or a conflict.
//!
//! The merge is committed, markers and all. An agent's sandbox may keep it from writing to `.git`,
//! so editing the files has to be enough to resolve it.

use std::collections::HashSet;

use rouse_core::effect::{Conflicts, JobContext};
use rouse_core::model::Location;

use super::conflicts::{merge_sides, side_refs};
use super::fast_forward::{self, Move};
use super::work::{Work, own_branch};
use super::{branch_ref, is_ancestor, job_ref, update_refs};
use crate::location::LocationExt;
use crate::tree::changes;
use crate::{Result, Workspaces, names};

impl Workspaces {
    /// Merges the target's tip, and returns the paths that are in conflict.
    pub async fn merge_target(&self, job: &JobContext) -> Result<Conflicts> {
        let (location, target) = (&job.location, &job.base.target);
        let folder = &location.own_worktree()?.folder;
        let _thread = self.threads.lock(&location.key).await;
        let _files = self.working_trees.lock(folder).await;
        fast_forward::recover(&location.git(folder)).await?;
        let work = self.read_work(job).await?;
        let marked = work.leftover_markers(location).await?;
        if work.base.id == work.tip.id || !marked.is_empty() {
            let without_markers = names(&work.untouched_conflicts(location).await?);
            return Ok(Conflicts { with_markers: names(&marked), without_markers });
        }

        let (git, tip) = (&work.git, &work.tip.id);
        let ((ours, theirs), [yours_ref, target_ref]) =
            (work.sides(&work.tip).await?, side_refs(location));
        let merged_ref = job_ref(location, "merged");
        let script = format!(
            "update {yours_ref} {ours}\nupdate {target_ref} {theirs}\nupdate {merged_ref} {tip}\n"
        );
        update_refs(git, "rouse: merge the target", &script).await?;
        let merged = merge_sides(git, location).await?;
        let head = work.commit(location).await?;
        let merge = git.commit(&merged.tree, &[&head, tip], &format!("Merge {target}")).await?;
        work.move_to(location, &head, &merge).await?;
        let [with_markers, without_markers] =
            merged.by_markers(git, location).await?.map(|it| names(&it));
        Ok(Conflicts { with_markers, without_markers })
    }
}

impl Work {
    /// Commits the job's files on its own branch, which is then checked out. No file changes.
    pub(super) async fn commit(&self, location: &Location) -> Result<String> {
        let git = &self.git;
        let branch = branch_ref(&own_branch(location, location.own_worktree()?));
        let mut parents = Vec::from_iter(self.heads.iter().map(String::as_str));
        // The agent may have left its branch for another, even the target, which must not move.
        let own_tip = git.commit_named(&branch).await?;
        if let Some(own_tip) = &own_tip
            && !is_ancestor(git, own_tip, parents.first().unwrap_or(&&*self.base.id)).await?
        {
            parents.push(own_tip);
        }
        let commit = match parents[..] {
            [head] if git.tree_of(head).await? == self.files => head.into(),
            _ => git.commit(&self.files, &parents, &format!("Work on {}", location.name)).await?,
        };
        let script =
            format!("update {branch} {commit}\nupdate {} {commit}\n", job_ref(location, "work"));
        update_refs(git, "rouse: commit the job's work", &script).await?;
        git.command(&["symbolic-ref", "HEAD", &branch]).run().await?;
        git.command(&["reset", "--quiet", "--mixed", &commit, "--"]).run().await?;
        Ok(commit)
    }

    /// Moves the job's branch and files from `head`, which [`Work::commit`] made, to `commit`.
    pub(super) async fn move_to(
        &self,
        location: &Location,
        head: &str,
        commit: &str,
    ) -> Result<()> {
        let git = &self.git;
        if !self.from_setup.is_empty() {
            // What `setup` made is nobody's work, so it gives way.
            let changing = changes(git, head, commit).await?;
            let changing: HashSet<_> = changing.into_iter().map(|change| change.path).collect();
            let colliding = self.from_setup.iter().filter(|it| changing.contains(&it.path));
            fast_forward::restore(git, &Vec::from_iter(colliding.cloned())).await?;
        }
        let branch = branch_ref(&own_branch(location, location.own_worktree()?));
        let step = Move { branch: &branch, old: head, new: commit, reason: "rouse: update a job" };
        step.perform(git, std::slice::from_ref(git), "").await
    }
}
