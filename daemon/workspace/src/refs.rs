//! A thread's state in git, as refs under `refs/rouse/KEY/`.
//!
//! Checkpoints are trees, not commits: they need no author, and `git log --all` stays as it was.

use std::collections::BTreeMap;
use std::fmt::{self, Write};

use rouse_core::model::Location;

use super::Result;
use super::git::Git;

/// The name of one of a thread's refs.
#[derive(Clone, Copy)]
pub enum Name<'a> {
    /// The thread's first checkpoint.
    First,
    /// The thread's files at its latest checkpoint.
    Latest,
    Before(u32),
    After(u32),
    /// What the tree of `Before`, `After` or `Undo` leaves out, if anything: see `exact/`.
    ExactBefore(u32),
    ExactAfter(u32),
    ExactUndo,
    /// The same for `Saved`.
    ExactSaved,
    /// This run was rolled back. Holds the files as they were before that.
    Undone(u32),
    /// Some runs' checkpoints were dropped.
    Pruned,
    /// The files that the last merge or rollback was about to change.
    Undo,
    /// The commit that the thread's worktree started from.
    Base,
    /// The commit that an archive left, until the worktree is made again.
    Saved,
    /// The thread's claim to the branch of this name.
    Branch(&'a str),
    /// The thread's files as of its last merge.
    Merged,
    /// The origin's files before its first merge.
    Unmerged,
    /// The base of the thread's files at its last merge.
    MergedBase,
    /// The branch of this name was checked out in the origin when the worktree was first made.
    Origin(&'a str),
    /// The worktree's files before and after its `setup`.
    BeforeSetup,
    AfterSetup,
    /// The tip of a job's target that was last merged into its worktree.
    JobMerged,
}

impl Name<'_> {
    pub fn of_run(run: u32) -> [Self; 5] {
        [
            Self::Before(run),
            Self::After(run),
            Self::ExactBefore(run),
            Self::ExactAfter(run),
            Self::Undone(run),
        ]
    }
}

impl fmt::Display for Name<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::First => f.write_str("first"),
            Self::Latest => f.write_str("latest"),
            Self::Before(run) => write!(f, "turn/{run}/before"),
            Self::After(run) => write!(f, "turn/{run}/after"),
            Self::Undone(run) => write!(f, "turn/{run}/undone"),
            Self::Pruned => f.write_str("pruned"),
            Self::Undo => f.write_str("undo"),
            Self::Base => f.write_str("base"),
            Self::Saved => f.write_str("saved"),
            Self::Branch(branch) => write!(f, "branch/{branch}"),
            Self::Merged => f.write_str("merged"),
            Self::Unmerged => f.write_str("unmerged"),
            Self::ExactBefore(run) => write!(f, "turn/{run}/before-exact"),
            Self::ExactAfter(run) => write!(f, "turn/{run}/after-exact"),
            Self::ExactUndo => f.write_str("undo-exact"),
            Self::ExactSaved => f.write_str("saved-exact"),
            Self::MergedBase => f.write_str("merged-base"),
            Self::Origin(branch) => write!(f, "origin/{branch}"),
            Self::BeforeSetup => f.write_str("before-setup"),
            Self::AfterSetup => f.write_str("after-setup"),
            Self::JobMerged => f.write_str("job/merged"),
        }
    }
}

/// A thread's refs. Changes are gathered, and [`Refs::save`] makes them in one transaction.
pub struct Refs {
    git: Git,
    prefix: String,
    stored: BTreeMap<String, String>,
    /// The unsaved changes, by full name. `None` deletes the ref.
    edits: BTreeMap<String, Option<String>>,
}

impl Refs {
    pub async fn load(git: &Git, location: &Location) -> Result<Self> {
        let prefix = format!("refs/rouse/{}/", location.key);
        let stored = list(git, &[&prefix]).await?.into_iter();
        let stored = stored.filter_map(|(name, id)| Some((name.strip_prefix(&prefix)?.into(), id)));
        Ok(Self { git: git.clone(), stored: stored.collect(), prefix, edits: BTreeMap::new() })
    }

    /// Loads only `names`, at a cost that does not grow with the thread's turns.
    pub async fn load_only(git: &Git, location: &Location, names: &[Name<'_>]) -> Result<Self> {
        let prefix = format!("refs/rouse/{}/", location.key);
        let full_names = Vec::from_iter(names.iter().map(|name| format!("{prefix}{name}")));
        let found = names.iter().zip(git.objects_named(&full_names).await?);
        let stored = found.filter_map(|(name, id)| Some((name.to_string(), id?))).collect();
        Ok(Self { git: git.clone(), stored, prefix, edits: BTreeMap::new() })
    }

    /// A copy, for changes that must be saved ahead of those that are gathered here.
    pub fn without_edits(&self) -> Self {
        let (git, prefix, stored) = (self.git.clone(), self.prefix.clone(), self.stored.clone());
        Self { git, prefix, stored, edits: BTreeMap::new() }
    }

    /// The ref's value as loaded or last saved.
    pub fn get(&self, name: Name) -> Option<String> {
        self.stored.get(&name.to_string()).cloned()
    }

    pub fn full_name(&self, name: Name) -> String {
        format!("{}{name}", self.prefix)
    }

    /// The runs that have a first checkpoint.
    pub fn runs(&self) -> Vec<u32> {
        let run = |name: &String| name.strip_prefix("turn/")?.strip_suffix("/before")?.parse().ok();
        self.stored.keys().filter_map(run).collect()
    }

    pub fn claimed_branch(&self) -> Option<String> {
        self.stored.keys().find_map(|name| name.strip_prefix("branch/")).map(Into::into)
    }

    pub fn origin_branch(&self) -> Option<String> {
        self.stored.keys().find_map(|name| name.strip_prefix("origin/")).map(Into::into)
    }

    pub fn set_or_remove(&mut self, name: Name, id: Option<String>) {
        match id {
            Some(id) => self.set(name, &id),
            None => self.remove(name),
        }
    }

    pub fn set(&mut self, name: Name, id: &str) {
        self.edit(self.full_name(name), Some(id));
    }

    pub fn set_once(&mut self, name: Name, id: &str) {
        if self.get(name).is_none() {
            self.set(name, id);
        }
    }

    pub fn remove(&mut self, name: Name) {
        if self.get(name).is_some() {
            self.edit(self.full_name(name), None);
        }
    }

    pub fn remove_all(&mut self) {
        self.edits.extend(self.stored.keys().map(|name| (format!("{}{name}", self.prefix), None)));
    }

    /// Sets or deletes any ref, by its full name.
    pub fn edit(&mut self, full_name: String, id: Option<&str>) {
        self.edits.insert(full_name, id.map(Into::into));
    }

    /// The unsaved changes, as lines for [`update`].
    pub fn script(&self) -> String {
        let mut script = String::new();
        for (name, id) in &self.edits {
            let _ = match id {
                Some(id) => writeln!(script, "update {name} {id}"),
                None => writeln!(script, "delete {name}"),
            };
        }
        script
    }

    pub async fn save(&mut self) -> Result<()> {
        self.save_with("").await
    }

    /// Saves only if `also`, a line for `git update-ref --stdin`, succeeds too.
    pub async fn save_with(&mut self, also: &str) -> Result<()> {
        update(&self.git, &format!("{also}{}", self.script())).await?;
        for (name, id) in std::mem::take(&mut self.edits) {
            let Some(name) = name.strip_prefix(&self.prefix) else { continue };
            match id {
                Some(id) => self.stored.insert(name.into(), id),
                None => self.stored.remove(name),
            };
        }
        Ok(())
    }
}

/// Runs lines of `git update-ref --stdin` as one transaction.
pub async fn update(git: &Git, script: &str) -> Result<()> {
    if !script.is_empty() {
        // Without `commit`, a script that is cut short does nothing.
        let script = format!("start\n{script}commit\n");
        git.command(&["update-ref", "--stdin"]).input(script).run().await?;
    }
    Ok(())
}

/// The refs that match any of `patterns`, by full name, with what they point at.
pub async fn list(git: &Git, patterns: &[&str]) -> Result<BTreeMap<String, String>> {
    let args = [&["for-each-ref", "--format=%(refname) %(objectname)"], patterns].concat();
    let listing = git.command(&args).line().await?;
    let pairs = listing.lines().filter_map(|line| line.split_once(' '));
    Ok(pairs.map(|(name, id)| (name.into(), id.into())).collect())
}
