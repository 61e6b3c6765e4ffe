//! The tools that agents have. Each acts on the caller's thread and its descendants alone.

mod queue;
mod tasks;
mod threads;

use std::sync::Arc;

use rouse_core::model::Thread;
use rouse_core::{IdempotencyKey, ThreadNo};
use rouse_protocol::method::ToolResult;
use rouse_protocol::tools::{failure, refused};
use rouse_protocol::{Accepted, Command, Refusal, RefusalCode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::commands::{CommandRequest, ticket};
use crate::daemon::Daemon;

const MAX_REQUEST_ID_BYTES: usize = 256;

/// One call, and the thread that it is bound to.
struct Call<'a> {
    daemon: &'a Arc<Daemon>,
    caller: Thread,
    arguments: Value,
}

enum Error {
    Refused(Refusal),
    Arguments(String),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

type Result<T = Value> = std::result::Result<T, Error>;

/// `gave_up` resolves if the agent no longer waits for the answer.
pub async fn call(
    daemon: &Arc<Daemon>,
    caller: ThreadNo,
    name: &str,
    arguments: Value,
    gave_up: impl Future<Output = ()>,
) -> ToolResult {
    let result = async {
        let caller =
            daemon.glance(|reader| reader.tables.thread(caller).ok_or_else(unauthorized))?;
        let arguments = if arguments.is_null() { json!({}) } else { arguments };
        let call = Call { daemon, caller, arguments };
        match name {
            "delegate_task" => call.delegate_task(gave_up).await,
            "task_status" => call.task_status().await,
            "task_cancel" => call.task_cancel().await,
            "task_merge" => call.task_merge().await,
            "queue" => call.queue().await,
            "capabilities" => call.capabilities().await,
            "thread_read" => call.thread_read().await,
            "thread_send" => call.thread_send().await,
            _ => Err(Error::Arguments(format!("there is no tool {name:.100?}"))),
        }
    };
    match result.await {
        Ok(content) => ToolResult { is_error: false, content },
        Err(Error::Refused(refusal)) => refused(refusal),
        Err(Error::Arguments(cause)) => failure(
            "invalid_arguments",
            format!("Bad call: {cause:.1000}. See the tool's description."),
        ),
    }
}

pub fn unauthorized() -> Refusal {
    Refusal::new(RefusalCode::Unauthorized, "That token belongs to no live agent.")
        .hint("Rouse's tools work only for an agent that the running daemon started")
}

impl Call<'_> {
    fn input<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.arguments.is_object() {
            return Err(Error::Arguments("the arguments must be an object".into()));
        }
        serde_path_to_error::deserialize(&self.arguments)
            .map_err(|why| Error::Arguments(why.to_string()))
    }

    async fn command(&self, command: Command) -> Result<Accepted> {
        self.give(command, None, None).await
    }

    async fn give(
        &self,
        command: Command,
        ticket: Option<IdempotencyKey>,
        wait_ms: Option<u64>,
    ) -> Result<Accepted> {
        let given =
            CommandRequest { command, ticket, agent: Some(self.caller.no), wait_ms, bytes: 0 };
        Ok(self.daemon.place(given).await.result().await?)
    }

    /// Makes a repeat of the call harmless. How long it waits is no part of what it asks.
    fn ticket(&self, request_id: Option<String>) -> Result<Option<IdempotencyKey>> {
        let Some(id) = request_id.filter(|id| !id.is_empty()) else { return Ok(None) };
        if id.len() > MAX_REQUEST_ID_BYTES {
            return Err(Error::Arguments(format!(
                "clientRequestId is over {MAX_REQUEST_ID_BYTES} bytes"
            )));
        }
        let mut content = self.arguments.clone();
        (content["mode"], content["timeoutMs"]) = (Value::Null, Value::Null);
        // No client's command id has a control character.
        Ok(Some(ticket(format!("\0{}\0{id}", self.caller.no), &content)))
    }

    /// The caller's own thread or a descendant, by id or name. Any other is as good as unknown.
    fn reach(&self, reference: &str) -> Result<Thread> {
        let found = self.daemon.glance(|reader| {
            let no =
                reader.tables.thread_no(reference).ok().or_else(|| reader.tables.named(reference));
            Ok(no.and_then(|no| reader.tables.thread(no)))
        })?;
        found.filter(|thread| thread.is_within(self.caller.no)).ok_or_else(|| {
            let message = format!("This thread has no descendant {reference:.100}.");
            Refusal::new(RefusalCode::ThreadNotFound, message)
                .hint("use a task's childThreadId")
                .into()
        })
    }

    /// The thread numbered `no`, if it is the caller's own or a descendant.
    fn reach_no(&self, no: Option<ThreadNo>) -> Result<Option<Thread>> {
        let found = self.daemon.glance(|reader| Ok(no.and_then(|no| reader.tables.thread(no))))?;
        Ok(found.filter(|thread| thread.is_within(self.caller.no)))
    }
}
