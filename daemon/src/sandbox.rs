//! Decides whether a thread is confined, and what the config adds to its sandbox.

use std::path::{Path, PathBuf};

use rouse_api::{Refusal, RefusalCode};
use rouse_config::Project;
use rouse_core::input;
use rouse_core::model::{self, Location};
use rouse_os::home::expand_tilde;
use rouse_os::links;
use rouse_os::sandbox::Sandbox;
use rouse_workspace::{Grants, LocationExt, repository_of, utf8_path};

use crate::daemon::Daemon;

impl Daemon {
    /// The location for a thread's next turn. A thread that is older than its project's `sandbox`
    /// is confined from here on.
    pub async fn confine(&self, location: &Location) -> Result<Location, Refusal> {
        let top = match (&location.sandbox, &location.worktree) {
            (Some(sandbox), _) => sandbox.top.clone(),
            _ if !self.sandbox_project(location).1.sandbox => return Ok(location.clone()),
            (None, Some(worktree)) => Some(worktree.folder.clone()),
            (None, None) => location.top().as_deref().map(utf8_path).transpose()?,
        };
        if let Some(placement) = &location.placement {
            let message =
                format!("The sandbox works only on this machine, not on {}.", placement.host);
            return Err(Refusal::new(RefusalCode::Unsupported, message)
                .hint("start again with `--host local`, or without the sandbox"));
        }
        // Later, this would look like a crash of the agent, and be tried again.
        if which::which_in("bwrap", location.environment().path(), "/").is_err() {
            let message = "The sandbox needs bubblewrap, and there is no `bwrap` on the PATH.";
            return Err(Refusal::new(RefusalCode::Unsupported, message)
                .hint("install the package `bubblewrap`, which needs Linux"));
        }
        let hidden = self.grants(location, top.as_deref().map(Path::new))?.hide;
        let sandbox = model::Sandbox { top, hidden };
        if location.sandbox.as_ref() != Some(&sandbox) {
            let (thread, sandbox) = (location.thread, sandbox.clone());
            self.engine.record(input::SetSandbox { thread, sandbox }).await;
        }
        Ok(Location { sandbox: Some(sandbox), ..location.clone() })
    }

    /// The sandbox for the agent and the `setup` of a thread that is confined.
    pub async fn sandbox(&self, location: &Location) -> Result<Option<Sandbox>, Refusal> {
        let Some(model::Sandbox { top, .. }) = &location.sandbox else { return Ok(None) };
        let grants = self.grants(location, top.as_deref().map(Path::new))?;
        let holds_cwd =
            |folder: &Path| Path::new(&location.cwd).starts_with(links::resolve(folder).path);
        let mut own = self.home.dirs().into_iter();
        if own.any(holds_cwd) && !holds_cwd(&self.home.worktrees()) {
            let message = format!("A sandbox can't work in {}, among Rouse's files.", location.cwd);
            return Err(Refusal::new(RefusalCode::InvalidValue, message)
                .hint("work in a folder outside ROUSE_HOME"));
        }
        Ok(Some(self.workspaces.sandbox(location, grants).await?.stamped()))
    }

    /// What the config lets a sandbox write, and hides from it, when it works below `top`.
    pub fn grants(&self, location: &Location, top: Option<&Path>) -> Result<Grants, Refusal> {
        let (folder, project) = self.sandbox_project(location);
        let absolute = |base: &Path, path: &str| base.join(expand_tilde(path.as_ref()));
        // The project's folder may be a part of its repository.
        let part = repository_of(&folder)?
            .and_then(|it| Some(folder.strip_prefix(it.top).ok()?.to_owned()));
        let copy = top.map(|top| top.join(part.unwrap_or_default()));
        let bases = || [&folder].into_iter().chain(&copy);
        let listed =
            project.sandbox_hide.iter().flat_map(|it| bases().map(|base| absolute(base, it)));
        // The caller's home may not be the daemon's.
        let homes = std::env::home_dir()
            .into_iter()
            .chain(location.environment().get("HOME").map(PathBuf::from));
        let keys = homes.filter(|home| home.is_absolute()).map(|home| home.join(".ssh"));
        let mut hide = Vec::from_iter(
            self.home.dirs().map(PathBuf::from).into_iter().chain(keys).chain(listed),
        );
        hide.sort();
        hide.dedup();
        let write = project.sandbox_write.iter().map(|path| utf8_path(&absolute(&folder, path)));
        let hide = hide.iter().map(|path| utf8_path(path));
        Ok(Grants {
            write: write.collect::<Result<_, _>>()?,
            hide: hide.collect::<Result<_, _>>()?,
        })
    }

    /// The folder and the config of a thread's project. A thread in any linked worktree, such as
    /// its parent's, belongs to the project of that repository.
    fn sandbox_project(&self, location: &Location) -> (PathBuf, Project) {
        let config = self.plugins.config();
        let cwd = Path::new(&location.cwd);
        if config.core.projects.is_empty() {
            return (cwd.into(), Project::default());
        }
        let repository = match &location.worktree {
            Some(worktree) => Some((worktree.folder.clone(), worktree.project.clone())),
            None => location
                .top()
                .and_then(|top| repository_of(&top).ok()?)
                .map(|it| (it.top, it.project)),
        };
        let in_project = repository.map(|(top, project)| {
            Path::new(&project).join(cwd.strip_prefix(top).unwrap_or("".as_ref()))
        });
        let found = in_project
            .and_then(|dir| config.project_folder(&dir))
            .or_else(|| config.project_folder(cwd));
        found.map_or_else(
            || (cwd.into(), Project::default()),
            |dir| (dir.clone(), config.project(&dir)),
        )
    }
}
