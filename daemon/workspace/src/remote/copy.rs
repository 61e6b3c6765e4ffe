//! The host's side: a store of objects for each project, and the copies that borrow from it.
//!
//! Each copy is a repository of its own, so one that was given up shares no ref with the next.

use std::fs::File;
use std::path::{Path, PathBuf};

use rouse_core::ThreadNo;
use rouse_core::model::{Location, Worktree};
use rouse_os::env::Environment;
use rouse_os::home::Home;
use serde_json::{Value, json};

use super::pack::unpack;
use super::{Checkout, Id, Repository, Request, State, check_out, failed, set_file};
use crate::git::Git;
use crate::location::LocationExt;
use crate::refs::{self, Name, Refs};
use crate::retire::work_in_inner_repository;
use crate::worktree::refresh_racy_index;
use crate::{Result, Workspaces, cannot, utf8_path, worktree_dir};

/// In a store: the ids that it was last sent, one to a line, newest last.
const TIPS_FILE: &str = "rouse-tips";
pub(super) const MAX_TIPS: usize = 64;

/// Git LFS has no server here, so its pointers stay as they are.
const SETTINGS: &str = "[core]\n\tautocrlf = false\n[gc]\n\tauto = 0\n\tpruneExpire = never\n\
    [maintenance]\n\tauto = false\n[filter \"lfs\"]\n\tclean =\n\tsmudge =\n\tprocess =\n\trequired = false\n";

impl Workspaces {
    /// Answers a daemon's request, in the folders of `home`.
    pub async fn answer(
        &self,
        home: &Home,
        request: Request,
        pack: Option<File>,
    ) -> Result<(Value, Option<File>)> {
        let answer = match request {
            Request::List => json!(list(home)),
            Request::Find { copy } => json!(location(home, &copy)?.top()),
            Request::Read { copy } => match Held::take(home, &copy).await?.git() {
                Ok(git) => json!(self.read_state(&git).await?.0),
                Err(_) => Value::Null,
            },
            Request::Tips { store, repository } => {
                let store = Self::store_on_host(home, &store)?;
                let _lock = lock(&store).await?;
                init(&store, true, &repository).await?;
                json!(tips(&store))
            }
            Request::Add { store, tips } => {
                json!(add(&Self::store_on_host(home, &store)?, tips, pack).await?)
            }
            Request::Create { copy, store, repository, to } => {
                let held = Held::take(home, &copy).await?;
                create(&held.location, &Self::store_on_host(home, &store)?, &repository, &to)
                    .await?;
                json!(held.location.cwd)
            }
            Request::Update { copy, from, to } => {
                let held = Held::take(home, &copy).await?;
                json!(self.update(&held.git()?, &from, &to, pack).await?)
            }
            Request::Pack { copy, wants, haves } => {
                let git = location(home, &copy)?.repository()?;
                return Ok((Value::Null, Some(self.pack(&git, &wants, &haves).await?)));
            }
            Request::SetUp { copy, command } => {
                let held = Held::take(home, &copy).await?;
                let set_up = self.set_up(&held.location, &command).await;
                set_up.map_err(|cause| failed(cause.to_string()))?;
                let names = [Name::BeforeSetup, Name::AfterSetup];
                let refs = Refs::load_only(&held.git()?, &held.location, &names).await?;
                json!(names.map(|name| refs.get(name)))
            }
            Request::Branches { copy } => {
                let git = location(home, &copy)?.repository()?;
                let refs = refs::list(&git, &["refs/heads", "refs/stash"]).await?;
                json!(Vec::from_iter(refs.into_values().take(MAX_TIPS)))
            }
            Request::Remove { copy } => {
                let held = Held::take(home, &copy).await?;
                if let Ok(git) = held.git()
                    && let Some(why) = work_in_inner_repository(
                        &held.location,
                        &self.snapshot(&git).await?.index.git,
                    )
                    .await?
                {
                    return Err(failed(format!("The copy {} was kept. {why}", held.location.cwd)));
                }
                discard(held.location.own_worktree()?).await?;
                json!(set_file(&lock_file(Path::new(&held.location.cwd)), None)?)
            }
        };
        Ok((answer, None))
    }

    /// The bare repository of that name on this host.
    pub fn store_on_host(home: &Home, store: &str) -> Result<PathBuf> {
        Ok(below(&home.worktrees().with_file_name("stores"), store)?.with_added_extension("git"))
    }

    /// Whether this host has a complete copy of that name.
    pub fn has_copy(home: &Home, copy: &str) -> bool {
        location(home, copy).is_ok_and(|location| location.top().is_some())
    }

    async fn update(
        &self,
        git: &Git,
        from: &State,
        to: &Checkout,
        pack: Option<File>,
    ) -> Result<()> {
        unpack(git, pack).await?;
        if !from.is_like(&to.state) {
            // The agent may be on a branch of its own making.
            let branch = git.current_branch().await?.unwrap_or_else(|| to.branch.clone());
            check_out(&self.snapshot(git).await?.index, from, &to.state, &branch).await?;
        }
        set_origin(git, to).await
    }
}

/// A copy that no other link's request may change meanwhile. The last link's server may still run.
struct Held {
    location: Location,
    _lock: File,
}

impl Held {
    async fn take(home: &Home, copy: &str) -> Result<Self> {
        let location = location(home, copy)?;
        Ok(Self { _lock: lock(Path::new(&location.cwd)).await?, location })
    }

    fn git(&self) -> Result<Git> {
        let top = self.location.top().ok_or_else(|| failed("The worktree's copy is gone."))?;
        Ok(self.location.git(top))
    }
}

fn lock_file(folder: &Path) -> PathBuf {
    folder.with_added_extension("lock")
}

async fn lock(folder: &Path) -> Result<File> {
    let path = lock_file(folder);
    rouse_os::unblock(move || {
        let made = path.parent().map_or(Ok(()), std::fs::create_dir_all);
        let file = made.and_then(|()| File::create(&path));
        file.and_then(|file| file.lock().map(|()| file)).map_err(cannot("lock", &path))
    })
    .await
}

/// Whether it can be the name of a copy or a store.
pub fn is_name(name: &str) -> bool {
    !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
}

fn below(folder: &Path, name: &str) -> Result<PathBuf> {
    is_name(name).then(|| folder.join(name)).ok_or_else(|| failed("That name is malformed."))
}

fn location(home: &Home, copy: &str) -> Result<Location> {
    let folder = utf8_path(&below(&home.worktrees(), copy)?)?;
    let worktree = Some(Worktree::new(folder.clone(), folder.clone(), folder.clone()));
    Ok(Location { worktree, ..Location::new(ThreadNo(0), copy.into(), copy.into(), folder) })
}

fn list(home: &Home) -> Vec<String> {
    let entries = home.worktrees().read_dir().into_iter().flatten().flatten();
    entries.filter_map(|it| it.file_name().into_string().ok()).filter(|it| is_name(it)).collect()
}

fn tips(store: &Path) -> Vec<Id> {
    let text = std::fs::read_to_string(store.join(TIPS_FILE)).unwrap_or_default();
    text.lines().filter_map(|line| line.to_owned().try_into().ok()).collect()
}

async fn add(store: &Path, new: Vec<Id>, pack: Option<File>) -> Result<()> {
    let _lock = lock(store).await?;
    unpack(&Git::new(store, Environment::default()), pack).await?;
    let mut all = tips(store);
    all.retain(|tip| !new.contains(tip));
    all.extend(new);
    let kept = &all[all.len().saturating_sub(MAX_TIPS)..];
    set_file(
        &store.join(TIPS_FILE),
        Some(&String::from_iter(kept.iter().map(|Id(id)| format!("{id}\n")))),
    )
}

/// Makes a repository in `folder`, unless that has been done.
async fn init(folder: &Path, is_bare: bool, like: &Repository) -> Result<()> {
    let git = Git::new(folder, Environment::default());
    let dir = if is_bare { folder.into() } else { folder.join(".git") };
    let settings = dir.join("rouse-settings");
    if !settings.exists() {
        std::fs::create_dir_all(folder).map_err(cannot("make", folder))?;
        let format = format!("--object-format={}", like.object_format);
        let kind = if is_bare { "--bare" } else { "--no-bare" };
        git.command(&["init", "--quiet", "--template=", kind, &format]).run().await?;
        git.command(&["config", "include.path", "rouse-settings"]).run().await?;
        for (key, value) in &like.identity {
            git.command(&["config", "--", key, value]).run().await?;
        }
        set_file(&settings, Some(SETTINGS))?;
    }
    // The user's clone may have been deepened, but the commits that are here were not.
    let file = dir.join("shallow");
    let old = std::fs::read_to_string(&file).unwrap_or_default();
    let all = std::collections::BTreeSet::from_iter(old.lines().chain(like.shallow.lines()));
    let all = String::from_iter(all.into_iter().map(|line| format!("{line}\n")));
    if all == old { Ok(()) } else { set_file(&file, Some(&all)) }
}

async fn create(location: &Location, store: &Path, like: &Repository, to: &Checkout) -> Result<()> {
    let (worktree, folder) = (location.own_worktree()?, Path::new(&location.cwd));
    discard(worktree).await?;
    worktree_dir::mark_disposable(worktree)?;
    let shallow = std::fs::read_to_string(store.join("shallow")).unwrap_or_default();
    init(folder, false, &Repository { shallow, ..like.clone() }).await?;
    let (git, dir) = (location.git(folder), folder.join(".git"));
    set_file(&dir.join("objects/info/alternates"), Some(&utf8_path(&store.join("objects"))?))?;
    let (branch, State { head, merging, files, .. }) =
        (format!("refs/heads/{}", to.branch), &to.state);
    git.command(&["update-ref", &branch, head]).run().await?;
    git.command(&["symbolic-ref", "HEAD", &branch]).run().await?;
    git.command(&["read-tree", "--reset", "-u", files]).run().await?;
    refresh_racy_index(&git, &dir.join("index")).await?;
    set_file(&dir.join("MERGE_HEAD"), merging.as_deref())?;
    set_origin(&git, to).await?;
    worktree_dir::clear_marker(worktree)
}

async fn set_origin(git: &Git, to: &Checkout) -> Result<()> {
    let Some((branch, tip)) = &to.origin else { return Ok(()) };
    // This refuses to move the branch that the agent has checked out, which is as it should be.
    git.command(&["branch", "--force", "--no-track", "--", branch, tip])
        .whatever_its_status()
        .await
        .map(drop)
}

async fn discard(worktree: &Worktree) -> Result<()> {
    worktree_dir::mark_disposable(worktree)?;
    worktree_dir::remove(worktree).await
}
