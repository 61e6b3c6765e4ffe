//! A worktree's copy on another machine.
//!
//! The worktree here stays the one that diffs, merges and landings read. `sync.rs` keeps it and
//! the copy alike, by sending [`Request`]s that `copy.rs` answers on the host. Only ids and packs of
//! objects come back, and the host never names a ref or a path here.

mod copy;
mod pack;
mod sync;

use std::fs::File;
use std::ops::Deref;

use rouse_api::{Refusal, RefusalCode};
use rouse_core::model::Worktree;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::copy::is_name;
pub use self::pack::MAX_PACK_BYTES;
pub use self::sync::Copy;
use crate::git::Git;
use crate::repository::{git_dir, not_a_repository};
use crate::tree::{Index, copy_index};
use crate::{Result, Workspaces, cannot, worktree_dir};

/// In a worktree's git directory: why the files of its copy are not fit to land.
const UNFINISHED_FILE: &str = "rouse-host-unfinished";

/// A link to a host.
pub trait Remote: Sync {
    /// Tells the machine at its far end from all others.
    fn id(&self) -> String;

    /// Sends a request with its pack, and returns the answer with its own.
    fn call(
        &self,
        request: Request,
        pack: Option<File>,
    ) -> impl Future<Output = Result<(Value, Option<File>), SyncError>> + Send;
}

#[derive(Debug, thiserror::Error)]
pub enum SyncError {
    /// The same may work on the next link.
    #[error("The link to the host broke: {0}.")]
    Link(String),
    #[error("The host no longer has this worktree.")]
    Gone,
    #[error(transparent)]
    Failed(#[from] Refusal),
}

/// What the daemon asks of a host. `copy` names a worktree's copy. `store` names the objects that
/// all the copies of one project share.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Answered with the copies' names.
    List,
    /// Answered with the copy's folder, if it exists.
    Find { copy: String },
    /// Answered with the copy's [`State`], if it exists.
    Read { copy: String },
    /// Makes the store if need be. Answered with the commits and trees that it was last sent.
    Tips { store: String, repository: Repository },
    /// Adds the pack, which has all that `tips` need, to the store.
    Add { store: String, tips: Vec<Id> },
    /// Makes the copy anew, from the store. Answered with its folder.
    Create { copy: String, store: String, repository: Repository, to: Checkout },
    /// Makes in the copy the changes that lead from the tree `from`. The pack has the new objects.
    Update { copy: String, from: State, to: Checkout },
    /// Answered with a pack.
    Pack { copy: String, wants: Vec<Id>, haves: Vec<Id> },
    /// Runs a project's `setup` once. Answered with the trees from before and after it.
    SetUp { copy: String, command: Vec<String> },
    /// Answered with the tips of its branches, and its latest stash.
    Branches { copy: String },
    /// Refused if an inner repository has work that was not pushed.
    Remove { copy: String },
}

/// What a new repository on a host must have in common with the user's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Repository {
    object_format: String,
    /// Git's list of the commits whose parents the user's clone lacks.
    shallow: String,
    /// The user's name and email, as git's settings.
    identity: Vec<(String, String)>,
}

/// The state of a working tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct State {
    head: Id,
    /// The other side of a merge that is not yet committed.
    merging: Option<Id>,
    /// The tree of all its files, ignored ones aside.
    files: Id,
    unfinished: Option<Unfinished>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Unfinished {
    Rebase,
    Unreadable,
}

/// What a copy is to have.
#[derive(Debug, Serialize, Deserialize)]
pub struct Checkout {
    state: State,
    branch: String,
    /// The branch that the worktree came from, and its tip, so that the agent can merge it.
    origin: Option<(String, Id)>,
}

/// An object's full id. No other text from a host reaches git.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Id(String);

impl TryFrom<String> for Id {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self> {
        let is_hex = text.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'));
        match text.len() {
            40 | 64 if is_hex => Ok(Self(text)),
            _ => Err(failed("That is not the id of a git object.")),
        }
    }
}

impl Deref for Id {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl State {
    fn ids(&self) -> Vec<Id> {
        [&self.head, &self.files].into_iter().chain(&self.merging).cloned().collect()
    }

    fn commits(&self) -> (&Id, &Option<Id>) {
        (&self.head, &self.merging)
    }

    fn is_like(&self, other: &Self) -> bool {
        self.commits() == other.commits() && self.files == other.files
    }
}

impl Checkout {
    fn ids(&self) -> Vec<Id> {
        self.state.ids().into_iter().chain(self.origin.iter().map(|(_, tip)| tip.clone())).collect()
    }
}

impl Workspaces {
    /// The working tree's state, and an index of its files.
    async fn read_state(&self, git: &Git) -> Result<(State, Index)> {
        let names = ["HEAD^{commit}".into(), "MERGE_HEAD".into()];
        let (snapshot, ids) = tokio::try_join!(self.snapshot(git), git.objects_named(&names))?;
        let mut ids = ids.into_iter();
        let head = ids.next().flatten().ok_or_else(|| {
            failed(format!("HEAD names no commit in {}.", git.dir.display()))
                .hint("check out the thread's branch there")
        })?;
        let is_there = |name| git_dir(&git.dir).is_some_and(|dir| dir.join(name).exists());
        let is_rebasing = ["rebase-merge", "rebase-apply"].into_iter().any(is_there);
        let state = State {
            head: head.try_into()?,
            merging: ids.next().flatten().map(Id::try_from).transpose()?,
            files: snapshot.index.tree().await?.try_into()?,
            unfinished: (is_rebasing.then_some(Unfinished::Rebase))
                .or(snapshot.incomplete.map(|_| Unfinished::Unreadable)),
        };
        Ok((state, snapshot.index))
    }
}

/// Makes in a working tree the changes between two states. `index` has its files as they are now.
async fn check_out(index: &Index, from: &State, to: &State, branch: &str) -> Result<()> {
    let git = &index.git;
    let dir = git_dir(&git.dir).ok_or_else(|| not_a_repository(&git.dir))?;
    if from.files != to.files {
        git.command(&["read-tree", "-m", "-u", &from.files, &to.files]).run().await?;
    }
    // All is left staged, so that a file which is tracked in spite of being ignored stays tracked.
    let draft = dir.join("rouse-index");
    copy_index(&index.dir.path().join("index"), &draft)
        .and_then(|()| std::fs::rename(&draft, dir.join("index")))
        .map_err(cannot("write", &draft))?;
    if from.commits() == to.commits() {
        return Ok(());
    }
    let (branch, merge_head) = (format!("refs/heads/{branch}"), dir.join("MERGE_HEAD"));
    git.command(&["update-ref", "-m", "rouse: sync with a host", &branch, &to.head]).run().await?;
    git.command(&["symbolic-ref", "HEAD", &branch]).run().await?;
    set_file(&merge_head, to.merging.as_ref().map(|id| format!("{}\n", id.0)).as_deref())
}

/// Writes a file or, with no `content`, removes it.
fn set_file(file: &std::path::Path, content: Option<&str>) -> Result<()> {
    match content {
        Some(content) => std::fs::write(file, content).map_err(cannot("write", file)),
        None if file.exists() => std::fs::remove_file(file).map_err(cannot("remove", file)),
        None => Ok(()),
    }
}

/// Refuses a worktree whose copy was last seen in a state that must not land.
pub(crate) fn check_finished(worktree: &Worktree) -> Result<()> {
    match std::fs::read_to_string(worktree_dir::private_file(worktree, UNFINISHED_FILE)?) {
        Ok(why) => Err(failed(why).hint("tell the agent to put that right")),
        Err(_) => Ok(()),
    }
}

/// Sends a request, and checks the form of its answer.
async fn ask<T: DeserializeOwned>(
    remote: &impl Remote,
    request: Request,
    pack: Option<File>,
) -> Result<T, SyncError> {
    let (answer, _) = remote.call(request, pack).await?;
    Ok(serde_json::from_value(answer).map_err(|_| failed("The host's answer is malformed."))?)
}

/// The names of the copies on a host.
pub async fn copies(remote: &impl Remote) -> Result<Vec<String>, SyncError> {
    ask(remote, Request::List, None).await
}

/// Removes a copy, without saving its files.
pub async fn remove(remote: &impl Remote, copy: &str) -> Result<(), SyncError> {
    ask(remote, Request::Remove { copy: copy.into() }, None).await
}

fn failed(message: impl Into<String>) -> Refusal {
    Refusal::new(RefusalCode::GitFailed, message)
}
