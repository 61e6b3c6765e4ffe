//! Carries out a [`Plan`]: stages every new file, then swaps them in. Also recovers from a crash.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rouse_core::model::Location;

use super::journal::{Journal, Stamp, Step};
use super::{Plan, Source, Write, line_ends, parents};
use crate::git::Git;
use crate::location::LocationExt;
use crate::refs::{self, Name, Refs};
use crate::repository::{git_dir, not_a_repository, shared_git_dir};
use crate::{Result, Workspaces, cannot, names};

impl Workspaces {
    /// Changes the files and saves `refs`, or does neither. Returns the paths that it changed.
    pub(crate) async fn apply(
        &self,
        location: &Location,
        plan: &Plan,
        refs: &mut Refs,
    ) -> Result<Vec<String>> {
        if plan.writes.is_empty() {
            return refs.save().await.map(|()| Vec::new());
        }
        let git = &plan.git;
        let mut journal = Journal {
            file: self.journals.join(&location.key).with_added_extension("json"),
            location: location.clone(),
            top: git.dir.clone().into(),
            staging: staging_folder(git, &location.key)?.into(),
            steps: Vec::new(),
            old_folders: Vec::new(),
            new_folders: plan.folder_modes.iter().map(|(it, mode)| (it.into(), *mode)).collect(),
            refs: None,
        };
        journal.write()?;
        let staged = async {
            self.stage(plan, &mut journal).await?;
            self.keep_for_undo(plan, refs).await
        };
        if let Err(failure) = staged.await {
            let _ = journal.remove();
            return Err(failure);
        }
        let (script, file) = (refs.script(), journal.file.clone());
        let swapped = rouse_os::unblock(move || {
            journal.write()?;
            journal.swap_in()?;
            journal.refs = Some(script);
            journal.write().map(|()| journal)
        });
        match async { Ok((swapped.await?, refs.save().await?)) }.await {
            // A journal that stays only makes recovery set the same refs again.
            Ok((journal, ())) => drop(rouse_os::unblock(move || journal.remove()).await),
            Err(failure) => {
                rouse_os::unblock(move || take_back(Journal::read(file)?)).await.map_err(|it| {
                    let undo = refs.full_name(Name::Undo);
                    it.hint(format!("mend that and try again; the old files are also in {undo}"))
                })?;
                return Err(failure);
            }
        }
        Ok(names(plan.writes.iter().map(|write| &write.path)))
    }

    /// Writes the new files beside the working tree, and lists the steps in `journal`.
    async fn stage(&self, plan: &Plan, journal: &mut Journal) -> Result<()> {
        let (git, folder) = (&plan.git, journal.new_files());
        let make = |dir| fs::DirBuilder::new().recursive(true).mode(0o700).create(dir);
        make(folder.clone())
            .and_then(|()| make(journal.old_files()))
            .and_then(|()| fs::write(folder.with_file_name(".gitignore"), "*\n"))
            .map_err(cannot("write to", &journal.staging))?;
        let index = self.index_of(git, &plan.after).await?;
        let checked_out = plan.writes.iter().filter(|write| {
            write.new.exists() && matches!(write.source, Source::Checkout | Source::OldLineEnds)
        });
        let checkout = index.git.check_out_to(&folder).env("GIT_ATTR_SOURCE", plan.after.as_ref());
        checkout.paths(checked_out.map(|write| &write.path)).run().await?;
        for Write { path, source, .. } in plan.writes.iter().filter(|write| write.new.exists()) {
            let staged = folder.join(path);
            make(staged.with_file_name("")).map_err(cannot("write", &staged))?;
            if let Source::Blob(id) = source {
                let file = File::create(&staged).map_err(cannot("write", &staged))?;
                git.command(&["cat-file", "blob", id]).write_to(file).run().await?;
            }
        }
        let (top, writes) = (git.dir.clone(), plan.writes.clone());
        journal.old_folders =
            BTreeSet::from_iter(plan.writes.iter().flat_map(|it| parents(&it.path)))
                .into_iter()
                .filter_map(|dir| Some((dir, top.join(dir).symlink_metadata().ok()?)))
                .filter(|(_, metadata)| metadata.is_dir())
                .map(|(dir, metadata)| (dir.into(), metadata.mode() & 0o7777))
                .collect();
        let steps = rouse_os::unblock(move || {
            let step = |it: &Write| finish(&top, &folder, it).map_err(cannot("write", &it.path));
            writes.iter().map(step).collect::<Result<_>>()
        });
        journal.steps = steps.await?;
        Ok(())
    }

    /// Records the files as they are, byte for byte, before any is replaced.
    async fn keep_for_undo(&self, plan: &Plan, refs: &Refs) -> Result<()> {
        let git = &plan.git;
        let mut undo = refs.without_edits();
        undo.set(Name::Undo, &plan.undo);
        undo.set_or_remove(Name::ExactUndo, plan.exact.save(git).await?);
        undo.save().await?;
        // Git does not sync loose objects, and these will be the only copies.
        let objects = shared_git_dir(&git.dir)?.join("objects");
        let old = plan.writes.iter().filter(|write| write.old.exists()).map(|write| {
            plan.exact.originals.get(&write.path).map_or(&write.old.id, |original| &original.id)
        });
        let files: HashSet<_> = old.map(|id| objects.join(&id[..2]).join(&id[2..])).collect();
        rouse_os::unblock(move || {
            let mut loose = files.iter().filter_map(|file| File::open(file).ok());
            loose.try_for_each(|file| file.sync_all()).map_err(cannot("sync", &objects))
        })
        .await
    }

    /// Finishes or takes back each change that a killed daemon left.
    pub async fn recover(&self) {
        for journal in self.journals() {
            let _files = self.working_trees.lock(journal.top()).await;
            if let Err(cause) = settle(journal).await {
                tracing::warn!("can't recover a merge or a rollback: {:?}", cause.message);
            }
        }
    }

    /// The same for one working tree, whose lock the caller holds.
    pub(crate) async fn recover_in(&self, top: &Path) -> Result<()> {
        for journal in self.journals().into_iter().filter(|journal| journal.top() == top) {
            settle(journal).await?;
        }
        Ok(())
    }

    fn journals(&self) -> Vec<Journal> {
        let files = self.journals.read_dir().into_iter().flatten().flatten().map(|it| it.path());
        let files = files.filter(|file| file.extension().is_some_and(|it| it == "json"));
        files.filter_map(|file| Journal::read(file).ok()).collect()
    }
}

async fn settle(journal: Journal) -> Result<()> {
    let journal = Arc::new(journal);
    let finished = match &journal.refs {
        Some(script) if git_dir(journal.top()).is_some() => {
            let git: Git = journal.location.git(journal.top());
            refs::update(&git, script).await?;
            true
        }
        script => script.is_some(),
    };
    rouse_os::unblock(move || {
        if !finished {
            journal.swap_out()?;
        }
        journal.remove()
    })
    .await
}

fn take_back(mut journal: Journal) -> Result<()> {
    if journal.refs.take().is_some() {
        journal.write()?;
    }
    journal.swap_out()?;
    journal.remove()
}

/// Gives a staged file its line ends and permissions, and syncs it.
fn finish(top: &Path, folder: &Path, write: &Write) -> io::Result<Step> {
    let Write { path, source, mode, stamp, .. } = write;
    let (old, staged) = (top.join(path), folder.join(path));
    if write.new.is_file() {
        match source {
            Source::Checkout | Source::Blob(_) => {}
            Source::Unchanged => drop(fs::copy(&old, &staged)?),
            Source::OldLineEnds => {
                fs::write(&staged, line_ends::carry_over(&fs::read(&old)?, &fs::read(&staged)?))?;
            }
        }
        let file = File::open(&staged)?;
        let made = file.metadata()?.mode() & 0o7777;
        let mode = mode.unwrap_or(crate::exact::with_execute(made, write.new.is_executable()));
        file.set_permissions(Permissions::from_mode(mode))?;
        file.sync_all()?;
    }
    let new = Stamp::of(folder, path).filter(|_| write.new.exists());
    if write.new.exists() && new.is_none() {
        return Err(io::Error::other("git did not check it out"));
    }
    Ok(Step { path: path.into(), old: *stamp, new })
}

/// A folder from which a rename reaches `top`: in the git directory, if that is on the same disk.
fn staging_folder(git: &Git, key: &str) -> Result<PathBuf> {
    let top = &*git.dir;
    let git_dir = git_dir(top).ok_or_else(|| not_a_repository(top))?;
    let device = |dir: &Path| dir.metadata().map(|it| it.dev()).map_err(cannot("read", dir));
    // A linked worktree may be on another mount of the same device, which a rename can't cross.
    let is_near = git_dir.starts_with(top) && device(&git_dir)? == device(top)?;
    // In the working tree, a sandboxed agent could put a link in the folder's place.
    let far = top.parent().filter(|_| git.is_distrustful()).unwrap_or(top);
    Ok(if is_near { git_dir } else { far.into() }.join(format!(".rouse-staging-{key}")))
}
