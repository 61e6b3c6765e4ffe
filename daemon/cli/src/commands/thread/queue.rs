//! `rouse queue`.

use std::io::Write;
use std::{env, fs, process};

use anyhow::{Context as _, bail};
use rouse_api::method::Projection;
use rouse_api::{Command, Delivery, Refusal, RefusalCode};

use super::target::Target;
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input::{self, Keyboard};
use crate::output::out;
use crate::output::text::one_line;
use crate::output::threads::{prompts, queue_table};

#[derive(Debug, clap::Args)]
#[command(disable_help_subcommand = true)]
pub struct Queue {
    #[command(flatten)]
    target: Target,
    #[command(subcommand)]
    change: Option<Change>,
}

#[derive(Debug, clap::Subcommand)]
enum Change {
    /// Replace a message's text. It keeps its place
    Edit {
        /// The entry's place in the list, or its id
        entry: String,
        /// The new text, or `-` to read it from standard input. If left out, your editor opens
        text: Option<String>,
    },
    /// Move a message to another place
    Move {
        /// The entry's place in the list, or its id
        entry: String,
        /// The place that it is to have, `first`, `last`, or the id of the entry that has it now
        to: String,
    },
    /// Take entries out of the queue. Cancelling a wake withholds the results in it
    Cancel {
        /// An entry's place in the list, or its id
        #[arg(required = true, value_name = "ENTRY")]
        entries: Vec<String>,
    },
    /// Steer the live turn with a queued message
    Steer {
        /// The entry's place in the list, or its id
        entry: String,
    },
}

impl Queue {
    pub fn run(self, cx: &Context) -> Outcome {
        let (mut connection, thread) = self.target.find(cx)?;
        let view = match self.change {
            Some(Change::Edit { text: None, .. }) => connection.whole_projection(&thread, 0)?,
            None if cx.json => connection.whole_projection(&thread, 0)?,
            _ => connection.projection(&thread, 0)?,
        };
        let Some(change) = self.change else { return list(cx, &view) };
        for (command, mut sentence) in change.plan(&view)? {
            let accepted = connection.command(command.clone())?;
            if let Command::Reorder { run_id, before_run_id, .. } = &command {
                check_moved(&connection.projection(&thread, 0)?, run_id, before_run_id.as_ref())?;
            }
            if accepted.delivery == Some(Delivery::Queued) {
                sentence = format!("{} can't be steered now, so it stays queued.", thread.name);
            }
            cx.done(&accepted, &sentence)?;
        }
        Ok(Exit::Done)
    }
}

impl Change {
    /// The commands to send, each with the sentence to print when it is accepted.
    fn plan(self, view: &Projection) -> anyhow::Result<Vec<(Command, String)>> {
        let (order, thread_id) = (&view.delivery_order, view.thread.id.clone());
        let messages = prompts(view);
        let text_of = |id: &str| messages.get(id).map_or("", |message| &message.text);
        let quote = |id: &str| format!("{id} ({})", one_line(text_of(id), 50));
        let id_of = |entry: &str| position(view, entry).map(|index| order[index].clone());
        Ok(match self {
            Self::Edit { entry, text } => {
                let run_id = id_of(&entry)?;
                let text = input::message(text.map_or_else(|| edit(text_of(&run_id)), Ok)?)?;
                let sentence = format!("Edited {run_id}.");
                vec![(Command::EditQueued { thread_id, run_id, text }, sentence)]
            }
            Self::Move { entry, to } => {
                let (run_id, to) = (id_of(&entry)?, position(view, &to)?);
                let before_run_id = order.iter().filter(|&id| *id != run_id).nth(to).cloned();
                let sentence = format!("Moved {} to place {}.", quote(&run_id), to + 1);
                vec![(Command::Reorder { thread_id, run_id, before_run_id }, sentence)]
            }
            Self::Cancel { entries } => {
                let mut ids = entries.iter().map(|e| id_of(e)).collect::<Result<Vec<_>, _>>()?;
                ids.sort();
                ids.dedup();
                let cancel = |run_id: String| {
                    let sentence = format!("Cancelled {}.", quote(&run_id));
                    (Command::CancelQueued { thread_id: thread_id.clone(), run_id }, sentence)
                };
                ids.into_iter().map(cancel).collect()
            }
            Self::Steer { entry } => {
                let queued_run_id = id_of(&entry)?;
                let sentence = format!("Steered the live turn with {}.", quote(&queued_run_id));
                let steer =
                    Command::PromoteToSteer { thread_id, queued_run_id, target_run_id: None };
                vec![(steer, sentence)]
            }
        })
    }
}

/// Fails if the ordering policy has put a moved entry elsewhere. An entry that has started
/// meanwhile tells nothing.
fn check_moved(view: &Projection, moved: &String, before: Option<&String>) -> Result<(), Refusal> {
    let order = &view.delivery_order;
    let Some(index) = order.iter().position(|id| id == moved) else { return Ok(()) };
    if order.get(index + 1) == before || before.is_some_and(|id| !order.contains(id)) {
        return Ok(());
    }
    let message = format!("The ordering policy keeps {moved} at place {}.", index + 1);
    let hint =
        format!("`rouse set {} --ordering fifo` keeps the order that you give", view.thread.name);
    Err(Refusal::new(RefusalCode::PolicyRefused, message).hint(hint))
}

/// The index in the delivery order of the entry that a user means.
fn position(view: &Projection, entry: &str) -> Result<usize, Refusal> {
    let (order, name) = (&view.delivery_order, &view.thread.name);
    let index = match entry {
        "first" => Some(0),
        "last" => order.len().checked_sub(1),
        _ => order.iter().position(|id| id == entry),
    };
    let index = index.or_else(|| entry.parse::<usize>().ok()?.checked_sub(1));
    index.filter(|&index| index < order.len()).ok_or_else(|| {
        let cause = format!("The queue of {name} has no entry `{entry}`.");
        Refusal::new(RefusalCode::RunNotQueued, cause)
            .hint(format!("`rouse queue {name}` lists it"))
    })
}

fn list(cx: &Context, view: &Projection) -> Outcome {
    let name = &view.thread.name;
    if cx.json {
        out::json(view)?;
    } else if view.delivery_order.is_empty() {
        out::note(format_args!("Nothing is queued in {name}."));
    } else {
        queue_table(view, usize::MAX).print()?;
        if view.thread.hold.is_some() {
            out::note(format_args!("The queue is held: `rouse show {name}` says why."));
        }
    }
    Ok(Exit::Done)
}

/// Opens `text` in the user's editor, and returns what was saved.
fn edit(text: &str) -> anyhow::Result<String> {
    if Keyboard::find().is_none() {
        bail!(
            Exit::Usage
                .because("there is no terminal for an editor")
                .hint("give the new text, or `-` to read it from standard input")
        );
    }
    let set = |name| env::var(name).ok().filter(|editor| !editor.is_empty());
    let editor = set("VISUAL").or_else(|| set("EDITOR")).unwrap_or_else(|| "vi".into());
    let mut draft = tempfile::Builder::new().prefix("rouse-").suffix(".md").tempfile()?;
    draft.write_all(text.as_bytes())?;
    // The variable may hold options, so it goes through the shell, as in git.
    let mut shell = process::Command::new("/bin/sh");
    let status =
        shell.args(["-c", &format!("{editor} \"$1\""), "sh"]).arg(draft.path()).status()?;
    if !status.success() {
        bail!("the editor `{editor}` ended with {status}, so nothing was changed");
    }
    let edited = fs::read_to_string(draft.path()).context("can't read what the editor saved")?;
    // Editors add a final newline.
    Ok(if text.ends_with('\n') { edited } else { edited.trim_end_matches('\n').into() })
}
