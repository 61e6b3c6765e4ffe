//! HTTP for a plugin, to its agent's own loopback port and nowhere else.

mod events;
mod exchange;
#[cfg(test)]
mod tests;

use std::io;
use std::net::{Ipv4Addr, TcpListener};

use serde_json::{Value, json};
use tokio::sync::mpsc::{Receiver, Sender, channel};
use tokio::task::JoinSet;

use self::exchange::HttpError;
pub use self::exchange::Request;

const MAX_OPEN_REQUESTS: usize = 32;
/// The events that may wait for the plugin. Then the agent has to wait.
const MAX_QUEUED_REPLIES: usize = 4;

/// The requests to one process. Dropping it ends them.
pub struct HttpClient {
    port: u16,
    exchanges: JoinSet<()>,
    sender: Sender<Value>,
    replies: Receiver<Value>,
}

/// A port that is free now.
pub fn free_port() -> io::Result<u16> {
    Ok(TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port())
}

impl HttpClient {
    pub fn new(port: u16) -> Self {
        let (sender, replies) = channel(MAX_QUEUED_REPLIES);
        Self { port, exchanges: JoinSet::new(), sender, replies }
    }

    /// Returns the reply to a request that can't be sent.
    pub fn send(client: Option<&mut Self>, request: Request) -> Option<Value> {
        let id = request.id;
        let Some(Self { port, exchanges, sender, .. }) = client else {
            return Some(failure(id, &HttpError::NoAgent));
        };
        while exchanges.try_join_next().is_some() {}
        if exchanges.len() >= MAX_OPEN_REQUESTS {
            return Some(failure(id, &HttpError::TooManyRequests(MAX_OPEN_REQUESTS)));
        }
        let (port, sender) = (*port, sender.clone());
        exchanges.spawn(async move {
            let last = exchange::run(port, request, &sender).await;
            let _ = sender.send(last.unwrap_or_else(|cause| failure(id, &cause))).await;
        });
        None
    }

    /// Waits for a response, an event, or the end of a stream. This is cancel safe.
    pub async fn next(&mut self) -> Option<Value> {
        self.replies.recv().await
    }
}

fn failure(id: u64, cause: &HttpError) -> Value {
    json!({"id": id, "type": "failed", "message": cause.to_string()})
}
