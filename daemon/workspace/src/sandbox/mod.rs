//! Git's part in the sandbox: what a confined program may touch of a repository, and how Rouse's
//! own git stays safe from what it writes.

pub mod filters;
pub mod private_git;

use std::path::{Path, PathBuf};

use rouse_core::model::Location;
use rouse_os::env::Environment;
use rouse_os::links;
use rouse_os::sandbox::Sandbox;

use self::private_git::PrivateGit;
use crate::git::Git;
use crate::listing::fields;
use crate::location::LocationExt;
use crate::repository::{git_dir, repository_of, shared_git_dir, utf8_path};
use crate::{Result, Workspaces, cannot, worktree};

/// Marks the git directory of a working tree that a sandbox shares with other threads.
const SHARED_FILE: &str = "rouse-sandboxed";

/// The absolute paths that the config adds to a sandbox.
#[derive(Debug, Clone, Default)]
pub struct Grants {
    pub write: Vec<String>,
    pub hide: Vec<String>,
}

impl Workspaces {
    /// The sandbox for a thread's agent and its `setup`. In a worktree, this brings the private git
    /// directory up to date.
    pub async fn sandbox(&self, location: &Location, grants: Grants) -> Result<Sandbox> {
        let Some(top) = location.top() else {
            let Grants { write, hide } = grants;
            // Later threads here would take their checkpoints in a repository that it made.
            let (work, protect) =
                (vec![location.cwd.clone()], vec![format!("{}/.git/", location.cwd)]);
            return Ok(Sandbox { work, write, hide, protect, ..Sandbox::default() });
        };
        let (git, private) = (location.git(&top), PrivateGit::of(&top)?);
        if let Some(own) = &location.worktree {
            let _thread = self.threads.lock(&location.key).await;
            let branch = worktree::own_branch(location, own).await?;
            private.open(&git, Some(&branch)).await?;
        }
        // A task or a reviewer may work in another thread's worktree.
        if private.exists() {
            return in_worktree(&git, &private, grants);
        }
        let marker = git_dir(&top).unwrap_or_default().join(SHARED_FILE);
        std::fs::write(&marker, "").map_err(cannot("write", &marker))?;
        let mut sandbox = around(&git, grants)?;
        sandbox.work.push(location.cwd.clone());
        sandbox.protect.extend(configured_paths(&git).await?);
        Ok(sandbox)
    }
}

/// A sandbox that can read the repository of `git`, and change nothing in it.
fn around(git: &Git, Grants { write, hide }: Grants) -> Result<Sandbox> {
    let shared = shared_git_dir(&git.dir)?;
    let project = repository_of(&git.dir)?.map(|it| PathBuf::from(it.project));
    let read = [git.dir.clone(), git.dir.join(".git"), shared.clone()].into_iter();
    let read = read.chain(git_dir(&git.dir)).chain(project).map(|path| utf8_path(&path));
    // These may be links into the working tree.
    let linked = ["hooks", "config"].map(|name| shared.join(name)).into_iter();
    let protect = linked.filter(|path| path.is_symlink()).map(|path| utf8_path(&path));
    let (read, protect) = (read.collect::<Result<_>>()?, protect.collect::<Result<_>>()?);
    Ok(Sandbox { write, hide, read, protect, ..Sandbox::default() })
}

/// A sandbox that can write to the worktree of `git`, and commit to `private`.
pub fn in_worktree(git: &Git, private: &PrivateGit, grants: Grants) -> Result<Sandbox> {
    let real = |path: &Path| utf8_path(&path.canonicalize().map_err(cannot("find", path))?);
    let top = real(&git.dir)?;
    Ok(Sandbox {
        replace: vec![(format!("{top}/.git"), real(&private.pointer())?)],
        work: vec![top, real(&private.dir())?],
        ..around(git, grants)?
    })
}

/// The hooks and the included config that a repository may keep among its own files.
async fn configured_paths(git: &Git) -> Result<Vec<String>> {
    let names = r"^(core\.hookspath|include\.path|includeif\..*\.path)$";
    let list = ["config", "-z", "--show-origin", "--type=path", "--get-regexp", names];
    let listing = git.command(&list).output().await?.stdout;
    let texts = Vec::from_iter(fields(&listing).map(String::from_utf8_lossy));
    let path = |[origin, setting]: &[std::borrow::Cow<str>; 2]| {
        let (file, (name, value)) = (origin.strip_prefix("file:")?, setting.split_once('\n')?);
        Some(match name {
            "core.hookspath" => git.dir.join(value).join(""),
            _ => git.dir.join(file).parent()?.join(value),
        })
    };
    texts.as_chunks().0.iter().filter_map(path).map(|path| utf8_path(&path)).collect()
}

/// The thread's environment, less the folders of its PATH that its agent can write to.
pub fn trusted_environment(location: &Location, dir: &Path) -> Environment {
    let environment = location.environment();
    let project = location.worktree.iter().flat_map(|it| [&it.folder, &it.origin, &it.project]);
    let top = location.sandbox.iter().flat_map(|it| &it.top);
    let own = Vec::from_iter(project.chain(top).chain([&location.cwd]).map(Path::new).chain([dir]));
    let is_trusted = |folder: &PathBuf| {
        let is_own = |step: &PathBuf| own.iter().any(|own| step.starts_with(own));
        folder.is_absolute() && !links::resolve(folder).depends_on.iter().any(is_own)
    };
    let path = environment.path().unwrap_or_default();
    let trusted = std::env::join_paths(std::env::split_paths(&path).filter(is_trusted));
    // An empty PATH would mean the working directory.
    let trusted = trusted.ok().and_then(|it| it.into_string().ok()).filter(|it| !it.is_empty());
    environment.with_path(Some(trusted.as_deref().unwrap_or("/usr/bin:/bin")))
}

/// Whether a sandboxed agent, of any thread, may have written the repositories in this working tree.
pub fn has_suspect_repositories(git: &Git) -> bool {
    git.is_distrustful() || git_dir(&git.dir).is_some_and(|dir| dir.join(SHARED_FILE).exists())
}
