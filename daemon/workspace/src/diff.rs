//! What a run changed, or a whole thread.

use std::collections::HashSet;
use std::path::PathBuf;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use rouse_api::method::Diff;
use rouse_api::{Refusal, RefusalCode};
use rouse_core::model::Location;

use super::git::{Git, OUTPUT_LIMIT};
use super::listing::{fields, path_from};
use super::location::LocationExt;
use super::refs::{Name, Refs};
use super::tree::{DIFF_TREE, changes};
use super::{Result, Workspaces, names};

const TIME_LIMIT: Duration = Duration::from_secs(60);
/// Even with every byte escaped for JSON, a patch of this size fits on a line of the protocol.
const PATCH_LIMIT: usize = 2 << 20;
/// In base64, a page of this size leaves room on the line for the names of the files.
const PAGE_BYTES: usize = 6 << 20;

impl Workspaces {
    /// The changes, with a patch to read.
    pub async fn diff(&self, location: &Location, run: Option<u32>) -> Result<Diff> {
        self.compare_once_settled(location, run, false).await
    }

    /// The changes, with a page of the patch that `git apply` takes.
    pub async fn exact_diff(
        &self,
        location: &Location,
        run: Option<u32>,
        cursor: Option<&str>,
    ) -> Result<Diff> {
        let Some(cursor) = cursor else {
            return self.compare_once_settled(location, run, true).await;
        };
        let is_id = |id: &str| id.len() >= 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        if let [from, to, offset] = Vec::from_iter(cursor.splitn(3, '-'))[..]
            && let (true, Ok(offset)) = (is_id(from) && is_id(to), offset.parse::<u32>())
        {
            return page(&location.repository()?, from, to, offset as usize).await;
        }
        Err(Refusal::new(RefusalCode::InvalidValue, "That is not a valid cursor.")
            .hint("pass the `nextCursor` of the previous response, or leave it out"))
    }

    /// Compares checkpoints. That changes nothing, so it normally takes no lock.
    async fn compare_once_settled(
        &self,
        location: &Location,
        run: Option<u32>,
        exact: bool,
    ) -> Result<Diff> {
        match self.compare(location, run, exact).await {
            // An archive may have removed the worktree under it.
            Err(failure)
                if failure.code == RefusalCode::GitFailed && location.worktree.is_some() =>
            {
                let _thread =
                    tokio::time::timeout(TIME_LIMIT, self.threads.lock(&location.key)).await;
                self.compare(location, run, exact).await
            }
            result => result,
        }
    }

    async fn compare(&self, location: &Location, run: Option<u32>, exact: bool) -> Result<Diff> {
        let git = location.repository()?;
        let compare = async {
            let refs = Refs::load(&git, location).await?;
            let (from, to) = match (run, &location.worktree) {
                (Some(run), _) => self.span_of_run(location, &git, &refs, run).await?,
                (None, None) => self.span_of_runs(location, &git, &refs).await?,
                (None, Some(_)) => match refs.get(Name::Base) {
                    Some(start) => {
                        let base = self.base_tree(location, &git, &refs, &start, None).await?;
                        let files = self.own_files(location, &git, &refs, &base).await?;
                        (base, files)
                    }
                    None => return Ok(Diff::default()),
                },
            };
            let patch = async {
                match exact {
                    true => page(&git, &from, &to, 0).await,
                    false => Ok(Diff { patch: patch(&git, &from, &to).await?, ..Diff::default() }),
                }
            };
            let (diff, changes) = tokio::try_join!(patch, changes(&git, &from, &to))?;
            Ok(Diff { files: names(changes.iter().map(|change| &change.path)), ..diff })
        };
        tokio::time::timeout(TIME_LIMIT, compare).await.unwrap_or_else(|_| {
            let (seconds, dir) = (TIME_LIMIT.as_secs(), git.dir.display());
            let message = format!("Git took over {seconds} seconds in {dir}.");
            Err(Refusal::new(RefusalCode::GitFailed, message).hint("try `git status` there"))
        })
    }

    /// The files of a thread with a worktree, less what its `setup` changed from `base`.
    pub(super) async fn own_files(
        &self,
        location: &Location,
        git: &Git,
        refs: &Refs,
        base: &str,
    ) -> Result<String> {
        let files = self.files_of(location, git, refs).await?;
        let mut from_setup = self.untouched_setup(location, git, &files).await?;
        if !from_setup.is_empty() {
            // The base may have come to agree with it, as with a lock file.
            let differing = changes(git, base, &files).await?;
            let differing: HashSet<_> = differing.into_iter().map(|change| change.path).collect();
            from_setup.retain(|change| differing.contains(&change.path));
        }
        self.revert(git, &files, &from_setup).await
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

    pub(super) async fn span_of_run(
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
pub(super) async fn touched(git: &Git, spans: &[(String, String)]) -> Result<HashSet<PathBuf>> {
    let pairs: Vec<_> = spans.iter().map(|(from, to)| format!("{from} {to}\n")).collect();
    let args = [&DIFF_TREE[..], &["--stdin", "-z", "--no-renames"]].concat();
    let output = git.command(&args).input(pairs.concat()).run().await?;
    // Git echoes each pair with no NUL after it, so fields still alternate: details, then a path.
    Ok(fields(&output).skip(1).step_by(2).map(path_from).collect())
}

const PATCH: [&str; 4] = ["--patch", "--find-renames", "--no-ext-diff", "--no-textconv"];

/// The cursor names both trees, so that the pages fit together even if the files change.
async fn page(git: &Git, from: &str, to: &str, offset: usize) -> Result<Diff> {
    let (args, end) =
        ([&DIFF_TREE[..], &PATCH, &["--binary", from, to]].concat(), offset + PAGE_BYTES);
    let patch =
        git.command(&args).truncate_at(end.min(OUTPUT_LIMIT)).run().await.map_err(|it| {
            Refusal {
                hint: Some(format!("git itself prints it: git diff --binary {from} {to}")),
                ..it
            }
        })?;
    let page = patch.get(offset..end.min(patch.len())).unwrap_or_default();
    Ok(Diff {
        patch_base64: Some(BASE64_STANDARD.encode(page)),
        next_cursor: (patch.len() > end).then(|| format!("{from}-{to}-{end}")),
        ..Diff::default()
    })
}

async fn patch(git: &Git, from: &str, to: &str) -> Result<String> {
    let args = [&DIFF_TREE[..], &PATCH, &[from, to]].concat();
    let mut patch = git.command(&args).truncate_at(PATCH_LIMIT).run().await?;
    if patch.len() > PATCH_LIMIT {
        patch.truncate(patch.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1));
        patch.extend(format!("\n[Cut short. For all of it: git diff {from} {to}]\n").bytes());
    }
    Ok(String::from_utf8_lossy(&patch).into_owned())
}
