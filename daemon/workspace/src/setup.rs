//! Runs a project's `setup` command in a new worktree.

use std::collections::HashSet;
use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use rouse_api::Refusal;
use rouse_core::model::{Location, Worktree};
use rouse_os::sandbox::{self, Sandbox};
use tokio::net::unix::pipe;

use super::git::{Git, tail};
use super::location::LocationExt;
use super::refs::{Name, Refs};
use super::tree::{Change, changes};
use super::worktree::UNFILTERED_FILE;
use super::{Result, Workspaces, cannot, supervision, worktree_dir};

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);
const DONE_FILE: &str = "rouse-set-up";

/// Why a worktree could not be set up. The message is for the user.
#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(
        "The setup command `{command}` failed ({status}).{}{output}",
        if output.is_empty() { "" } else { "\n" }
    )]
    Failed { command: String, status: ExitStatus, output: String },
    #[error("The setup command `{command}` could not be started: {cause}.")]
    NotStarted { command: String, cause: io::Error },
    #[error("The setup command `{command}` took over {} minutes.", TIME_LIMIT.as_secs() / 60)]
    TimedOut { command: String },
    #[error(transparent)]
    Worktree(#[from] Refusal),
}

impl Workspaces {
    /// Runs `command` at the worktree's root, unless it has already succeeded in this folder.
    pub async fn set_up(&self, location: &Location, command: &[String]) -> Result<(), SetupError> {
        self.set_up_in(location, command, None).await
    }

    /// The same, inside `sandbox` if there is one.
    pub async fn set_up_in(
        &self,
        location: &Location,
        command: &[String],
        sandbox: Option<&Sandbox>,
    ) -> Result<(), SetupError> {
        let Some(worktree) = &location.worktree else { return Ok(()) };
        let _thread = self.threads.lock(&location.key).await;
        let [program, args @ ..] = command else {
            return Ok(self.finish_checkout(location, worktree).await?);
        };
        let done = worktree_dir::private_file(worktree, DONE_FILE)?;
        if done.exists() {
            return Ok(());
        }
        tracing::debug!(thread = %location.thread, "running the setup command");
        self.note_before_setup(location).await?;
        let ended =
            tokio::time::timeout(TIME_LIMIT, run(location, worktree, program, args, sandbox)).await;
        let noted = async {
            self.finish_checkout(location, worktree).await?;
            self.note_after_setup(location).await
        }
        .await;
        let command = command.join(" ");
        match ended {
            Ok(Ok((status, _))) if status.success() => {
                noted?;
                Ok(std::fs::write(&done, "").map_err(cannot("write", &done))?)
            }
            Ok(Ok((status, output))) => Err(SetupError::Failed { command, status, output }),
            Ok(Err(cause)) => Err(SetupError::NotStarted { command, cause }),
            Err(_) => Err(SetupError::TimedOut { command }),
        }
    }

    pub(crate) async fn note_before_setup(&self, location: &Location) -> Result<()> {
        let worktree = location.own_worktree()?;
        let git = location.git(&worktree.folder);
        let mut refs =
            Refs::load_only(&git, location, &[Name::BeforeSetup, Name::AfterSetup]).await?;
        if let (Some(_), None) = (refs.get(Name::BeforeSetup), refs.get(Name::AfterSetup)) {
            // The last setup was cut short, so the first record still holds.
            return Ok(());
        }
        let all = match worktree_dir::private_file(worktree, UNFILTERED_FILE)?.exists() {
            true => git.tree_of("HEAD").await?,
            false => self.current_tree(&git).await?,
        };
        // The files may have what an earlier setup made.
        let earlier = self.untouched_setup(location, &git, &all).await?;
        refs.set(Name::BeforeSetup, &self.revert(&git, &all, &earlier).await?);
        refs.remove(Name::AfterSetup);
        refs.save().await
    }

    pub(crate) async fn note_after_setup(&self, location: &Location) -> Result<()> {
        let git = location.git(&location.own_worktree()?.folder);
        let mut refs = Refs::load_only(&git, location, &[]).await?;
        refs.set(Name::AfterSetup, &self.current_tree(&git).await?);
        refs.save().await
    }

    /// The changes that `setup` made and that `files`, a tree of the worktree, still has as it
    /// left them. They are nobody's work.
    pub(crate) async fn untouched_setup(
        &self,
        location: &Location,
        git: &Git,
        files: &str,
    ) -> Result<Vec<Change>> {
        let refs = Refs::load_only(git, location, &[Name::BeforeSetup, Name::AfterSetup]).await?;
        let (Some(before), Some(after)) = (refs.get(Name::BeforeSetup), refs.get(Name::AfterSetup))
        else {
            return Ok(Vec::new());
        };
        let mut made = changes(git, &before, &after).await?;
        if !made.is_empty() {
            let since = changes(git, &after, files).await?;
            let since: HashSet<_> = since.into_iter().map(|change| change.path).collect();
            made.retain(|change| !since.contains(&change.path));
        }
        Ok(made)
    }
}

async fn run(
    location: &Location,
    worktree: &Worktree,
    program: &str,
    args: &[String],
    sandbox: Option<&Sandbox>,
) -> io::Result<(ExitStatus, String)> {
    // One pipe for both streams keeps their lines in order.
    let (reader, writer) = io::pipe()?;
    let (mut command, environment) = (sandbox::command(sandbox, program), location.environment());
    environment.apply(command.as_std_mut());
    supervision::hold_lock(&mut command);
    let mut child = command
        .args(args)
        .current_dir(&worktree.folder)
        .env("ROUSE_PROJECT", &worktree.project)
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    // The command holds the pipe open too.
    drop(command);
    let output = tail(pipe::Receiver::from_owned_fd(reader.into())?).await;
    Ok((child.wait().await?, environment.redact(output)))
}
