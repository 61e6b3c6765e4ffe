//! `rouse new` and `rouse run`.

use rouse_api::method::{GetThreadProjection, Projection};
use rouse_api::{Accepted, Command, DispatchMessage, RefusalCode};
use rouse_client::Connection;

use super::options::ThreadOptions;
use super::wait::{self, Timeout};
use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::input::{self, Attachments, with_an_agent};
use crate::output::out;
use crate::watch::interrupt;

#[derive(Debug, clap::Args)]
#[command(mut_arg("attach", |attach| attach.requires("prompt")))]
pub struct New {
    /// The first message, or `-` to read it from standard input
    prompt: Option<String>,
    #[command(flatten)]
    options: ThreadOptions,
    #[command(flatten)]
    attachments: Attachments,
}

#[derive(Debug, clap::Args)]
pub struct Run {
    /// What to do, or `-` to read it from standard input
    prompt: String,
    #[command(flatten)]
    options: ThreadOptions,
    #[command(flatten)]
    attachments: Attachments,
    #[command(flatten)]
    timeout: Timeout,
}

impl New {
    pub fn run(self, cx: &Context) -> Outcome {
        let prompt = self.prompt.map(input::message).transpose()?;
        let (_, accepted, _) = create(cx, self.options, self.attachments, prompt)?;
        match cx.json {
            true => out::json(&accepted)?,
            false => out::line(accepted.name.or(accepted.thread_id).unwrap_or_default())?,
        }
        Ok(Exit::Done)
    }
}

impl Run {
    pub fn run(self, cx: &Context) -> Outcome {
        let (connection, _, start) =
            create(cx, self.options, self.attachments, Some(input::message(self.prompt)?))?;
        let (name, agent) = (&start.thread.name, &start.thread.model_selection.instance_id);
        interrupt::detach_on_ctrl_c(name, "wait")?;
        out::note(out::paint(out::DIM, &format!("Started {name} on {agent}.")));
        self.timeout.wait(cx, connection, start, wait::transcript_output(cx))
    }
}

/// Creates the thread and sends it the prompt. The projection is read between the two steps.
fn create(
    cx: &Context,
    options: ThreadOptions,
    attachments: Attachments,
    prompt: Option<String>,
) -> anyhow::Result<(Connection, Accepted, Projection)> {
    let attachments = attachments.read()?;
    let (mut connection, create) = options.read(cx, prompt.as_deref())?;
    let mut accepted =
        with_an_agent(&mut connection, create, |create| Command::CreateThread(create.into()))?;
    let thread_id = accepted.thread_id.clone().unwrap_or_default();
    let start = connection
        .call(&GetThreadProjection { thread_id: thread_id.clone(), ..Default::default() })?;
    if let Some(text) = prompt {
        let sent = send_first(
            &mut connection,
            DispatchMessage { thread_id, text, attachments, ..Default::default() },
        )?;
        accepted = Accepted { thread_id: accepted.thread_id, name: accepted.name, ..sent };
    }
    Ok((connection, accepted, start))
}

fn send_first(
    connection: &mut Connection,
    message: DispatchMessage,
) -> rouse_client::Result<Accepted> {
    let thread_id = message.thread_id.clone();
    connection.command(Command::Dispatch(message)).inspect_err(|error| {
        // A refused prompt must leave no empty thread. The refusal is reported even if this fails.
        if let rouse_client::Error::Refused(refusal) = error
            && refusal.code != RefusalCode::OutcomeUnknown
        {
            let _ = connection.command(Command::Delete { thread_id });
        }
    })
}
