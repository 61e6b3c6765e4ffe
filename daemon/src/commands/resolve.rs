//! Looks up what a command needs and the core can't find out itself: directories, repositories,
//! providers and policies.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rouse_api::{
    Command, CreateThread, Delegate, Isolation, LOCAL_HOST, PluginKind, PolicyChoice, Refusal,
    RefusalCode, UpdateThread,
};
use rouse_core::Resolved;
use rouse_core::model::{Thread, head};
use rouse_os::env::Environment;
use rouse_workspace::{repository_of, resolve_base, utf8_path};

use super::defaults::project_around;
use super::jobs;
use crate::daemon::Daemon;
use crate::hosts::worktree::refresh;
use crate::{attachments, terminal};

type Result<T> = std::result::Result<T, Refusal>;

/// `env` is the id of the caller's environment.
pub async fn resolve(
    daemon: &Arc<Daemon>,
    command: &Command,
    env: Option<&str>,
) -> Result<Resolved> {
    match command {
        Command::CreateThread(create) => new_thread(daemon, create, env).await,
        Command::Delegate(task) => new_task(daemon, task).await,
        Command::UpdateThread(update) => changed_thread(daemon, update).await,
        Command::Reorder { thread_id, .. } | Command::CancelQueued { thread_id, .. } => {
            daemon.await_policies(|tables| tables.thread_by_id(thread_id).ok()).await;
            Ok(Resolved::default())
        }
        Command::Fork(fork) => super::fork::resolve(daemon, fork).await,
        Command::Dispatch(message) if message.attachments.iter().flatten().next().is_some() => {
            let sources = message.attachments.clone().unwrap_or_default();
            let attachments = rouse_os::unblock(move || attachments::read(&sources)).await?;
            Ok(Resolved { attachments, ..Resolved::default() })
        }
        Command::Attach { lock_file, .. } if !terminal::is_locked(lock_file) => {
            let message = format!("No process has a lock on {:?}.", head(lock_file, 200));
            Err(Refusal::new(RefusalCode::InvalidValue, message)
                .hint("take an exclusive flock on it first, and give its absolute path"))
        }
        _ => jobs::resolve(daemon, command, env).await,
    }
}

pub(super) async fn new_thread(
    daemon: &Arc<Daemon>,
    create: &CreateThread,
    env: Option<&str>,
) -> Result<Resolved> {
    let environment = Environment::of(env, create.path.as_deref().filter(|path| !path.is_empty()));
    let search_path = environment.path();
    let search_path = search_path.as_deref();
    let cwd = directory(&create.cwd)?;
    let hosts = project_around(daemon, &create.cwd).hosts;
    let is_remote = is_remote(create.host.as_ref(), &hosts);
    for agent in [&create.model_selection].into_iter().chain(create.fallbacks.iter().flatten()) {
        daemon.plugins.provider_for(&agent.instance_id, search_path, is_remote).await?;
    }
    check_policies(daemon, &create.policies).await?;
    daemon.background.spawn(precompile_policies(daemon.clone()));
    let mut resolved = Resolved { hosts, ..paths(daemon, &cwd)? };
    if create.isolation == Some(Isolation::Worktree) {
        let revision = create.base.as_deref().unwrap_or("HEAD");
        let commit = resolve_base(&cwd, revision, environment).await;
        let work = match (&create.base, &resolved.repository) {
            (Some(base), Some(it)) => {
                work_of_thread(daemon, base, &it.project, commit.is_ok()).await?
            }
            _ => None,
        };
        resolved.base = Some(work.map_or(commit, Ok)?);
    }
    Ok(resolved)
}

/// Whether work that names that host, or else goes to one of `hosts`, may leave this machine.
pub(super) fn is_remote(named: Option<&String>, hosts: &[String]) -> bool {
    named.map_or(hosts, std::slice::from_ref).iter().any(|host| host != LOCAL_HOST)
}

/// Refuses an agent that `thread` could not run, wherever its next turn may be.
async fn check_agent(
    daemon: &Daemon,
    name: &str,
    thread: &Thread,
    host: Option<&String>,
) -> Result<()> {
    match is_remote(host, &thread.hosts) {
        true => daemon.plugins.provider_for(name, None, true).await.map(drop),
        false => daemon.provider(name, &thread.location()).await.0.map(drop),
    }
}

async fn changed_thread(daemon: &Daemon, update: &UpdateThread) -> Result<Resolved> {
    check_policies(daemon, &update.policies).await?;
    if update.model_selection.is_some() || update.fallbacks.is_some() {
        // The command that makes the thread may still be in the inbox.
        daemon.engine.barrier().await?;
        let thread = daemon.read(|reader| reader.tables.thread_by_id(&update.thread_id))?;
        for agent in update.model_selection.iter().chain(update.fallbacks.iter().flatten()) {
            check_agent(daemon, &agent.instance_id, &thread, None).await?;
        }
    }
    Ok(Resolved::default())
}

/// A commit with all the work of the thread that `base` means: the live one whose branch that is,
/// or else, if it is no revision, the one with that name or id.
async fn work_of_thread(
    daemon: &Arc<Daemon>,
    base: &str,
    project: &str,
    is_revision: bool,
) -> Result<Option<String>> {
    let (base, project) = (base.to_owned(), project.to_owned());
    let thread = daemon.spawn_read(move |reader, daemon| {
        let is_here =
            |thread: &Thread| thread.worktree.as_ref().is_some_and(|it| it.project == project);
        if !is_revision {
            let named = reader.find(&base).ok().filter(|it| it.name == base || it.id == base);
            return Ok(named.filter(is_here));
        }
        let branch = base.strip_prefix("refs/heads/").unwrap_or(&base);
        let has_branch = |thread: &Thread| {
            thread.worktree.as_ref().is_some_and(|it| it.branch.as_deref() == Some(branch))
        };
        let worktrees = daemon.home.worktrees();
        let threads = reader.threads_in(&worktrees.canonicalize().unwrap_or(worktrees));
        Ok(threads.into_iter().filter(is_here).find(has_branch))
    });
    match thread.await? {
        Some(thread) => daemon.workspaces.commit_work(&thread.location()).await,
        None => Ok(None),
    }
}

async fn new_task(daemon: &Arc<Daemon>, task: &Delegate) -> Result<Resolved> {
    let is_isolated = task.isolation == Some(Isolation::Worktree);
    if task.model_selection.is_none() && !is_isolated {
        return Ok(Resolved::default());
    }
    // The command that makes the parent may still be in the inbox.
    daemon.engine.barrier().await?;
    let parent = daemon.read(|reader| reader.tables.thread_by_id(&task.parent_thread_id))?;
    if let Some(selection) = &task.model_selection {
        check_agent(daemon, &selection.instance_id, &parent, task.host.as_ref()).await?;
    }
    if !is_isolated {
        return Ok(Resolved::default());
    }
    // The task starts from the files that its parent has now.
    refresh(daemon, &parent.location(), false).await;
    let hosts = project_around(daemon, &parent.cwd).hosts;
    Ok(Resolved { hosts, ..paths(daemon, &directory(&parent.cwd)?)? })
}

/// The paths of a new thread that works in `cwd`.
pub(super) fn paths(daemon: &Daemon, cwd: &Path) -> Result<Resolved> {
    let worktrees = daemon.home.worktrees();
    Ok(Resolved {
        cwd: utf8_path(cwd)?,
        repository: repository_of(cwd)?,
        worktrees: worktrees.canonicalize().unwrap_or(worktrees).to_string_lossy().into(),
        ..Resolved::default()
    })
}

/// Refuses a choice that names a policy which does not load.
async fn check_policies(daemon: &Daemon, choice: &Option<PolicyChoice>) -> Result<()> {
    let Some(choice) = choice else { return Ok(()) };
    for &kind in rouse_core::policy::KINDS {
        if let Some(name) = choice.of(kind).filter(|name| !name.is_empty()) {
            daemon.plugins.prepare_policy(kind, name).await?;
        }
    }
    Ok(())
}

/// Compiles the config's policies before the writer first needs them.
async fn precompile_policies(daemon: Arc<Daemon>) {
    let config = &daemon.plugins.config().core;
    for (kind, name) in [
        (PluginKind::Delivery, &config.delivery),
        (PluginKind::Ordering, &config.ordering),
        (PluginKind::Approval, &config.approval),
        (PluginKind::Gate, &config.gate),
    ] {
        // If a policy is missing, its first call reports that.
        let _ = daemon.plugins.prepare_policy(kind, name).await;
    }
}

/// The existing directory that `cwd` names, with symbolic links resolved.
pub(super) fn directory(cwd: &str) -> Result<PathBuf> {
    if !Path::new(cwd).is_absolute() {
        return Err(Refusal::new(
            RefusalCode::InvalidValue,
            format!("{:?} is not an absolute path.", head(cwd, 200)),
        )
        .hint("the daemon has no working directory: give the whole path"));
    }
    let cause = match Path::new(cwd).canonicalize() {
        Ok(found) if found.is_dir() => return Ok(found),
        Ok(_) => "it is a file".into(),
        Err(error) => error.to_string(),
    };
    Err(Refusal::new(RefusalCode::DirectoryNotFound, format!("Can't work in {cwd:.500}: {cause}."))
        .hint("make the directory, or choose another"))
}
