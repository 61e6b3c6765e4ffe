//! What a request turns into, until its response is written.

use std::pin::Pin;

use rouse_api::Refusal;
use rouse_os::jsonrpc::{Outcome, to_json};
use serde::Serialize;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use crate::commands::Submitted;

/// A response, or the means to get it.
pub enum Response {
    Ready(Outcome),
    Command(Submitted),
    /// Starts once all earlier requests have their responses, so that a read sees their commands.
    Deferred(Pin<Box<dyn Future<Output = Outcome> + Send>>),
    /// A result, and a callback to run once the result is queued for writing.
    WithCallback(String, Box<dyn FnOnce() + Send>),
}

/// The lines to write to a client. Each holds its sender's permit until it is written, which
/// bounds the queue.
pub type Outbox = mpsc::UnboundedSender<(Vec<u8>, OwnedSemaphorePermit)>;

pub fn encode(result: Result<impl Serialize, Refusal>) -> Outcome {
    Ok(to_json(&result?))
}
