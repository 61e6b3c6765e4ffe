//! Runs a project's `setup` and then its check, on the files of one candidate.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rouse_core::effect::{CheckOutcome, JobContext, Obstacle};
use rouse_os::home::Home;
use rouse_workspace::landing::CheckWorktree;
use rouse_workspace::{Workspaces, utf8_path};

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
    pub async fn run(self, daemon: &Arc<Daemon>) -> Result<CheckOutcome, Obstacle> {
        let setup = daemon.project(&self.job.location).setup;
        match &self.job.location.placement {
            Some(placement) => self.run_remotely(daemon, placement, &setup).await,
            None => self.run_here(&daemon.home, &daemon.workspaces, &setup).await,
        }
    }

    pub async fn run_here(
        &self,
        home: &Home,
        workspaces: &Workspaces,
        setup: &[String],
    ) -> Result<CheckOutcome, Obstacle> {
        let folder = utf8_path(&self.folder(home))?;
        let worktree = workspaces.check_worktree(&self.job, &folder, &self.commit).await?;
        let mut git_setting = None;
        if !setup.is_empty() {
            let Ended { status, tail } = self.set_up(&worktree, setup).await?;
            if !status.is_success() {
                let status = format!("{status}, in its setup `{}`", setup.join(" "));
                return Ok(CheckOutcome { passed: false, status, output: tail });
            }
            git_setting = worktree.after_setup().await?;
        }
        let time_limit = Duration::from_millis(self.timeout_ms);
        let mut process = self.process(&worktree, &self.command, time_limit)?;
        if let Some((key, value)) = git_setting {
            add_git_setting(&mut process, &key, &value);
        }
        let Ended { status, tail } = process.run(&[], self.cancelled.wait()).await?;
        Ok(CheckOutcome { passed: status.is_success(), status: status.to_string(), output: tail })
    }

    /// Runs before every check, since a candidate can change what there is to install.
    async fn set_up(&self, worktree: &CheckWorktree, setup: &[String]) -> Result<Ended, Obstacle> {
        let run = async || {
            self.process(worktree, setup, SETUP_TIME_LIMIT)?.run(&[], self.cancelled.wait()).await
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
    ) -> Result<Process, Obstacle> {
        let JobContext { name, project, location, .. } = &self.job;
        let mut process = Process::new(words, worktree.folder(), location, time_limit)?;
        let input = worktree.input()?;
        process.command.env("ROUSE_JOB", name).env("ROUSE_PROJECT", project).stdin(input);
        Ok(process)
    }

    /// `checks/shop-1f0c9a3e-0`, for the first slot of the project `~/shop`.
    fn folder(&self, home: &Home) -> std::path::PathBuf {
        let worktrees = home.worktrees();
        let checks = worktrees.canonicalize().unwrap_or(worktrees).with_file_name("checks");
        checks.join(format!("{}-{}", project_name(&self.job.project), self.slot))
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
