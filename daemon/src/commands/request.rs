//! A command on its way into the engine's inbox.

use rouse_api::{Accepted, Command, Refusal};
use rouse_core::{IdempotencyKey, Resolved, ResolvedCommand, ThreadNo, input};

use crate::engine::{Engine, PendingReply};

/// A command, and who sent it.
pub struct CommandRequest {
    pub command: Command,
    pub key: Option<IdempotencyKey>,
    /// The thread whose agent sent the command. It is `None` for a person's command.
    pub agent: Option<ThreadNo>,
    /// How long a tool call waits for the task that it delegates.
    pub wait_ms: Option<u64>,
    /// The id of the caller's environment.
    pub env: Option<String>,
    /// The size of the request, which counts against the inbox's capacity.
    pub bytes: usize,
}

impl CommandRequest {
    /// Puts the command in the inbox. A failure to resolve it goes along, since a repeat of an
    /// accepted command must still get its first result.
    pub(super) async fn enqueue(
        self,
        engine: &Engine,
        resolved: Result<Resolved, Refusal>,
    ) -> Submitted {
        let Self { command, key, agent, wait_ms, env, bytes } = self;
        let files = resolved.iter().flat_map(|resolved| &resolved.attachments);
        let bytes = bytes + files.map(|file| file.content.len()).sum::<usize>();
        let resolved = resolved.map(|resolved| Resolved { wait_ms, env, ..resolved });
        let command = ResolvedCommand { command, key, agent, resolved };
        Submitted::Enqueued(engine.enqueue(bytes, input::Command { command }).await)
    }
}

/// A command that no later command can overtake. Await its [`result`](Self::result).
pub enum Submitted {
    Enqueued(PendingReply<Result<Accepted, Refusal>>),
    Done(Result<Accepted, Refusal>),
    /// With warnings to add to its result.
    Warned(Box<Self>, Vec<String>),
}

impl Submitted {
    pub async fn result(self) -> Result<Accepted, Refusal> {
        match self {
            Self::Enqueued(reply) => reply.wait().await?,
            Self::Done(result) => result,
            Self::Warned(submitted, warnings) => {
                let mut accepted = Box::pin(submitted.result()).await?;
                accepted.warnings.extend(warnings);
                Ok(accepted)
            }
        }
    }
}
