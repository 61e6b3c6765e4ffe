//! Runs a project's `setup` and then its check, on the files of one candidate.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rouse_core::effect::{CheckOutcome, JobContext, Obstacle};
use rouse_os::home::Home;
use rouse_os::sandbox::Sandbox;
use rouse_workspace::landing::CheckWorktree;
use rouse_workspace::{Grants, Workspaces, utf8_path};

use super::process::{Ended, Process, Status};
use crate::checks::Cancelled;
use crate::daemon::Daemon;
use crate::hosts::worktree::project_name;

const SETUP_TIME_LIMIT: Duration = Duration::from_secs(30 * 60);

pub struct Check {
    pub job: JobContext,
    pub commit: String,
    pub slot: u32,
    pub command: Vec<String>,
    pub timeout_ms: u64,
    pub cancelled: Cancelled,
}

impl Check {
    pub async fn run(mut self, daemon: &Arc<Daemon>) -> Result<CheckOutcome, Obstacle> {
        self.job.location = daemon.confine(&self.job.location).await?;
        let setup = daemon.project(&self.job.location).setup;
        match &self.job.location.placement {
            Some(placement) => self.run_remotely(daemon, placement, &setup).await,
            None => {
                let (location, folder) = (&self.job.location, self.folder(&daemon.home));
                let grants =
                    location.sandbox.as_ref().map(|_| daemon.grants(location, Some(&folder)));
                self.run_here(&daemon.home, &daemon.workspaces, &setup, grants.transpose()?).await
            }
        }
    }

    /// With `grants`, it runs in a sandbox.
    pub async fn run_here(
        &self,
        home: &Home,
        workspaces: &Workspaces,
        setup: &[String],
        grants: Option<Grants>,
    ) -> Result<CheckOutcome, Obstacle> {
        let folder = utf8_path(&self.folder(home))?;
        let worktree = workspaces.check_worktree(&self.job, &folder, &self.commit).await?;
        let sandbox = match grants {
            Some(grants) => Some(worktree.sandbox(grants).await?),
            None => None,
        };
        let sandbox = sandbox.as_ref();
        let mut git_setting = None;
        if !setup.is_empty() {
            let Ended { status, tail } = self.set_up(&worktree, setup, sandbox).await?;
            if !status.is_success() {
                let status = format!("{status}, in its setup `{}`", setup.join(" "));
                return Ok(CheckOutcome { passed: false, status, output: tail });
            }
            git_setting = worktree.after_setup().await?;
        }
        let time_limit = Duration::from_millis(self.timeout_ms);
        let mut process = self.process(&worktree, &self.command, time_limit, sandbox)?;
        if let Some((key, value)) = git_setting {
            add_git_setting(&mut process, &key, &value);
        }
        let Ended { status, tail } = process.run(&[], self.cancelled.wait()).await?;
        Ok(CheckOutcome { passed: status.is_success(), status: status.to_string(), output: tail })
    }

    /// Runs before every check, since a candidate can change what there is to install.
    async fn set_up(
        &self,
        worktree: &CheckWorktree,
        setup: &[String],
        sandbox: Option<&Sandbox>,
    ) -> Result<Ended, Obstacle> {
        let run = async || {
            self.process(worktree, setup, SETUP_TIME_LIMIT, sandbox)?
                .run(&[], self.cancelled.wait())
                .await
        };
        worktree.before_setup()?;
        let ended = run().await?;
        if worktree.is_reused && matches!(ended.status, Status::Exited(it) if !it.success()) {
            // It may work only in a new worktree, as `mkdir build` does.
            worktree.wipe().await?;
            return run().await;
        }
        Ok(ended)
    }

    fn process(
        &self,
        worktree: &CheckWorktree,
        words: &[String],
        time_limit: Duration,
        sandbox: Option<&Sandbox>,
    ) -> Result<Process, Obstacle> {
        let JobContext { name, project, location, .. } = &self.job;
        let mut process = Process::new(words, worktree.folder(), location, time_limit, sandbox)?;
        let input = worktree.input()?;
        process.command.env("ROUSE_JOB", name).env("ROUSE_PROJECT", project).stdin(input);
        Ok(process)
    }

    /// `checks/shop-1f0c9a3e-0`, for the first slot of the project `~/shop`.
    fn folder(&self, home: &Home) -> std::path::PathBuf {
        let worktrees = home.worktrees();
        let checks = worktrees.canonicalize().unwrap_or(worktrees).with_file_name("checks");
        // What a sandboxed check leaves must never be run by one that is not.
        let kind = if self.job.location.sandbox.is_some() { "-sandbox" } else { "" };
        checks.join(format!("{}-{}{kind}", project_name(&self.job.project), self.slot))
    }
}

/// Adds to the settings that git takes from the environment, after any that are there.
fn add_git_setting(Process { command, .. }: &mut Process, key: &str, value: &Path) {
    const COUNT: &str = "GIT_CONFIG_COUNT";
    let given = command.as_std().get_envs().find(|(name, _)| *name == COUNT);
    let count: u32 = given.and_then(|(_, count)| count?.to_str()?.parse().ok()).unwrap_or(0);
    command.env(format!("GIT_CONFIG_KEY_{count}"), key);
    command.env(format!("GIT_CONFIG_VALUE_{count}"), value);
    command.env(COUNT, count.saturating_add(1).to_string());
}
