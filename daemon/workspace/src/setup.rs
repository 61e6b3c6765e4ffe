//! Runs a project's `setup` command in a new worktree.

use std::io;
use std::process::ExitStatus;
use std::time::Duration;

use tokio::net::unix::pipe;

use super::git::tail;
use super::{Place, Result, Workspaces, Worktree, cannot};
use rouse_os::process::contained;

const TIME_LIMIT: Duration = Duration::from_secs(30 * 60);
const DONE_FILE: &str = "rouse-set-up";

impl Workspaces {
    /// Runs `command` at the worktree's root, unless it has already succeeded in this folder.
    pub async fn set_up(&self, place: &Place, command: &[String]) -> Result<(), String> {
        let (Some(worktree), [program, args @ ..]) = (&place.worktree, command) else {
            return Ok(());
        };
        let _thread = self.threads.lock(&place.key).await;
        let done = worktree.note(DONE_FILE).map_err(|cause| cause.message)?;
        if done.exists() {
            return Ok(());
        }
        let running = run(place, worktree, program, args);
        let cause = match tokio::time::timeout(TIME_LIMIT, running).await {
            Ok(Ok((status, _))) if status.success() => {
                return std::fs::write(&done, "").map_err(|e| cannot("write", &done)(e).message);
            }
            Ok(Ok((status, output))) => format!("failed ({status}).\n{output}"),
            Ok(Err(error)) => format!("could not be started: {error}."),
            Err(_) => format!("took over {} minutes.", TIME_LIMIT.as_secs() / 60),
        };
        Err(format!("The setup command `{}` {}", command.join(" "), cause.trim_end()))
    }
}

async fn run(
    place: &Place,
    worktree: &Worktree,
    program: &str,
    args: &[String],
) -> io::Result<(ExitStatus, String)> {
    // One pipe for both streams keeps their lines in order.
    let (reader, writer) = io::pipe()?;
    let mut child = contained(program)
        .args(args)
        .current_dir(&worktree.folder)
        .envs(place.path.iter().map(|path| ("PATH", path)))
        .env("ROUSE_PROJECT", &worktree.project)
        .stdout(writer.try_clone()?)
        .stderr(writer)
        .spawn()?;
    let output = tail(pipe::Receiver::from_owned_fd(reader.into())?).await;
    Ok((child.wait().await?, output))
}
