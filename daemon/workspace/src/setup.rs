//! Runs a project's `setup` command in a new worktree.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use rouse_api::Refusal;
use rouse_core::model::{Location, Worktree};
use rouse_os::process::shim_command;
use tokio::net::unix::pipe;

use super::git::tail;
use super::location::LocationExt;
use super::{Result, Workspaces, cannot, worktree_dir};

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
        let (Some(worktree), [program, args @ ..]) = (&location.worktree, command) else {
            return Ok(());
        };
        let _thread = self.threads.lock(&location.key).await;
        let done = worktree_dir::private_file(worktree, DONE_FILE)?;
        if done.exists() {
            return Ok(());
        }
        tracing::debug!(thread = %location.thread, "running the setup command");
        if worktree.job.is_some() {
            self.note_before_setup(location).await?;
        }
        let ended = tokio::time::timeout(TIME_LIMIT, run(location, worktree, program, args)).await;
        if worktree.job.is_some() {
            self.note_after_setup(location).await?;
        }
        let command = command.join(" ");
        match ended {
            Ok(Ok((status, _))) if status.success() => {
                Ok(std::fs::write(&done, "").map_err(cannot("write", &done))?)
            }
            Ok(Ok((status, output))) => Err(SetupError::Failed { command, status, output }),
            Ok(Err(cause)) => Err(SetupError::NotStarted { command, cause }),
            Err(_) => Err(SetupError::TimedOut { command }),
        }
    }
}

async fn run(
    location: &Location,
    worktree: &Worktree,
    program: &str,
    args: &[String],
) -> io::Result<(ExitStatus, String)> {
    // One pipe for both streams keeps their lines in order.
    let (reader, writer) = io::pipe()?;
    let (mut command, environment) = (shim_command(program), location.environment());
    environment.apply(command.as_std_mut());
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
