//! Looks up what the commands about jobs and schedules need: agents, projects and targets.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use rouse_api::{
    Command, CreateThread, ImportJobs, JobOptions, ModelSelection, NewJob, Refusal, ScheduleWhat,
};
use rouse_core::{Resolved, ResolvedCommand, input};
use rouse_os::env::Environment;
use rouse_workspace::landing::{create_target, job_target};
use rouse_workspace::{LocationExt, repository_of, utf8_path};

use super::defaults::project_around;
use super::resolve::{directory, is_remote, new_thread, paths};
use crate::daemon::Daemon;

type Result<T> = std::result::Result<T, Refusal>;

pub async fn resolve(
    daemon: &Arc<Daemon>,
    command: &Command,
    env: Option<&str>,
) -> Result<Resolved> {
    match command {
        Command::CreateJob(add) => {
            new_jobs(daemon, std::slice::from_ref(&add.job), &add.options, command, env).await
        }
        Command::ImportJobs(import) => {
            new_jobs(daemon, &import.jobs, &import.options, command, env).await
        }
        Command::AddSchedule(add) => match add.what {
            ScheduleWhat::Send { .. } => paths(daemon, &directory(&add.options.thread.cwd)?),
            _ => new_jobs(daemon, &[], &add.options, command, env).await,
        },
        Command::UpdateJob(update) if update.agents.is_some() || update.reviewer.is_some() => {
            let (path, is_remote) = daemon.read(|reader| {
                let job = reader.tables.find_job(&update.job_id)?;
                let template = reader.tables.template(job.template);
                let path = template.and_then(|it| it.thread.location().environment().path());
                Ok((path, !job.hosts.is_empty()))
            })?;
            let agents = update.agents.iter().flatten().cloned().chain(reviewer(&update.reviewer));
            check_agents(daemon, agents, path.as_deref(), is_remote)
                .await
                .map(|()| Resolved::default())
        }
        Command::PauseJobs { project_id } | Command::ResumeJobs { project_id } => {
            paths(daemon, &directory(project_id)?)
        }
        _ => Ok(Resolved::default()),
    }
}

/// The project that holds `folder`. One that is gone stands for itself, so its jobs can be read.
pub fn project_at(folder: Option<String>) -> Result<Option<String>> {
    let Some(Ok(dir)) = folder.as_deref().map(directory) else { return Ok(folder) };
    repository_of(&dir)?.map_or_else(|| utf8_path(&dir), |it| Ok(it.project)).map(Some)
}

async fn new_jobs(
    daemon: &Arc<Daemon>,
    jobs: &[NewJob],
    options: &JobOptions,
    command: &Command,
    env: Option<&str>,
) -> Result<Resolved> {
    let mut thread = CreateThread { isolation: None, ..options.thread.clone() };
    // A backlog whose every item names an agent needs no default.
    let own_agents = jobs.iter().map(|job| job.agents.as_ref()?.first());
    if thread.model_selection.instance_id.is_empty()
        && let Some([first, ..]) = own_agents.collect::<Option<Vec<_>>>().as_deref()
    {
        thread.model_selection = ModelSelection::clone(first);
    }
    let mut resolved = new_thread(daemon, &thread, env).await?;
    let environment = Environment::of(env, thread.path.as_deref().filter(|path| !path.is_empty()));
    let path = environment.path();
    let path = path.as_deref();
    let chosen = options.reviewer.clone().or(project_around(daemon, &thread.cwd).reviewer);
    let is_remote = is_remote(thread.host.as_ref(), &resolved.hosts);
    check_agents(daemon, reviewer(&chosen), path, is_remote).await?;
    let mut seen = BTreeSet::new();
    for job in jobs {
        let unseen = job.agents.iter().flatten().filter(|it| seen.insert(it.instance_id.as_str()));
        let unseen = Vec::from_iter(unseen.cloned());
        check_agents(daemon, unseen, path, is_remote)
            .await
            .map_err(|refusal| refusal.at_line(job.line))?;
    }
    let cwd = Path::new(&resolved.cwd).to_owned();
    let (target, exists) = job_target(&cwd, options.onto.as_deref(), environment.clone()).await?;
    resolved.target = Some(target.clone());
    if !exists && would_add(daemon, command, jobs, options, &resolved).await? {
        create_target(&cwd, &target, environment).await?;
    }
    Ok(resolved)
}

/// Tries the jobs without adding them, so that a refused command leaves no new branch.
async fn would_add(
    daemon: &Daemon,
    command: &Command,
    jobs: &[NewJob],
    options: &JobOptions,
    resolved: &Resolved,
) -> Result<bool> {
    let (ticked, dry_run) = match command {
        Command::ImportJobs(import) => (import.ticked.clone(), import.dry_run),
        _ => (None, None),
    };
    let trial =
        ImportJobs { jobs: jobs.into(), options: options.clone(), ticked, dry_run: Some(true) };
    let (command, resolved) = (Command::ImportJobs(trial.into()), Ok(resolved.clone()));
    let command = ResolvedCommand { command, key: None, agent: None, resolved };
    daemon.engine.execute(input::Command { command }).await??;
    Ok(dry_run != Some(true))
}

fn reviewer(setting: &Option<String>) -> Option<ModelSelection> {
    setting.as_deref().filter(|it| !it.is_empty()).map(ModelSelection::parse)
}

async fn check_agents(
    daemon: &Daemon,
    agents: impl IntoIterator<Item = ModelSelection>,
    search_path: Option<&str>,
    is_remote: bool,
) -> Result<()> {
    for agent in agents {
        daemon.plugins.provider_for(&agent.instance_id, search_path, is_remote).await?;
    }
    Ok(())
}
