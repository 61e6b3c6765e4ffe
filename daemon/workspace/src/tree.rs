//! Git trees: taking one from the files on disk, comparing two, and merging three.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::git::Git;
pub use super::listing::Change;
use super::listing::{self, Entry, fields, path_from};
use super::repository::{git_dir, holds_home, not_a_repository};
use super::{Result, Workspaces, cannot};

/// Git with a private index, which is deleted when this is dropped.
pub struct Index {
    pub git: Git,
    pub dir: TempDir,
}

impl Index {
    pub async fn tree(&self) -> Result<String> {
        self.git.command(&["write-tree"]).line().await
    }
}

/// A working tree's tracked and untracked files, ignored ones aside.
pub struct Snapshot {
    pub index: Index,
    /// Git's error message, if it had to leave something out.
    pub incomplete: Option<String>,
}

pub enum Merged {
    Clean(String),
    Conflicts(Vec<PathBuf>),
}

impl Workspaces {
    fn empty_index(&self, git: &Git) -> Result<Index> {
        let dir = self.scratch()?;
        Ok(Index { git: git.with_index(dir.path().join("index")), dir })
    }

    pub(super) async fn index_of(&self, git: &Git, tree: &str) -> Result<Index> {
        let index = self.empty_index(git)?;
        index.git.command(&["read-tree", "--no-sparse-checkout", tree]).run().await?;
        Ok(index)
    }

    /// Starts from a copy of the user's index, which says what is tracked and spares git from
    /// reading the files that have not changed.
    pub(super) async fn snapshot(&self, git: &Git) -> Result<Snapshot> {
        let index = self.empty_index(git)?;
        let original = git_dir(&git.dir).ok_or_else(|| not_a_repository(&git.dir))?.join("index");
        let (from, to) = (original.clone(), index.dir.path().join("index"));
        let copied = tokio::task::spawn_blocking(move || copy_index(&from, &to)).await;
        copied.unwrap_or_else(|error| Err(error.into())).map_err(cannot("copy", &original))?;
        // In a home folder, what is not tracked is the user's whole life, and not a project.
        let which = if holds_home(&git.dir) { "--update" } else { "--all" };
        let mut add = index.git.command(&["add", which, "--sparse", "--ignore-errors", "--"]);
        // A sandbox can read the repository, so what is hidden from it must not get there.
        let hidden = git.hidden().iter().map(Path::new);
        let hidden = hidden.filter(|path| path.canonicalize().is_ok_and(|real| real == *path));
        let left_out = self.own_folders.iter().map(PathBuf::as_path).chain(hidden);
        for folder in Vec::from_iter(left_out.filter_map(|it| it.strip_prefix(&git.dir).ok())) {
            // Git refuses to be told of a folder that it ignores.
            let ignored =
                git.command(&["check-ignore", "--quiet"]).arg(Path::new(".").join(folder));
            if !folder.as_os_str().is_empty() && !ignored.whatever_its_status().await?.success {
                add = add
                    .arg(OsString::from_iter([":(exclude,literal)".as_ref(), folder.as_os_str()]));
            }
        }
        if super::sandbox::has_suspect_repositories(git) {
            // `git add` would run `git status` in each inner repository. This reads only its HEAD.
            let inner = super::retire::inner_repositories(&index.git).await?;
            let (kept, gone): (Vec<_>, Vec<_>) =
                inner.iter().partition(|it| is_plain_folder(&git.dir, it));
            for (paths, how) in [(&kept, "--add"), (&gone, "--force-remove")] {
                if !paths.is_empty() {
                    let update = index.git.command(&["update-index", how, "-z", "--stdin"]);
                    update.paths(paths).run().await?;
                }
            }
            for path in kept {
                add =
                    add.arg(OsString::from_iter([":(exclude,literal)".as_ref(), path.as_os_str()]));
            }
        }
        let added = self.quarantined(git, add).await?;
        Ok(Snapshot { index, incomplete: (!added.success).then_some(added.stderr_tail) })
    }

    /// Writes the files on disk as a tree, and returns its id.
    pub(super) async fn current_tree(&self, git: &Git) -> Result<String> {
        self.snapshot(git).await?.index.tree().await
    }

    /// `tree`, with the old side of each of `changes` put back.
    pub(super) async fn revert(&self, git: &Git, tree: &str, changes: &[Change]) -> Result<String> {
        if changes.is_empty() {
            return Ok(tree.into());
        }
        let mut script = Vec::new();
        for Change { path, old: Entry { mode, id }, .. } in changes {
            script.extend(format!("{mode} {id}\t").bytes());
            script.extend(path.as_os_str().as_bytes());
            script.push(0);
        }
        let index = self.index_of(git, tree).await?;
        index.git.command(&["update-index", "-z", "--index-info"]).input(script).run().await?;
        index.tree().await
    }

    /// The deletions between `from` and `to` whose paths the rules in `to` ignore.
    pub(super) async fn ignored_deletions(
        &self,
        git: &Git,
        from: &str,
        to: &str,
    ) -> Result<Vec<Change>> {
        let mut deleted = changes(git, from, to).await?;
        deleted.retain(|change| !change.new.exists());
        if deleted.is_empty() {
            return Ok(deleted);
        }
        let index = self.index_of(git, to).await?;
        let rules = index.dir.path().join("rules");
        std::fs::create_dir(&rules).map_err(cannot("make", &rules))?;
        let command = |args: &[&str]| index.git.command(args).env("GIT_WORK_TREE", &rules);
        let files = command(&["ls-files", "-z", ":(glob)**/.gitignore"]).run().await?;
        command(&["checkout-index", "-z", "--stdin"]).input(files).run().await?;
        // After "./", a name that begins with a colon is only a name.
        let dotted = |path: &Path| Path::new(".").join(path);
        let check = command(&["check-ignore", "-z", "--stdin", "--no-index"]);
        let ignored =
            check.paths(deleted.iter().map(|change| dotted(&change.path))).output().await?;
        let ignored: HashSet<_> = fields(&ignored.stdout).map(path_from).collect();
        deleted.retain(|change| ignored.contains(&dotted(&change.path)));
        Ok(deleted)
    }
}

/// Whether `path` below `top` is a folder, with no link on the way.
fn is_plain_folder(top: &Path, path: &Path) -> bool {
    path.ancestors().all(|step| top.join(step).symlink_metadata().is_ok_and(|it| it.is_dir()))
}

pub fn copy_index(from: &Path, to: &Path) -> io::Result<()> {
    let mut original = match File::open(from) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
        opened => opened?,
    };
    let mut copy = File::create(to)?;
    io::copy(&mut original, &mut copy)?;
    // Git rereads files that are as new as the index. A later time would hide edits to those.
    copy.set_modified(original.metadata()?.modified()?)
}

pub const DIFF_TREE: [&str; 3] = ["diff-tree", "-r", "--ignore-submodules=none"];

pub async fn changes(git: &Git, from: &str, to: &str) -> Result<Vec<Change>> {
    if from == to {
        return Ok(Vec::new());
    }
    let args = [&DIFF_TREE[..], &["-z", "--no-renames", from, to]].concat();
    let output = git.command(&args).run().await?;
    Ok(listing::changes(&output))
}

/// Makes in `ours` the changes that lead from `base` to `theirs`. No file is touched.
pub async fn merge(git: &Git, base: &str, ours: &str, theirs: &str) -> Result<Merged> {
    if base == ours || ours == theirs {
        return Ok(Merged::Clean(theirs.into()));
    } else if base == theirs {
        return Ok(Merged::Clean(ours.into()));
    }
    // Before 2.40, git can't be told the base: it has to find it in a history.
    let base = git.commit(base, &[], "base").await?;
    let ours = git.commit(ours, &[&base], "ours").await?;
    let theirs = git.commit(theirs, &[&base], "theirs").await?;
    let args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", &ours, &theirs];
    let output = git.command(&args).output().await?;
    let mut fields = fields(&output.stdout);
    let tree = String::from_utf8_lossy(fields.next().unwrap_or_default());
    if output.success {
        return Ok(Merged::Clean(tree.into()));
    }
    // A file that clashes with a directory is listed as PATH~COMMIT.
    let suffixes = [format!("~{ours}"), format!("~{theirs}")];
    let plain = |path: &[u8]| {
        let stripped = suffixes.iter().find_map(|suffix| path.strip_suffix(suffix.as_bytes()));
        path_from(stripped.unwrap_or(path))
    };
    let mut paths: Vec<_> = fields.map(plain).collect();
    paths.dedup();
    Ok(Merged::Conflicts(paths))
}
