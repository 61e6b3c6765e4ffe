//! Applies a change to a working tree by a three-way merge: all of it, or none.

mod journal;
pub mod line_ends;
mod write;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use rouse_api::{Refusal, RefusalCode};
use rustix::fs::{Access, access};

pub use self::journal::Stamp;
use super::exact::{Exact, Loss, with_execute};
use super::git::Git;
use super::listing::Entry;
use super::tree::{self, Change, Merged, changes};
use super::{Result, Workspaces, cannot, listed};

/// A change that has been computed and checked, but not yet applied.
pub struct Plan {
    git: Git,
    /// The files on disk as git stores them, and what that leaves out.
    pub before: String,
    pub exact: Exact,
    /// The same, with their own bytes.
    pub undo: String,
    after: String,
    pub writes: Vec<Write>,
    /// The permissions of folders that may have to be made.
    pub folder_modes: BTreeMap<PathBuf, u32>,
    /// The submodules and nested repositories whose change was left out.
    pub repositories: Vec<PathBuf>,
}

/// A file to make, replace or delete.
#[derive(Clone)]
pub struct Write {
    pub path: PathBuf,
    pub old: Entry,
    pub new: Entry,
    pub source: Source,
    /// Its permissions. Without any, it gets those of a new file.
    pub mode: Option<u32>,
    /// The file that the plan was made from.
    pub stamp: Option<Stamp>,
}

/// Where a new file's bytes come from.
#[derive(Clone)]
pub enum Source {
    /// Its blob, through git's filters.
    Checkout,
    /// The same, with the line ends of the file that it replaces.
    OldLineEnds,
    /// This blob, as it is.
    Blob(String),
    /// The file that it replaces.
    Unchanged,
}

/// How the trees of a change hold their files.
#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// As git stores them.
    Stored,
    /// With their own bytes, where a checkout would give others.
    Exact,
}

impl Form {
    /// Whether a file with this loss is merged with its own bytes.
    pub fn keeps(self, loss: Loss) -> bool {
        loss == Loss::Content || loss == Loss::LineEnds && self == Self::Exact
    }
}

impl Workspaces {
    /// Plans to apply the difference between the trees `from` and `to` to `git`'s working tree.
    pub(super) async fn plan(&self, git: &Git, from: &str, to: &str, form: Form) -> Result<Plan> {
        let (repositories, files): (Vec<_>, Vec<_>) = (changes(git, from, to).await?.into_iter())
            .partition(|change| change.old.is_repository() || change.new.is_repository());
        // A submodule's commit is not a file that could be written.
        let to = self.revert(git, to, &repositories).await?;
        // These come before git reads the files, so that no edit can slip in between.
        let stamp = |path: &Path| Stamp::of(&git.dir, path);
        let incoming: HashMap<_, _> =
            files.iter().map(|it| (&*it.path, (&it.new.id, stamp(&it.path)))).collect();
        let index = self.snapshot(git).await?.index;
        restage(&index.git, &files).await?;
        let (before, exact) = tokio::try_join!(index.tree(), self.exact(&index))?;
        let ours = self.revert(git, &before, &exact.substitutes(|_, it| form.keeps(it))).await?;
        let after = merge_cleanly(git, from, &ours, &to).await?;
        let changes = changes(git, &ours, &after).await?;
        check_obstacles(&git.dir, &changes)?;

        let mut writes = Vec::new();
        for Change { path, old, new } in changes {
            let (theirs, stamp) = match incoming.get(&*path) {
                Some(&(id, stamp)) => (Some(id), stamp),
                None => (None, stamp(&path)),
            };
            let source = match exact.originals.get(&path).map(|original| original.loss) {
                _ if !(old.is_file() && new.is_file()) || stamp.is_none() => Source::Checkout,
                _ if old.id == new.id => Source::Unchanged,
                Some(loss) if form.keeps(loss) && theirs != Some(&new.id) => {
                    Source::Blob(new.id.clone())
                }
                Some(Loss::LineEnds) if form == Form::Stored => Source::OldLineEnds,
                _ => Source::Checkout,
            };
            let mode = stamp.and_then(Stamp::permissions).map(|mode| match old.mode == new.mode {
                true => mode,
                false => with_execute(mode, new.is_executable()),
            });
            writes.push(Write { path, old, new, source, mode, stamp });
        }
        follow_moves(&mut writes, &exact);
        let replaced: HashSet<_> = writes.iter().map(|write| &*write.path).collect();
        let own_bytes =
            exact.substitutes(|path, it| it != Loss::Pointer || replaced.contains(path));
        Ok(Plan {
            git: git.clone(),
            undo: self.revert(git, &before, &own_bytes).await?,
            before,
            exact,
            after,
            writes,
            folder_modes: BTreeMap::new(),
            repositories: repositories.into_iter().map(|change| change.path).collect(),
        })
    }
}

/// Lets a file that only moves keep its bytes and its permissions.
fn follow_moves(writes: &mut [Write], exact: &Exact) {
    let deleted = writes.iter().filter(|write| write.old.is_file() && !write.new.exists());
    let deleted: HashMap<_, _> = deleted.map(|it| (it.old.id.clone(), it.path.clone())).collect();
    for write in writes.iter_mut().filter(|write| !write.old.exists() && write.new.is_file()) {
        let Some(from) = deleted.get(&write.new.id) else { continue };
        write.mode = exact.modes.get(from).map(|&it| with_execute(it, write.new.is_executable()));
        if let Some(original) = exact.originals.get(from) {
            write.source = Source::Blob(original.id.clone());
        }
    }
}

pub async fn merge_cleanly(git: &Git, base: &str, ours: &str, theirs: &str) -> Result<String> {
    match tree::merge(git, base, ours, theirs).await? {
        Merged::Clean(tree) => Ok(tree),
        Merged::Conflicts(paths) => Err(conflict("other edits", &paths)),
    }
}

fn conflict(with: &str, paths: &[PathBuf]) -> Refusal {
    let message = format!("Nothing was changed: it conflicts with {with} in {}.", listed(paths));
    Refusal::new(RefusalCode::MergeConflict, message)
        .hint("undo or move what is in the way, then try again")
}

/// Reads the files that are about to change even if git would pass over them: ignored ones, and
/// those marked `assume-unchanged` or `skip-worktree`. So an edit in one is merged, not overwritten.
async fn restage(git: &Git, changes: &[Change]) -> Result<()> {
    let is_plain_file = |path: &&Path| {
        let is_plain_dir = |dir: &Path| {
            let dir = git.dir.join(dir);
            is_dir(&dir) == Some(true) && !dir.join(".git").exists()
        };
        is_dir(&git.dir.join(path)) == Some(false) && parents(path).all(is_plain_dir)
    };
    let paths: Vec<_> = changes.iter().map(|change| &*change.path).filter(is_plain_file).collect();
    if !paths.is_empty() {
        git.command(&["update-index", "-z", "--force-remove", "--stdin"])
            .paths(&paths)
            .run()
            .await?;
        let add = ["update-index", "-z", "--add", "--replace", "--stdin"];
        git.command(&add).paths(&paths).run().await?;
    }
    Ok(())
}

/// Refuses if an ignored file is in the way, or a folder is read-only.
fn check_obstacles(top: &Path, changes: &[Change]) -> Result<()> {
    let deleted: HashSet<&Path> =
        changes.iter().filter(|change| !change.new.exists()).map(|change| &*change.path).collect();
    let mut obstacles = Vec::new();
    for Change { path, old, .. } in changes {
        let mut steps: Vec<_> = parents(path).collect();
        steps.reverse();
        let dirs = steps.iter().take_while(|dir| is_dir(&top.join(dir)) == Some(true)).count();
        let folder = top.join(steps[..dirs].last().unwrap_or(&Path::new("")));
        access(&folder, Access::WRITE_OK).map_err(|e| cannot("write to", &folder)(e.into()))?;
        if !old.exists() {
            let first_other = steps.get(dirs).copied().unwrap_or(path);
            obstacles.extend(remaining_file(top, first_other, &deleted));
        }
    }
    obstacles.dedup();
    if obstacles.is_empty() { Ok(()) } else { Err(conflict("ignored files", &obstacles)) }
}

/// A file at or below `path` that is not among those `deleted`.
fn remaining_file(top: &Path, path: &Path, deleted: &HashSet<&Path>) -> Option<PathBuf> {
    if !is_dir(&top.join(path))? {
        return (!deleted.contains(path)).then(|| path.into());
    }
    let Ok(entries) = top.join(path).read_dir() else { return Some(path.into()) };
    entries.flatten().find_map(|entry| remaining_file(top, &path.join(entry.file_name()), deleted))
}

/// Follows no link. `None` if nothing is there.
fn is_dir(path: &Path) -> Option<bool> {
    path.symlink_metadata().ok().map(|metadata| metadata.is_dir())
}

/// The folders above a relative path, from the nearest.
fn parents(path: &Path) -> impl Iterator<Item = &Path> {
    path.ancestors().skip(1).filter(|dir| !dir.as_os_str().is_empty())
}
