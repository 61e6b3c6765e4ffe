//! What a run changed, or a whole thread.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use rouse_api::method::Diff;
use rouse_api::{Refusal, RefusalCode};
use rouse_core::model::Location;

use super::git::Git;
use super::listing::{fields, path_from};
use super::location::LocationExt;
use super::refs::{Name, Refs};
use super::tree::{DIFF_TREE, changes};
use super::{Result, Workspaces, names};

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// Even with every byte escaped for JSON, a patch of this size fits on a line of the protocol.
const PATCH_LIMIT: usize = 2 << 20;

impl Workspaces {
    /// Compares checkpoints. That changes nothing, so it normally takes no lock.
    pub async fn diff(&self, location: &Location, run: Option<u32>) -> Result<Diff> {
        match self.compare(location, run).await {
            // An archive may have removed the worktree under it.
            Err(failure)
                if failure.code == RefusalCode::GitFailed && location.worktree.is_some() =>
            {
                let _thread =
                    tokio::time::timeout(TIME_LIMIT, self.threads.lock(&location.key)).await;
                self.compare(location, run).await
            }
            result => result,
        }
    }

    async fn compare(&self, location: &Location, run: Option<u32>) -> Result<Diff> {
        let git = location.repository()?;
        let compare = async {
            let refs = Refs::load(&git, location).await?;
            let (from, to) = match (run, &location.worktree) {
                (Some(run), _) => self.span_of_run(location, &git, &refs, run).await?,
                (None, None) => self.span_of_runs(location, &git, &refs).await?,
                (None, Some(_)) => match refs.get(Name::Base) {
                    Some(base) => (base, self.files_of(location, &git, &refs).await?),
                    None => return Ok(Diff { patch: String::new(), files: Vec::new() }),
                },
            };
            let (patch, changes) =
                tokio::try_join!(patch(&git, &from, &to), changes(&git, &from, &to))?;
            Ok(Diff { patch, files: names(changes.iter().map(|change| &change.path)) })
        };
        tokio::time::timeout(TIME_LIMIT, compare).await.unwrap_or_else(|_| {
            let (seconds, dir) = (TIME_LIMIT.as_secs(), git.dir.display());
            let message = format!("Git took over {seconds} seconds in {dir}.");
            Err(Refusal::new(RefusalCode::GitFailed, message).hint("try `git status` there"))
        })
    }

    /// The thread's files: those on disk, or what is left of them if its worktree is gone.
    pub(super) async fn files_of(
        &self,
        location: &Location,
        git: &Git,
        refs: &Refs,
    ) -> Result<String> {
        if location.top().is_some() {
            return self.current_tree(git).await;
        }
        let kept = [Name::Saved, Name::Latest, Name::Base].into_iter().find_map(|n| refs.get(n));
        git.tree_of(&kept.ok_or_else(|| no_checkpoint(location, None))?).await
    }

    async fn span_of_run(
        &self,
        location: &Location,
        git: &Git,
        refs: &Refs,
        run: u32,
    ) -> Result<(String, String)> {
        let before =
            refs.get(Name::Before(run)).ok_or_else(|| no_checkpoint(location, Some(run)))?;
        match refs.get(Name::After(run)) {
            Some(after) => Ok((before, after)),
            None => Ok((before, self.files_of(location, git, refs).await?)),
        }
    }

    /// In a shared directory others work too, so this leaves out files that no run changed.
    async fn span_of_runs(
        &self,
        location: &Location,
        git: &Git,
        refs: &Refs,
    ) -> Result<(String, String)> {
        let (Some(first), Some(mut last)) = (refs.get(Name::First), refs.get(Name::Latest)) else {
            return Err(no_checkpoint(location, None));
        };
        let mut spans = Vec::new();
        for run in refs.runs() {
            let (before, after) = self.span_of_run(location, git, refs, run).await?;
            if refs.get(Name::After(run)).is_none() {
                last.clone_from(&after);
            }
            if refs.get(Name::Undone(run)).is_none() {
                spans.push((before, after));
            }
        }
        if refs.get(Name::Pruned).is_some() {
            return Ok((first, last));
        }
        let touched = touched(git, &spans).await?;
        let mut others = changes(git, &first, &last).await?;
        others.retain(|change| !touched.contains(&change.path));
        Ok((first, self.revert(git, &last, &others).await?))
    }
}

pub(super) fn no_checkpoint(location: &Location, run: Option<u32>) -> Refusal {
    let message = match run {
        Some(run) => format!("Turn {run} of {} has no checkpoint.", location.name),
        None => format!("Thread {} has no checkpoint.", location.name),
    };
    Refusal::new(RefusalCode::CheckpointNotFound, message).hint(
        "one is taken as a turn starts, unless the project sets `checkpoints = false` or git fails",
    )
}

/// The paths that differ within any pair of trees, from one process however many there are.
async fn touched(git: &Git, spans: &[(String, String)]) -> Result<HashSet<PathBuf>> {
    let pairs: Vec<_> = spans.iter().map(|(from, to)| format!("{from} {to}\n")).collect();
    let args = [&DIFF_TREE[..], &["--stdin", "-z", "--no-renames"]].concat();
    let output = git.command(&args).input(pairs.concat()).run().await?;
    // Git echoes each pair with no NUL after it, so fields still alternate: details, then a path.
    Ok(fields(&output).skip(1).step_by(2).map(path_from).collect())
}

async fn patch(git: &Git, from: &str, to: &str) -> Result<String> {
    let options = ["--patch", "--find-renames", "--no-ext-diff", "--no-textconv", from, to];
    let args = [&DIFF_TREE[..], &options].concat();
    let mut patch = git.command(&args).truncate_at(PATCH_LIMIT).run().await?;
    if patch.len() > PATCH_LIMIT {
        patch.truncate(patch.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        patch.extend(format!("\n[Cut short. For all of it: git diff {from} {to}]\n").bytes());
    }
    Ok(String::from_utf8_lossy(&patch).into_owned())
}
