//! Makes a thread's worktree.

use std::fs::File;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use rouse_core::model::{Location, Worktree};

use super::apply::{Form, Stamp};
use super::exact::{Exact, filtered, with_execute};
use super::git::Git;
use super::landing::start_job;
use super::listing::{index_entries, path_from};
use super::location::LocationExt;
use super::refs::{Name, Refs};
use super::sandbox::private_git::PrivateGit;
use super::{Result, Workspaces, branch, cannot, worktree_dir};

/// Holds the branch's name, in the worktree's git directory, so that reading it takes no process.
const BRANCH_FILE: &str = "rouse-branch";
/// Marks a worktree that was checked out without its filters, since they failed.
pub const UNFILTERED_FILE: &str = "rouse-unfiltered";

impl Workspaces {
    /// Makes the worktree if it is not there, and returns its branch.
    pub async fn ensure(&self, location: &Location) -> Result<String> {
        let worktree = location.own_worktree()?;
        let _thread = self.threads.lock(&location.key).await;
        if !worktree_dir::exists(worktree) {
            worktree_dir::check_disposable(worktree)?;
            let git = location.repository()?;
            if let Err(failure) = self.make(location, worktree, &git).await {
                // If this fails too, the next attempt removes it first.
                let _ = worktree_dir::remove(worktree).await;
                return Err(failure);
            }
        }
        // Git keeps no empty or ignored folder, and the thread may have started in one.
        std::fs::create_dir_all(&location.cwd).map_err(cannot("make", &location.cwd))?;
        own_branch(location, worktree).await
    }

    /// The branch of the thread's worktree, if that exists. Its agent may have renamed it.
    pub async fn branch(&self, location: &Location) -> Option<String> {
        let worktree = location.worktree.as_ref()?;
        let _thread = self.threads.lock(&location.key).await;
        own_branch(location, worktree).await.ok()
    }

    /// A commit with all the thread's work, to start another worktree from.
    pub async fn commit_work(&self, location: &Location) -> Result<Option<String>> {
        let git = location.repository()?;
        let refs = Refs::load(&git, location).await?;
        let Some(start) = refs.get(Name::Base) else { return Ok(None) };
        let head = match (location.top(), refs.get(Name::Saved)) {
            (Some(_), _) => git.commit_named("HEAD").await?,
            (None, Some(saved)) => return Ok(Some(saved)),
            (None, None) => branch::claimed(&git, location, &refs).await?.map(|it| it.tip),
        };
        let head = head.unwrap_or(start);
        let committed = git.tree_of(&head).await?;
        let files = self.own_files(location, &git, &refs, &committed).await?;
        if files == committed {
            return Ok(Some(head));
        }
        let message = format!("Start from the uncommitted work of {}", location.name);
        git.commit(&files, &[&head], &message).await.map(Some)
    }

    /// Passes through their filters the files that were checked out without, and are still so.
    pub(super) async fn finish_checkout(
        &self,
        location: &Location,
        worktree: &Worktree,
    ) -> Result<()> {
        let marker = worktree_dir::private_file(worktree, UNFILTERED_FILE)?;
        if !marker.exists() {
            return Ok(());
        }
        let git = location.git(&worktree.folder);
        let listing = git.command(&["ls-files", "-z", "--stage"]).run().await?;
        let entries = index_entries(&listing).map(|(_, id, path)| (id, path_from(path)));
        let is_file =
            |path: &Path| Stamp::of(&git.dir, path).and_then(Stamp::permissions).is_some();
        let entries = Vec::from_iter(entries.filter(|(_, path)| is_file(path)));
        let paths = Vec::from_iter(entries.iter().map(|(_, path)| &**path));
        let mut stale = Vec::new();
        for ((id, path), is_filtered) in entries.iter().zip(filtered(&git, &paths).await?) {
            let hash = git.command(&["hash-object", "--no-filters", "--"]);
            if is_filtered && hash.arg(path).line().await? == *id {
                stale.push(path);
            }
        }
        let folder = self.scratch()?;
        git.check_out_to(folder.path()).paths(&stale).run().await.map_err(|failure| {
            failure.hint("have the project's `setup` give the filter what it needs")
        })?;
        for path in &stale {
            let file = git.dir.join(path);
            std::fs::copy(folder.path().join(path), &file).map_err(cannot("write", &file))?;
        }
        git.command(&["update-index", "-z", "--stdin"]).paths(&stale).run().await?;
        std::fs::remove_file(&marker).map_err(cannot("remove", &marker))
    }

    async fn make(&self, location: &Location, worktree: &Worktree, git: &Git) -> Result<()> {
        self.recover_in(Path::new(&worktree.folder)).await?;
        worktree_dir::remove(worktree).await?;
        let mut refs = Refs::load(git, location).await?;
        let base = match (refs.get(Name::Base).or(worktree.base.clone()), &worktree.job) {
            (Some(base), _) => base,
            (None, Some(job)) => start_job(git, location, job, &mut refs).await?,
            (None, None) => self.commit_origin(location, worktree).await?,
        };
        if let (None, Ok(origin)) = (refs.get(Name::Base), worktree_dir::origin(worktree))
            && let Some(branch) = location.git(origin).current_branch().await?
        {
            refs.set(Name::Origin(&branch), &base);
        }
        refs.set_once(Name::Base, &base);
        let saved = refs.get(Name::Saved);
        // Without an archive, the last checkpoint is all that is left of its uncommitted work.
        let lost = refs.get(Name::Latest).or(worktree.files.clone()).filter(|_| saved.is_none());

        // Git fails on a worktree that another git is still adding.
        let adding = self.repositories.lock(&worktree.project).await;
        let name = match branch::claimed(git, location, &refs).await? {
            Some(branch) if !branch.in_use => branch.name,
            Some(branch) => branch::create(git, location, &mut refs, &branch.tip).await?,
            None => branch::create(git, location, &mut refs, &saved.unwrap_or(base)).await?,
        };
        worktree_dir::mark_disposable(worktree)?;
        let add = git.command(&["worktree", "add", "--quiet", "--no-checkout", "--"]);
        add.arg(&worktree.folder).arg(&name).run().await?;
        drop(adding);

        let inside = location.git(&worktree.folder);
        check_out(&inside, worktree).await?;
        refresh_racy_index(&inside, &worktree_dir::private_file(worktree, "index")?).await?;
        if let Some(lost) = lost {
            // `setup` runs again, and must not find its own links in the way.
            let from_setup = self.untouched_setup(location, git, &lost).await?;
            let lost = self.revert(git, &lost, &from_setup).await?;
            let plan =
                self.plan(&inside, &inside.tree_of("HEAD").await?, &lost, Form::Stored).await?;
            self.apply(location, &plan, &mut refs).await?;
        } else if refs.get(Name::Saved).is_some() {
            refs.set(Name::Latest, &inside.tree_of("HEAD").await?);
            restore_exact(&inside, &refs).await?;
            refs.remove(Name::Saved);
            refs.remove(Name::ExactSaved);
        }
        refs.save().await?;
        let branch_file = worktree_dir::private_file(worktree, BRANCH_FILE)?;
        std::fs::write(&branch_file, name).map_err(cannot("write", &branch_file))?;
        worktree_dir::clear_marker(worktree)
    }

    /// The origin's HEAD, with one more commit if its files differ from that.
    async fn commit_origin(&self, location: &Location, worktree: &Worktree) -> Result<String> {
        let _origin = self.working_trees.lock(&worktree.origin).await;
        let origin = location.git(worktree_dir::origin(worktree)?);
        let (files, head) =
            tokio::try_join!(self.current_tree(&origin), origin.commit_named("HEAD"))?;
        if let Some(head) = &head
            && origin.tree_of(head).await? == files
        {
            return Ok(head.clone());
        }
        let message = format!("Start {} from uncommitted work", location.name);
        origin.commit(&files, head.as_deref().as_slice(), &message).await
    }
}

/// Checks out HEAD. A filter such as git-crypt's fails until `setup` has given it a key, so the
/// files may have to go without at first.
async fn check_out(git: &Git, worktree: &Worktree) -> Result<()> {
    let read_tree = |git: &Git| git.command(&["read-tree", "--reset", "-u", "HEAD"]).run();
    let Err(failure) = read_tree(git).await else { return Ok(()) };
    let Some(unfiltered) = git.without_filters().await? else { return Err(failure) };
    read_tree(&unfiltered).await?;
    let marker = worktree_dir::private_file(worktree, UNFILTERED_FILE)?;
    std::fs::write(&marker, "").map_err(cannot("write", &marker))
}

/// Gives the files of a new checkout the bytes and permissions that they had when it was archived,
/// unless a commit has changed them since.
async fn restore_exact(git: &Git, refs: &Refs) -> Result<()> {
    let Some(record) = refs.get(Name::ExactSaved) else { return Ok(()) };
    let exact = Exact::load(git, Some(record)).await?;
    let listing = git.command(&["ls-files", "-z", "--stage"]).run().await?;
    for (mode, id, path) in index_entries(&listing) {
        let path = path_from(path);
        let original = exact.originals.get(&path).filter(|original| original.stored.id == id);
        let permissions = exact.modes.get(&path).map(|&it| with_execute(it, mode == "100755"));
        let is_file = || Stamp::of(&git.dir, &path).and_then(Stamp::permissions).is_some();
        if original.is_none() && permissions.is_none() || !is_file() {
            continue;
        }
        let file = git.dir.join(&path);
        if let Some(original) = original {
            let sink = File::create(&file).map_err(cannot("write", &file))?;
            git.command(&["cat-file", "blob", &original.id]).write_to(sink).run().await?;
        }
        if let Some(mode) = permissions {
            let set = std::fs::set_permissions(&file, PermissionsExt::from_mode(mode));
            set.map_err(cannot("write", &file))?;
        }
    }
    Ok(())
}

/// The name of the thread's branch, once that has what its sandbox has committed.
pub(super) async fn own_branch(location: &Location, worktree: &Worktree) -> Result<String> {
    let name = branch_name(location, worktree).await?;
    if location.sandbox.is_some() {
        let git = location.git(&worktree.folder);
        PrivateGit::of(&git.dir)?.sync(&git, &name).await?;
    }
    Ok(name)
}

/// If the branch was renamed, the thread's claim follows it.
async fn branch_name(location: &Location, worktree: &Worktree) -> Result<String> {
    let file = worktree_dir::private_file(worktree, BRANCH_FILE)?;
    let old = std::fs::read_to_string(&file).unwrap_or_else(|_| branch::default_name(location));
    let head = std::fs::read_to_string(file.with_file_name("HEAD")).unwrap_or_default();
    if head.trim_end().strip_prefix("ref: refs/heads/") == Some(&old) {
        return Ok(old);
    }
    let git = location.git(&worktree.folder);
    let Some(new) = git.current_branch().await?.filter(|new| *new != old) else { return Ok(old) };
    // Another branch that the agent has merely checked out may be the user's.
    let full_name = format!("refs/heads/{new}");
    let log = git.command(&["log", "--no-show-signature", "-g", "--format=%gs", &full_name, "--"]);
    if !log.whatever_its_status().await?.line().contains(&format!("renamed refs/heads/{old} to ")) {
        return Ok(old);
    }
    let mut refs = Refs::load_only(&git, location, &[Name::Branch(&old)]).await?;
    refs.remove(Name::Branch(&old));
    // One name may be below the other, and a transaction can't hold both.
    refs.save().await?;
    refs.set(Name::Branch(&new), &full_name);
    refs.save().await?;
    std::fs::write(&file, &new).map_err(cannot("write", &file))?;
    Ok(new)
}

/// Git trusts no file that is from the same second as its index, and a checkout writes thousands
/// in that second. Without a refresh, every checkpoint would read them all again.
pub(super) async fn refresh_racy_index(git: &Git, index: &Path) -> Result<()> {
    /// The size of an index of about 2,500 files. A smaller one is not worth the wait.
    const MIN_INDEX_BYTES: u64 = 200_000;
    if index.metadata().is_ok_and(|metadata| metadata.len() > MIN_INDEX_BYTES) {
        // The clock that stamps files may lag by a tick.
        let into_second = UNIX_EPOCH.elapsed().unwrap_or_default().subsec_millis();
        tokio::time::sleep(Duration::from_millis((1_020 - into_second).into())).await;
        git.command(&["update-index", "-q", "--refresh"]).output().await?;
    }
    Ok(())
}
