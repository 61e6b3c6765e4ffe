//! `rouse attach`: hands a thread's session to the agent's own terminal interface.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context as _;
use rouse_api::method::{ReleaseSession, TerminalCommand};
use rouse_api::{Command, RefusalCode, Thread};
use rouse_client::{Connection, tied};
use signal_hook::consts::{SIGINT, SIGQUIT};

use super::target::Target;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::out;

const TURN_POLL: Duration = Duration::from_millis(200);

#[derive(Debug, clap::Args)]
pub struct Attach {
    #[command(flatten)]
    target: Target,
    /// Interrupt a live turn, in place of waiting for it
    #[arg(long)]
    now: bool,
}

impl Attach {
    pub fn run(self, cx: &Context) -> Outcome {
        let (mut connection, thread) = self.target.find(cx)?;
        // The hold lasts as long as this lock, which ends with this process, however that ends.
        let lock = tempfile::NamedTempFile::with_prefix_in("attach-", cx.home.cache())
            .and_then(|file| file.as_file().lock().map(|()| file))
            .context("can't make a lock file")?;
        let accepted = connection.command(Command::Attach {
            thread_id: thread.id.clone(),
            lock_file: lock.path().to_string_lossy().into(),
            interrupt: Some(self.now),
        })?;
        let TerminalCommand { command, cwd, env } = release(&mut connection, &thread)?;
        let (program, args) = command.split_first().context("the provider has no command")?;
        // These keys are for the agent now. Unlike ignoring them, a handler is not inherited.
        for signal in [SIGINT, SIGQUIT] {
            signal_hook::flag::register(signal, Arc::default())?;
        }
        // A session has one writer, so the interface must not outlive the hold.
        let mut agent = tied::command(program);
        let status = agent.args(args).current_dir(&cwd).env("PWD", &cwd).envs(env).status();
        let status = status.with_context(|| format!("can't start {program}"))?;
        if !status.success() {
            return Err(Exit::Failed.because(format!("{program} ended with {status}")).into());
        }
        cx.done(&accepted, &format!("{} is back with Rouse.", thread.name))
    }
}

/// Waits for the thread's turn to end, and has the daemon end its agent.
fn release(connection: &mut Connection, thread: &Thread) -> anyhow::Result<TerminalCommand> {
    let mut has_told = false;
    loop {
        match connection.call(&ReleaseSession { thread_id: thread.id.clone() }) {
            Err(error) if error.is_refusal(RefusalCode::ThreadBusy) => {
                if !std::mem::replace(&mut has_told, true) {
                    out::note(format!(
                        "Waiting for the turn of {} to end. Ctrl-C gives up.",
                        thread.name
                    ));
                }
                std::thread::sleep(TURN_POLL);
            }
            result => return Ok(result?),
        }
    }
}
