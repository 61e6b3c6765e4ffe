//! The commands that take only a list of threads: hold, resume, stop, settle, archive and delete.

use anyhow::bail;
use rouse_api::method::ExplainThread;
use rouse_api::{Command, Refusal, RefusalCode, Thread, ThreadState};
use rouse_client::Connection;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input::{Keyboard, is_yes};
use crate::output::out;
use crate::output::time::local_summary;

#[derive(Debug, clap::Args)]
pub struct Targets {
    /// A thread's id or name, or the start of one
    #[arg(required = true, value_name = "THREAD")]
    threads: Vec<String>,
}

impl Targets {
    /// Resolves every thread first, so that a wrong name changes nothing.
    pub fn find(&self, cx: &Context) -> anyhow::Result<(Connection, Vec<Thread>)> {
        let mut connection = cx.connect()?;
        let mut threads: Vec<Thread> = Vec::new();
        for reference in &self.threads {
            let thread = connection.thread(reference)?;
            if threads.iter().all(|other| other.id != thread.id) {
                threads.push(thread);
            }
        }
        Ok((connection, threads))
    }

    fn apply(self, cx: &Context, past_tense: &str, command: fn(String) -> Command) -> Outcome {
        let (mut connection, threads) = self.find(cx)?;
        for thread in threads {
            let accepted = connection.command(command(thread.id))?;
            cx.done(&accepted, &format!("{past_tense} {}.", thread.name))?;
        }
        Ok(Exit::Done)
    }

    pub fn hold(self, cx: &Context) -> Outcome {
        self.apply(cx, "Holding", |thread_id| Command::Hold { thread_id })
    }

    pub fn retry(self, cx: &Context) -> Outcome {
        self.apply(cx, "Retrying", |thread_id| Command::Retry { thread_id })
    }

    pub fn settle(self, cx: &Context) -> Outcome {
        self.apply(cx, "Settled", |thread_id| Command::Settle { thread_id })
    }

    pub fn unsettle(self, cx: &Context) -> Outcome {
        self.apply(cx, "Unsettled", |thread_id| Command::Unsettle { thread_id })
    }

    pub fn archive(self, cx: &Context) -> Outcome {
        self.apply(cx, "Archived", |thread_id| Command::Archive { thread_id })
    }

    pub fn unarchive(self, cx: &Context) -> Outcome {
        self.apply(cx, "Unarchived", |thread_id| Command::Unarchive { thread_id })
    }

    pub fn resume(self, cx: &Context) -> Outcome {
        let (mut connection, threads) = self.find(cx)?;
        for Thread { id, name, hold, .. } in threads {
            let accepted = connection.command(Command::Resume { thread_id: id.clone() })?;
            let now = connection.call(&ExplainThread { thread_id: id })?;
            let sentence = match now.state {
                ThreadState::Held => {
                    format!("{name} is still held. {}", local_summary(&now.summary, now.hold))
                }
                _ if hold.is_none() => {
                    format!("{name} is not held, so there is nothing to resume.")
                }
                _ => format!("Resumed {name}."),
            };
            cx.done(&accepted, &sentence)?;
            if now.state == ThreadState::Held {
                out::hint(now.hint.as_deref());
            }
        }
        Ok(Exit::Done)
    }
}

#[derive(Debug, clap::Args)]
pub struct Stop {
    #[command(flatten)]
    targets: Targets,
    /// Interrupt only the live turn. Tasks and the queue go on
    #[arg(long)]
    turn: bool,
}

impl Stop {
    pub fn run(self, cx: &Context) -> Outcome {
        if !self.turn {
            return self.targets.apply(cx, "Stopped", |thread_id| Command::Stop { thread_id });
        }
        let (mut connection, threads) = self.targets.find(cx)?;
        for thread in threads {
            let name = &thread.name;
            let runs = connection.projection(&thread, 0)?.runs;
            let Some(run) = runs.into_iter().find(|run| run.status.is_active()) else {
                bail!(
                    Refusal::new(RefusalCode::RunNotActive, format!("{name} has no live turn."))
                        .hint(format!("`rouse stop {name}` stops its tasks and its queue too"))
                );
            };
            let interrupt = Command::Interrupt { thread_id: thread.id, run_id: run.id };
            let accepted = connection.command(interrupt)?;
            cx.done(&accepted, &format!("Interrupted turn {} of {name}.", run.ordinal))?;
        }
        Ok(Exit::Done)
    }
}

#[derive(Debug, clap::Args)]
pub struct Delete {
    #[command(flatten)]
    targets: Targets,
    /// Don't ask first. Needed where there is no terminal
    #[arg(short, long)]
    yes: bool,
}

impl Delete {
    pub fn run(self, cx: &Context) -> Outcome {
        let (mut connection, threads) = self.targets.find(cx)?;
        if !self.yes {
            confirm(&threads)?;
        }
        for thread in threads {
            let accepted = connection.command(Command::Delete { thread_id: thread.id })?;
            cx.done(&accepted, &format!("Deleted {}.", thread.name))?;
        }
        Ok(Exit::Done)
    }
}

fn confirm(threads: &[Thread]) -> anyhow::Result<()> {
    let names = threads.iter().map(|thread| thread.name.as_str()).collect::<Vec<_>>().join(", ");
    let Some(mut keyboard) = Keyboard::find() else {
        bail!(
            Exit::NeedsPerson
                .because(format!("deleting {names} can't be undone, and there is nobody to ask"))
                .hint("add --yes, or keep the records with `rouse archive`")
        );
    };
    keyboard.prompt(&format!("Delete {names} for good, with all tasks and transcripts? [y/N]"));
    if !keyboard.line().is_some_and(|answer| is_yes(&answer)) {
        bail!(Exit::Refused.because("nothing was deleted"));
    }
    Ok(())
}
