//! The daemon's side: keeps a worktree and its copy alike.
//!
//! Refs record the last state that both had, so each side's changes since then are known, and a
//! sync that is cut at any point can be repeated. Where both changed one file, the host's wins.

use std::path::Path;

use rouse_core::model::Location;

use super::copy::MAX_TIPS;
use super::pack::{check_kinds, check_size};
use super::{
    Checkout, Id, Remote, Repository, Request, State, SyncError, UNFINISHED_FILE, Unfinished, ask,
    check_out, failed, remove, set_file,
};
use crate::git::Git;
use crate::location::LocationExt;
use crate::refs::{self, Name, Refs};
use crate::repository::{common_dir, shared_git_dir};
use crate::tree::Index;
use crate::worktree::own_branch;
use crate::{Workspaces, worktree_dir};

type Result<T, E = SyncError> = std::result::Result<T, E>;

/// One copy of a worktree, and the link to its host.
pub struct Copy<'a, R> {
    pub workspaces: &'a Workspaces,
    pub remote: &'a R,
    /// Of the thread that has the worktree.
    pub location: &'a Location,
    pub name: String,
    /// The name of the project's store on the host.
    pub store: String,
    /// Whether the thread still has this copy. It is asked under the thread's lock, so a copy that
    /// was given up can't change the worktree after the next one has begun.
    pub is_current: &'a (dyn Fn() -> bool + Sync),
}

/// What a worktree and a copy last had in common.
struct Synced {
    prefix: String,
    state: Option<State>,
    origin_tip: Option<Id>,
    origin_branch: Option<String>,
}

impl Synced {
    async fn load(git: &Git, location: &Location, copy: &str) -> crate::Result<Self> {
        let [prefix, origin] = [format!("host/{copy}/"), "origin/".into()]
            .map(|name| format!("refs/rouse/{}/{name}", location.key));
        let refs = refs::list(git, &[&prefix, &origin]).await?;
        let get = |name| refs.get(&format!("{prefix}{name}")).cloned().map(Id);
        let state = get("head").zip(get("files"));
        Ok(Self {
            state: state.map(|(head, files)| State {
                head,
                merging: get("merging"),
                files,
                unfinished: None,
            }),
            origin_tip: get("origin"),
            origin_branch: refs.keys().find_map(|it| it.strip_prefix(&origin)).map(Into::into),
            prefix,
        })
    }

    async fn save(&mut self, git: &Git, state: &State) -> crate::Result<()> {
        let ids = [
            ("head", Some(&state.head)),
            ("files", Some(&state.files)),
            ("merging", state.merging.as_ref()),
            ("origin", self.origin_tip.as_ref()),
        ];
        let line = |(name, id): (&str, Option<&Id>)| match id {
            Some(Id(id)) => format!("update {}{name} {id}\n", self.prefix),
            None => format!("delete {}{name}\n", self.prefix),
        };
        refs::update(git, &ids.map(line).concat()).await?;
        self.state = Some(state.clone());
        Ok(())
    }

    fn ids(&self) -> Vec<Id> {
        self.state.iter().flat_map(State::ids).chain(self.origin_tip.clone()).collect()
    }
}

impl<R: Remote> Copy<'_, R> {
    /// Makes the copy, or brings it up to date, and returns its folder on the host.
    pub async fn push(&self) -> Result<String> {
        let (_locks, git) = self.lock().await?;
        let find =
            ask::<Option<String>>(self.remote, Request::Find { copy: self.name.clone() }, None);
        let local = async {
            let synced = async {
                let synced = Synced::load(&git, self.location, &self.name).await?;
                let name = synced.origin_branch.clone();
                let tip = match &name {
                    Some(name) => git.commit_named(&format!("refs/heads/{name}")).await?,
                    None => None,
                };
                Ok((synced, name.zip(tip.map(Id))))
            };
            Ok(tokio::try_join!(synced, self.workspaces.read_state(&git))?)
        };
        let (folder, ((mut synced, origin), (mut state, index))) = tokio::try_join!(find, local)?;
        let origin_tip = origin.as_ref().map(|(_, tip)| tip.clone());
        let branch = own_branch(self.location, self.location.own_worktree()?).await?;
        let folder = match (folder, synced.state.clone()) {
            (Some(folder), Some(last))
                if last.is_like(&state) && origin_tip == synced.origin_tip =>
            {
                return Ok(folder);
            }
            (Some(folder), Some(last)) => {
                let theirs = self.read().await?;
                if !theirs.is_like(&last) {
                    state = self.take(&git, &mut synced, &theirs, (state, index)).await?;
                }
                let to = Checkout { state: state.clone(), branch, origin };
                let pack = self.workspaces.pack(&git, &to.ids(), &synced.ids()).await?;
                let update = Request::Update { copy: self.name.clone(), from: theirs, to };
                ask::<()>(self.remote, update, Some(pack)).await?;
                folder
            }
            _ => {
                state = self.without_setup(&git, state, &index, &branch).await?;
                self.create(&git, Checkout { state: state.clone(), branch, origin }).await?
            }
        };
        synced.origin_tip = origin_tip;
        synced.save(&git, &state).await?;
        Ok(folder)
    }

    /// Brings the copy's commits and files into the worktree.
    pub async fn pull(&self) -> Result<()> {
        let (_locks, git) = self.lock().await?;
        let synced = async { Ok(Synced::load(&git, self.location, &self.name).await?) };
        let (theirs, mut synced) = tokio::try_join!(self.read(), synced)?;
        if synced.state.as_ref().is_some_and(|last| !last.is_like(&theirs)) {
            self.take(&git, &mut synced, &theirs, self.workspaces.read_state(&git).await?).await?;
        }
        Ok(())
    }

    /// Runs a project's `setup` in the copy, unless that has been done. What it made is noted, since
    /// it is nobody's work.
    pub async fn set_up(&self, command: Vec<String>) -> Result<()> {
        let request = Request::SetUp { copy: self.name.clone(), command };
        let [Some(before), Some(after)] =
            ask::<[Option<Id>; 2]>(self.remote, request, None).await?
        else {
            return Ok(());
        };
        let (locks, git) = self.lock().await?;
        let names = [Name::BeforeSetup, Name::AfterSetup];
        let mut refs = Refs::load_only(&git, self.location, &names).await?;
        let trees = [before, after];
        if names.iter().zip(&trees).all(|(&name, id)| refs.get(name).as_deref() == Some(id)) {
            return Ok(());
        }
        let synced = Synced::load(&git, self.location, &self.name).await?;
        self.fetch(&git, &[], &trees, synced.ids()).await?;
        names.iter().zip(&trees).for_each(|(&name, id)| refs.set(name, id));
        refs.save().await?;
        drop(locks);
        self.pull().await
    }

    /// Removes a copy that the thread has left. If it has work that never came back, that is first
    /// saved as commits, whose refs are returned.
    pub async fn salvage(&self) -> Result<Option<String>> {
        let (location, git) = (self.location, self.location.repository()?);
        let _thread = self.workspaces.threads.lock(&location.key).await;
        if (self.is_current)() {
            return Ok(None);
        }
        let synced = Synced::load(&git, location, &self.name).await?;
        let (theirs, last) = match (self.read().await, &synced.state) {
            (Ok(theirs), Some(last)) => (theirs, last),
            (Ok(_) | Err(SyncError::Gone), _) => {
                return remove(self.remote, &self.name).await.map(|()| None);
            }
            (Err(error), _) => return Err(error),
        };
        let mut commits: Vec<Id> =
            ask(self.remote, Request::Branches { copy: self.name.clone() }, None).await?;
        commits.truncate(MAX_TIPS);
        commits.retain(|id| *id != theirs.head && !synced.ids().contains(id));
        if !commits.is_empty() {
            self.fetch(&git, &commits, &[], synced.ids()).await?;
        }
        if !theirs.is_like(last) {
            self.fetch_state(&git, &theirs, synced.ids()).await?;
            let message = format!("Save what {} left on a host", location.name);
            commits.insert(0, Id(git.commit(&theirs.files, &[&theirs.head], &message).await?));
        }
        let mut saved = Vec::new();
        // A copy that has to stay is read again and again, so each name must come out the same.
        for (index, Id(commit)) in commits.iter().enumerate() {
            let name = format!("refs/rouse/{}/lost/{}-{index}", location.key, self.name);
            refs::update(&git, &format!("update {name} {commit}\n")).await?;
            saved.push(name);
        }
        if theirs.unfinished == Some(Unfinished::Unreadable) {
            return Err(
                failed("The copy on the host was kept, since git can't read all of it.").into()
            );
        }
        remove(self.remote, &self.name).await?;
        Ok((!saved.is_empty()).then(|| saved.join(", ")))
    }

    async fn lock(&self) -> Result<(impl Send + use<R>, Git)> {
        let (workspaces, worktree) = (self.workspaces, self.location.own_worktree()?);
        let thread = workspaces.threads.lock(&self.location.key).await;
        let files = workspaces.working_trees.lock(&worktree.folder).await;
        if !(self.is_current)() || !worktree_dir::exists(worktree) {
            return Err(failed("The thread has left that copy of its worktree.").into());
        }
        workspaces.recover_in(Path::new(&worktree.folder)).await?;
        Ok(((thread, files), self.location.git(&worktree.folder)))
    }

    async fn read(&self) -> Result<State> {
        let request = Request::Read { copy: self.name.clone() };
        let state =
            ask::<Option<State>>(self.remote, request, None).await?.ok_or(SyncError::Gone)?;
        if (self.is_current)() {
            self.note(state.unfinished)?;
        }
        Ok(state)
    }

    fn note(&self, unfinished: Option<Unfinished>) -> crate::Result<()> {
        let why = unfinished.map(|it| match it {
            Unfinished::Rebase => "A rebase is unfinished on the host.",
            Unfinished::Unreadable => "Git can't read all of the worktree on the host.",
        });
        set_file(&worktree_dir::private_file(self.location.own_worktree()?, UNFINISHED_FILE)?, why)
    }

    /// Makes the copy's changes in the worktree, and returns the worktree's new state.
    async fn take(
        &self,
        git: &Git,
        synced: &mut Synced,
        theirs: &State,
        (ours, index): (State, Index),
    ) -> Result<State> {
        let last = synced.state.clone().expect("only a copy that was made has changes");
        self.fetch_state(git, theirs, synced.ids()).await?;
        check_size(git, &last.files, &theirs.files).await?;
        let mut both = if theirs.commits() == last.commits() { &ours } else { theirs }.clone();
        if both.head != ours.head && ours.head != last.head {
            refs::update(git, &format!("update {}replaced-head {}\n", synced.prefix, ours.head.0))
                .await?;
        }
        both.files = if ours.files == last.files {
            theirs.files.clone()
        } else {
            // Edits that were made here give way, so they are kept.
            let script = format!("update {}replaced {}\n", synced.prefix, ours.files.0);
            refs::update(git, &script).await?;
            Id(self.workspaces.overlay(git, &last.files, &ours.files, &theirs.files).await?)
        };
        let branch = own_branch(self.location, self.location.own_worktree()?).await?;
        check_out(&index, &ours, &both, &branch).await?;
        synced.save(git, theirs).await?;
        Ok(both)
    }

    async fn fetch_state(&self, git: &Git, state: &State, haves: Vec<Id>) -> Result<()> {
        let commits = Vec::from_iter([&state.head].into_iter().chain(&state.merging).cloned());
        self.fetch(git, &commits, std::slice::from_ref(&state.files), haves).await
    }

    async fn fetch(&self, git: &Git, commits: &[Id], trees: &[Id], haves: Vec<Id>) -> Result<()> {
        let wants = [commits, trees].concat();
        let request = Request::Pack { copy: self.name.clone(), wants, haves };
        if let (_, Some(pack)) = self.remote.call(request, None).await? {
            self.workspaces.unpack_checked(git, pack).await?;
        }
        Ok(check_kinds(git, commits, trees).await?)
    }

    /// Takes out of the worktree what `setup` made in an earlier copy, since it runs again.
    async fn without_setup(
        &self,
        git: &Git,
        state: State,
        index: &Index,
        branch: &str,
    ) -> Result<State> {
        let made = self.workspaces.untouched_setup(self.location, git, &state.files).await?;
        let files = Id(self.workspaces.revert(git, &state.files, &made).await?);
        let without = State { files, ..state.clone() };
        if !made.is_empty() {
            check_out(index, &state, &without, branch).await?;
        }
        Ok(without)
    }

    async fn create(&self, git: &Git, to: Checkout) -> Result<String> {
        let repository = self.workspaces.send(self.remote, git, &self.store, to.ids()).await?;
        let (copy, store) = (self.name.clone(), self.store.clone());
        self.note(None)?;
        ask(self.remote, Request::Create { copy, store, repository, to }, None).await
    }
}

impl Workspaces {
    /// Whether the copy of that name was ever made.
    pub async fn was_copied(&self, location: &Location, copy: &str) -> crate::Result<bool> {
        Ok(Synced::load(&location.repository()?, location, copy).await?.state.is_some())
    }

    /// Gives a host's store a commit of the thread's repository.
    pub async fn send_commit(
        &self,
        remote: &impl Remote,
        location: &Location,
        store: &str,
        commit: &str,
    ) -> Result<()> {
        let commit = commit.to_owned().try_into()?;
        self.send(remote, &location.repository()?, store, vec![commit]).await.map(drop)
    }

    /// Sends a store the objects that `tips` need and that it lacks.
    async fn send(
        &self,
        remote: &impl Remote,
        git: &Git,
        store: &str,
        tips: Vec<Id>,
    ) -> Result<Repository> {
        let repository = describe(git).await?;
        // Worktrees that start together would each send the whole history.
        let _sending = self.sending.lock((remote.id(), store.to_owned())).await;
        let request = Request::Tips { store: store.into(), repository: repository.clone() };
        let mut haves: Vec<Id> = ask(remote, request, None).await?;
        haves.truncate(MAX_TIPS);
        let pack = self.pack(git, &tips, &haves).await?;
        ask::<()>(remote, Request::Add { store: store.into(), tips }, Some(pack)).await?;
        Ok(repository)
    }
}

async fn describe(git: &Git) -> crate::Result<Repository> {
    let (object_format, identity) = tokio::try_join!(
        git.command(&["rev-parse", "--show-object-format"]).line(),
        git.command(&["config", "--get-regexp", r"^user\.(name|email)$"]).output()
    )?;
    let identity = identity.line();
    let identity = identity.lines().filter_map(|line| line.split_once(' '));
    let dir = shared_git_dir(&git.dir).ok().or_else(|| common_dir(&git.dir));
    let shallow = dir.and_then(|dir| std::fs::read_to_string(dir.join("shallow")).ok());
    Ok(Repository {
        object_format,
        shallow: shallow.unwrap_or_default(),
        identity: identity.map(|(key, value)| (key.into(), value.into())).collect(),
    })
}
