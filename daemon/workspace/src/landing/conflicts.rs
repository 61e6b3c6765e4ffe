//! Merges that touch no file, and the conflicts that an agent has left unresolved.

use std::collections::HashSet;
use std::path::PathBuf;

use rouse_core::model::Location;

use super::job_ref;
use super::work::{Commit, Work};
use crate::Result;
use crate::git::Git;
use crate::listing::{fields, path_from};
use crate::tree::changes;

pub struct Merged {
    /// With conflict markers, if there are `conflicts`.
    pub tree: String,
    pub conflicts: Vec<PathBuf>,
}

impl Merged {
    /// The conflicts of [`merge_sides`] that have markers, and those that have none.
    pub async fn by_markers(&self, git: &Git, location: &Location) -> Result<[Vec<PathBuf>; 2]> {
        if self.conflicts.is_empty() {
            return Ok(Default::default());
        }
        let marked: HashSet<_> =
            marked_by_rouse(git, location, &self.tree).await?.into_iter().collect();
        let (with, without) = self.conflicts.iter().cloned().partition(|it| marked.contains(it));
        Ok([with, without])
    }
}

/// Git labels conflict markers with `ours` and `theirs` as they are spelled here.
pub async fn merge_commits(git: &Git, ours: &str, theirs: &str) -> Result<Merged> {
    let args = ["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs];
    let output = git.command(&args).output().await?;
    let mut fields = fields(&output.stdout);
    let tree = String::from_utf8_lossy(fields.next().unwrap_or_default()).into();
    let mut conflicts: Vec<_> = fields.map(path_from).collect();
    if !output.success && conflicts.is_empty() {
        // Some conflicts belong to no one file.
        conflicts.push(".".into());
    }
    Ok(Merged { tree, conflicts })
}

impl Work {
    /// Commits of the job's files and of `onto`'s, both straight on the base. Before 2.40, git
    /// can't be told the base of a merge: it has to find it in a history.
    pub async fn sides(&self, onto: &Commit) -> Result<(String, String)> {
        let base = [&*self.base.id];
        tokio::try_join!(
            self.git.commit(&self.files, &base, "The job's side"),
            self.git.commit(&onto.tree, &base, "The target's side")
        )
    }

    /// Makes the job's change in `onto`.
    pub async fn apply_to(&self, onto: &Commit) -> Result<Merged> {
        if self.base.tree == onto.tree {
            return Ok(Merged { tree: self.files.clone(), conflicts: Vec::new() });
        }
        let (ours, theirs) = self.sides(onto).await?;
        let mut merged = merge_commits(&self.git, &ours, &theirs).await?;
        // A file that clashes with a directory is listed as PATH~COMMIT.
        for path in &mut merged.conflicts {
            let text = path.to_string_lossy();
            let side = |side: &String| text.strip_suffix(&format!("~{side}")).map(PathBuf::from);
            *path = side(&ours).or_else(|| side(&theirs)).unwrap_or_else(|| path.clone());
        }
        Ok(merged)
    }

    /// The files that still have markers, from a merge of Rouse's or an unfinished one of the
    /// agent's. A file that merely shows what markers look like has neither cause.
    pub async fn leftover_markers(&self, location: &Location) -> Result<Vec<PathBuf>> {
        let mut marked = Vec::new();
        if self.merged.is_some() {
            marked = marked_by_rouse(&self.git, location, &self.files).await?;
        }
        if self.heads.len() > 1 {
            let merge = merge_commits(&self.git, &self.heads[0], &self.heads[1]).await?;
            let any = grep(&self.git, "^(<{7}|>{7}) ", &self.files).await?;
            marked.extend(any.into_iter().filter(|path| merge.conflicts.contains(path)));
        }
        marked.sort();
        marked.dedup();
        Ok(marked)
    }

    /// The conflicts of Rouse's last merge that have no markers, and are as that merge left them.
    pub async fn untouched_conflicts(&self, location: &Location) -> Result<Vec<PathBuf>> {
        if self.merged.as_ref() != Some(&self.base.id) {
            return Ok(Vec::new());
        }
        let merged = merge_sides(&self.git, location).await?;
        let [_, mut unmarked] = merged.by_markers(&self.git, location).await?;
        if !unmarked.is_empty() {
            let edits = changes(&self.git, &merged.tree, &self.files).await?;
            let edited: HashSet<_> = edits.into_iter().map(|change| change.path).collect();
            unmarked.retain(|path| !edited.contains(path));
        }
        Ok(unmarked)
    }
}

/// The refs that hold the two sides of the last merge into a job's worktree. Their names are the
/// labels of its markers, which tells those from all others.
pub fn side_refs(location: &Location) -> [String; 2] {
    ["yours", "target"].map(|name| job_ref(location, name))
}

pub async fn merge_sides(git: &Git, location: &Location) -> Result<Merged> {
    let [yours, target] = side_refs(location);
    merge_commits(git, &yours, &target).await
}

async fn marked_by_rouse(git: &Git, location: &Location, tree: &str) -> Result<Vec<PathBuf>> {
    grep(git, &format!("^(<+|>+) {}", job_ref(location, "")), tree).await
}

async fn grep(git: &Git, pattern: &str, tree: &str) -> Result<Vec<PathBuf>> {
    let args = ["grep", "--no-color", "--text", "-lzE", "-e", pattern, tree, "--"];
    let listing = git.command(&args).output().await?.stdout;
    // Each is listed as TREE:PATH.
    let prefix = format!("{tree}:");
    let plain = fields(&listing).filter_map(|field| field.strip_prefix(prefix.as_bytes()));
    Ok(plain.map(path_from).collect())
}
