//! What all tools share: parsing arguments, submitting commands and keeping to the caller's tree.

use std::sync::Arc;

use rouse_api::{Accepted, Command, Refusal, RefusalCode, RuntimeMode};
use rouse_core::model::Thread;
use rouse_core::{IdempotencyKey, ThreadNo};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::commands::{self, CommandRequest, idempotency_key};
use crate::daemon::Daemon;

const MAX_REQUEST_ID_BYTES: usize = 256;

/// One call, and the thread that it is bound to.
pub struct ToolCall<'a> {
    pub daemon: &'a Arc<Daemon>,
    pub caller: Thread,
    pub arguments: Value,
    /// Stands in for a `clientRequestId`, for a call that a supervisor may repeat.
    pub id: Option<String>,
}

pub enum Error {
    Refused(Refusal),
    /// The call does not fit the tool's schema, for this reason.
    Arguments(String),
}

impl From<Refusal> for Error {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

pub type Result<T = Value> = std::result::Result<T, Error>;

impl ToolCall<'_> {
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        if !self.arguments.is_object() {
            return Err(Error::Arguments("the arguments must be an object".into()));
        }
        serde_path_to_error::deserialize(&self.arguments)
            .map_err(|why| Error::Arguments(why.to_string()))
    }

    pub async fn submit(&self, command: Command) -> Result<Accepted> {
        self.submit_with(command, self.idempotency_key(None)?, None).await
    }

    pub async fn submit_with(
        &self,
        command: Command,
        key: Option<IdempotencyKey>,
        wait_ms: Option<u64>,
    ) -> Result<Accepted> {
        let request = CommandRequest {
            command,
            key,
            agent: Some(self.caller.no),
            wait_ms,
            env: None,
            bytes: 0,
        };
        Ok(commands::submit(self.daemon, request).await.result().await?)
    }

    /// The key that makes a repeat of the call harmless. A repeat may wait for a different time.
    pub fn idempotency_key(&self, request_id: Option<String>) -> Result<Option<IdempotencyKey>> {
        let Some(id) = request_id.filter(|id| !id.is_empty()).or(self.id.clone()) else {
            return Ok(None);
        };
        if id.len() > MAX_REQUEST_ID_BYTES {
            return Err(Error::Arguments(format!(
                "clientRequestId is over {MAX_REQUEST_ID_BYTES} bytes"
            )));
        }
        let mut content = self.arguments.clone();
        (content["mode"], content["timeoutMs"]) = (Value::Null, Value::Null);
        // No client's command id has a control character, so this can't collide with one.
        Ok(Some(idempotency_key(format!("\0{}\0{id}", self.caller.no), &content)))
    }

    /// The caller's own thread or a descendant, by id or name. Any other is reported as unknown.
    pub fn thread_in_tree(&self, reference: &str) -> Result<Thread> {
        let found = self.daemon.read(|reader| {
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
    pub fn numbered_in_tree(&self, no: Option<ThreadNo>) -> Result<Option<Thread>> {
        let found = self.daemon.read(|reader| Ok(no.and_then(|no| reader.tables.thread(no))))?;
        Ok(found.filter(|thread| thread.is_within(self.caller.no)))
    }

    /// The narrower of the thread's mode and the one that its turn began with.
    pub fn mode(&self) -> Result<RuntimeMode> {
        let Thread { no, active, mode, .. } = self.caller;
        let run =
            self.daemon.read(|reader| Ok(active.and_then(|run| reader.tables.run(no, run))))?;
        Ok(run.map_or(mode, |run| run.mode.min(mode)))
    }
}
