//! `rouse send`.

use rouse_api::{
    Command, Delivery, DispatchMessage, DispatchMode, DispatchType, Refusal, RefusalCode,
};

use super::target::Target;
use super::wait::{self, Timeout};
use crate::context::Context;
use crate::exit::Outcome;
use crate::input::{self, Attachments};
use crate::watch::interrupt;

#[derive(Debug, clap::Args)]
#[command(mut_arg("timeout", |timeout| timeout.requires("wait")))]
pub struct Send {
    #[command(flatten)]
    target: Target,
    /// The message, or `-` to read it from standard input
    text: String,
    /// Join the live turn. Where the agent can't take it, it is queued
    #[arg(long)]
    steer: bool,
    /// Interrupt the live turn, and begin it again with this message
    #[arg(long, conflicts_with = "steer")]
    restart: bool,
    /// Run the text as one of the agent's own commands or skills, such as /compact
    #[arg(long, conflicts_with_all = ["steer", "restart", "attach"])]
    command: bool,
    /// The reasoning effort for this message, in place of the thread's
    #[arg(long, value_name = "LEVEL")]
    effort: Option<String>,
    #[command(flatten)]
    attachments: Attachments,
    /// Send it only once, however often the command is repeated with this key
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key: Option<String>,
    /// Then wait as `rouse run` does
    #[arg(long)]
    wait: bool,
    #[command(flatten)]
    timeout: Timeout,
}

impl Send {
    pub fn run(self, cx: &Context) -> Outcome {
        let text = input::message(self.text)?;
        let (mut connection, thread) = self.target.find(cx)?;
        let start = self.wait.then(|| connection.projection(&thread, 0)).transpose()?;
        let r#type = match (self.steer, self.restart) {
            (true, _) => DispatchType::SteerActive,
            (_, true) => DispatchType::RestartActive,
            _ => DispatchType::QueueAfterActive,
        };
        let message = DispatchMessage {
            thread_id: thread.id.clone(),
            text,
            dispatch_mode: Some(DispatchMode { r#type }),
            attachments: self.attachments.read()?,
            effort: self.effort,
            command: self.command.then_some(true),
            ..DispatchMessage::default()
        };
        let name = &thread.name;
        let command = Command::Dispatch(message);
        let sent = match &self.key {
            Some(key) => connection.command_with_id(command_id_for_key(&thread.id, key), command),
            None => connection.command_as_caller(command),
        };
        let sent =
            sent.map_err(|error| match error.is_refusal(RefusalCode::CommandIdConflict) {
                true => rouse_client::Error::Refused(key_is_taken(name)),
                false => error,
            })?;
        if let Some(start) = start {
            interrupt::detach_on_ctrl_c(name, "wait")?;
            return self.timeout.wait(cx, connection, start, wait::transcript_output(cx));
        }
        let run = sent.run_id.as_deref().unwrap_or_default();
        let sentence = match sent.delivery {
            _ if self.key.is_some() && sent.sequence <= connection.daemon().sequence => {
                format!("It was sent to {name} before, as {run}. Nothing was added.")
            }
            Some(Delivery::Started) => format!("Started a turn in {name}."),
            Some(Delivery::Steered) => format!("Steered the live turn of {name}."),
            Some(Delivery::Restarted) => format!("Restarted the turn of {name}."),
            _ if thread.hold.is_some() => format!("Queued as {run} in {name}, which is held."),
            _ if self.steer => format!("Queued as {run}, since {name} can't be steered now."),
            _ => format!("Queued as {run} in {name}."),
        };
        cx.done(&sent, &sentence)
    }
}

fn command_id_for_key(thread_id: &str, key: &str) -> String {
    format!("key-{}", blake3::hash(format!("{thread_id}\0{key}").as_bytes()))
}

fn key_is_taken(name: &str) -> Refusal {
    let cause = format!("Another message was sent to {name} with this key.");
    Refusal::new(RefusalCode::CommandIdConflict, cause).hint("give each message a key of its own")
}
