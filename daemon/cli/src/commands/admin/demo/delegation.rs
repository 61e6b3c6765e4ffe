//! The demo's first half: a lead delegates two tasks, and is woken with their results.

use std::io;
use std::path::Path;

use anyhow::ensure;
use rouse_api::method::{GetThreadProjection, Projection};
use rouse_api::{Command, CreateThread, DispatchMessage, ModelSelection, Status, ThreadState};
use rouse_client::Connection;

use super::Narrator;
use crate::output::out;
use crate::output::threads::thread_table;
use crate::watch::watcher::{TranscriptOutput, Watcher};

const PROMPT: &str = "Get the login fix tested and reviewed.";

/// Returns the lead's thread as it ended.
pub fn show(
    narrator: Narrator,
    mut connection: Connection,
    cwd: &Path,
) -> anyhow::Result<Projection> {
    narrator.types(&format!("rouse run \"{PROMPT}\" --agent replay --model lead --name login"))?;
    let cwd = cwd.to_string_lossy().into_owned();
    let model_selection =
        ModelSelection { instance_id: "replay".into(), model: Some("lead".into()) };
    let create =
        CreateThread { cwd, model_selection, name: Some("login".into()), ..Default::default() };
    let thread_id = connection.command(Command::CreateThread(create.into()))?.thread_id;
    let whole =
        GetThreadProjection { thread_id: thread_id.unwrap_or_default(), ..Default::default() };
    let start = connection.call(&whole)?;
    let (thread_id, text) = (whole.thread_id.clone(), PROMPT.into());
    connection.command(Command::Dispatch(DispatchMessage {
        thread_id,
        text,
        ..Default::default()
    }))?;

    let output =
        if narrator.is_silent { TranscriptOutput::Hidden } else { TranscriptOutput::Stdout };
    let mut watcher = Watcher::new(connection, start, output);
    let list = |watcher: &mut Watcher| {
        let table = thread_table(&watcher.tree()?).render(out::columns(io::stdout()));
        watcher.clear_line()?;
        narrator.say("")?;
        narrator.types("rouse")?;
        narrator.say(table.trim_end())
    };
    let mut listed = false;
    let end = loop {
        let now = watcher.explain()?;
        match now.state {
            ThreadState::WaitingForChildren if !std::mem::replace(&mut listed, true) => {
                list(&mut watcher)?
            }
            ThreadState::Idle | ThreadState::Held | ThreadState::WaitingForApproval => break now,
            _ => {}
        }
        watcher.await_change(None)?;
    };
    list(&mut watcher)?;

    let view = watcher.follower.call(&whole)?;
    let reported = view.tasks.iter().filter(|task| task.status == Status::Completed).count();
    ensure!(
        end.outcome == Some(Status::Completed) && reported == 2,
        "the demo went wrong, with {reported} of 2 tasks done: {}",
        end.result.unwrap_or(end.summary)
    );
    narrator
        .say("\nThe lead delegated two tasks, ended its turn, and was woken with their results.")?;
    Ok(view)
}
