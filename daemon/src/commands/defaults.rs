//! Gives new threads and jobs the agent, mode, model and policies of their project.

use std::path::Path;

use rouse_api::Command;
use rouse_config::Project;
use rouse_workspace::repository_of;

use crate::daemon::Daemon;

pub fn apply(daemon: &Daemon, command: &mut Command) {
    let create = match command {
        Command::CreateThread(create) => &mut **create,
        Command::CreateJob(add) => &mut add.options.thread,
        Command::ImportJobs(import) => &mut import.options.thread,
        Command::AddSchedule(add) => &mut add.options.thread,
        _ => return,
    };
    project_around(daemon, &create.cwd).apply_defaults(create);
}

/// The config of the project that holds `cwd`. A linked worktree belongs to its repository's.
pub(super) fn project_around(daemon: &Daemon, cwd: &str) -> Project {
    let (config, cwd) = (daemon.plugins.config(), Path::new(cwd));
    if config.core.projects.is_empty() {
        return Project::default();
    }
    let linked = repository_of(cwd).ok().flatten().filter(|it| it.top != it.project);
    config.project(linked.as_ref().map_or(cwd, |repository| Path::new(&repository.project)))
}
