//! A worktree's branch. Names are reused, so a thread moves only a branch that it has a claim to.

use rouse_api::{Refusal, RefusalCode};
use rouse_core::model::Location;

use super::Result;
use super::git::Git;
use super::listing::{fields, path_from};
use super::location::LocationExt;
use super::refs::{self, Name, Refs};

pub struct Branch {
    pub name: String,
    pub tip: String,
    /// Whether another working tree has it checked out.
    pub in_use: bool,
}

/// `rouse/auth.1` for the thread `auth/1`.
pub fn default_name(location: &Location) -> String {
    let safe = |c: char| if c.is_alphanumeric() || c == '_' { c } else { '-' };
    let parts = location.name.split('/').map(|part| part.chars().map(safe).collect::<String>());
    format!("rouse/{}", parts.collect::<Vec<_>>().join("."))
}

/// The branch that the thread has a claim to, if it still exists.
pub async fn claimed(git: &Git, location: &Location, refs: &Refs) -> Result<Option<Branch>> {
    let Some(name) = refs.claimed_branch() else { return Ok(None) };
    let full_name = format!("refs/heads/{name}");
    let Some(tip) = git.commit_named(&full_name).await? else { return Ok(None) };
    // Since an archive, someone may have deleted it and made another of that name.
    if let Some(saved) = refs.get(Name::Saved)
        && !git.command(&["merge-base", "--is-ancestor", &saved, &tip]).output().await?.success
    {
        return Ok(None);
    }
    let own = location.top().and_then(|top| top.canonicalize().ok());
    let listing = git.command(&["worktree", "list", "--porcelain", "-z"]).run().await?;
    let (mut is_own, mut in_use) = (false, false);
    for field in fields(&listing) {
        if let Some(folder) = field.strip_prefix(b"worktree ") {
            is_own = own.as_deref() == Some(&path_from(folder));
        }
        in_use |= !is_own && field.strip_prefix(b"branch ") == Some(full_name.as_bytes());
    }
    Ok(Some(Branch { name, tip, in_use }))
}

/// Makes a branch at `commit` under the first free name, and saves `refs` with a claim to it.
pub async fn create(
    git: &Git,
    location: &Location,
    refs: &mut Refs,
    commit: &str,
) -> Result<String> {
    let taken = refs::list(git, &["refs/heads/rouse", "refs/heads/rouse-*"]).await?;
    let mut base_name = default_name(location);
    if taken.contains_key("refs/heads/rouse") {
        // No branch can be below another.
        base_name = base_name.replace('/', "-");
    }
    let is_free = |name: &String| {
        let full_name = format!("refs/heads/{name}");
        let mut rests = taken.keys().filter_map(|other| other.strip_prefix(&full_name));
        !rests.any(|rest| rest.is_empty() || rest.starts_with('/'))
    };
    let numbered = (2..10_000).map(|n| format!("{base_name}-{n}"));
    let name =
        std::iter::once(base_name.clone()).chain(numbered).find(is_free).ok_or_else(|| {
            Refusal::new(
                RefusalCode::GitFailed,
                format!("Every branch name like {base_name} is taken."),
            )
            .hint("delete old branches, or give the thread another name")
        })?;
    // A claim to a branch that was deleted by hand must not pass to this one.
    for stale in refs::list(git, &[&format!("refs/rouse/*/branch/{name}")]).await?.into_keys() {
        refs.edit(stale, None);
    }
    if let Some(earlier) = refs.claimed_branch() {
        refs.remove(Name::Branch(&earlier));
    }
    refs.set(Name::Branch(&name), commit);
    refs.save_with(&format!("create refs/heads/{name} {commit}\n")).await?;
    Ok(name)
}
