//! Makes a job's candidate: one commit with all its changes, on a given parent.

use std::path::PathBuf;

use rouse_api::{Refusal, RefusalCode};
use rouse_core::effect::{CandidateOutcome, ChangedFile, JobContext};
use rouse_core::model::Candidate;

use super::message::{Identity, message};
use super::work::{Commit, Work};
use crate::git::Git;
use crate::listing::{self, Change, fields};
use crate::location::LocationExt;
use crate::tree::DIFF_TREE;
use crate::{Result, Workspaces, listed, names};

/// What a reviewer's prompt has room for.
const MAX_PATCH_BYTES: usize = 200_000;

/// What a candidate is made from, beside the files in the job's worktree.
#[derive(Debug, Clone, Copy, Default)]
pub struct Draft<'a> {
    pub title: &'a str,
    pub summary: &'a str,
    /// The candidate ahead in the queue, which is then the parent.
    pub onto: Option<&'a str>,
    /// A person has accepted the conflicts without markers as they are.
    pub accept_unmarked: bool,
    pub with_patch: bool,
}

impl Workspaces {
    /// Makes the candidate. No file, index or branch is changed.
    pub async fn candidate(&self, job: &JobContext, draft: Draft<'_>) -> Result<CandidateOutcome> {
        let location = &job.location;
        let _thread = self.threads.lock(&location.key).await;
        let git = location.git(&location.own_worktree()?.folder);
        let environment = location.environment();
        let identity = Identity::of(&git, |name| environment.get(name));
        let (work, identity) = tokio::try_join!(self.read_work(job), identity)?;
        let marked = work.leftover_markers(location).await?;
        if !marked.is_empty() {
            return Ok(CandidateOutcome::Markers(names(&marked)));
        }
        if !draft.accept_unmarked {
            let untouched = work.untouched_conflicts(location).await?;
            if !untouched.is_empty() {
                return Ok(CandidateOutcome::Unresolved(names(&untouched)));
            }
        }
        let parent = match draft.onto {
            Some(ahead) if ahead != work.tip.id => Commit::named(&git, ahead).await?,
            _ => work.tip.clone(),
        };
        let merged = work.apply_to(&parent).await?;
        if !merged.conflicts.is_empty() || merged.tree == parent.tree {
            return why_none(&work, &parent, merged.conflicts).await;
        }
        let text = message(&job.name, draft.title, draft.summary);
        let (commit, files) = tokio::try_join!(
            identity.commit(&git, &merged.tree, &parent.id, &text),
            changed_files(&git, &parent.tree, &merged.tree)
        )?;
        let patch =
            if draft.with_patch { patch(&git, &parent.id, &commit).await? } else { String::new() };
        let candidate = Candidate::new(commit, parent.id, work.source);
        Ok(CandidateOutcome::Made { candidate, files, patch })
    }
}

/// Tells what is due to the target from what is due to a candidate ahead, which may never land.
async fn why_none(
    work: &Work,
    parent: &Commit,
    mut conflicts: Vec<PathBuf>,
) -> Result<CandidateOutcome> {
    if parent.id != work.tip.id {
        let alone = work.apply_to(&work.tip).await?;
        if alone.conflicts.is_empty() && alone.tree != work.tip.tree {
            return Ok(CandidateOutcome::Overlaps);
        }
        conflicts = alone.conflicts;
    }
    Ok(match conflicts[..] {
        [] => CandidateOutcome::Empty,
        _ => CandidateOutcome::Conflict(names(&conflicts)),
    })
}

async fn changed_files(git: &Git, from: &str, to: &str) -> Result<Vec<ChangedFile>> {
    let args = [&DIFF_TREE[..], &["-z", "--no-renames", "--raw", "--numstat", from, to]].concat();
    let output = git.command(&args).run().await?;
    // Two fields for each change come first, and then "INSERTIONS\tDELETIONS\tPATH" for each.
    let count = fields(&output).count() / 3;
    let mut changes = listing::changes(&output);
    changes.truncate(count);
    refuse_nested_repositories(&changes)?;
    let file = |(change, counts): (Change, &[u8])| {
        let counts = String::from_utf8_lossy(counts);
        // A binary file has "-" for both.
        let lines = |column| counts.split('\t').nth(column).and_then(|it| it.parse().ok());
        ChangedFile {
            path: change.path.to_string_lossy().into(),
            deleted: !change.new.exists(),
            insertions: lines(0).unwrap_or(0),
            deletions: lines(1).unwrap_or(0),
        }
    };
    Ok(changes.into_iter().zip(fields(&output).skip(2 * count)).map(file).collect())
}

/// The target would get a pointer to a commit that nobody can fetch, and none of its files.
fn refuse_nested_repositories(changes: &[Change]) -> Result<()> {
    let nested = changes.iter().filter(|it| it.new.is_repository() && !it.old.is_repository());
    let nested = Vec::from_iter(nested.map(|change| change.path.clone()));
    if nested.is_empty() || changes.iter().any(|it| it.path.as_os_str() == ".gitmodules") {
        return Ok(());
    }
    let message = format!("A commit can't hold the nested repository {}.", listed(&nested));
    Err(Refusal::new(RefusalCode::GitFailed, message)
        .hint("remove it or its `.git` from the job's worktree, or make it a submodule"))
}

async fn patch(git: &Git, parent: &str, commit: &str) -> Result<String> {
    let args = [&DIFF_TREE[..], &["--patch-with-stat", "--find-renames", parent, commit]].concat();
    let bytes = git.command(&args).truncate_at(MAX_PATCH_BYTES).run().await?;
    let mut patch = String::from_utf8_lossy(&bytes).into_owned();
    if bytes.len() > MAX_PATCH_BYTES {
        patch += &format!("\n[The diff is cut here. `git show {commit}` has all of it.]\n");
    }
    Ok(patch)
}
