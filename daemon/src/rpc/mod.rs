//! The control interface: JSON-RPC 2.0 on the Unix socket.

mod connection;
mod methods;
mod response;
mod subscription;
mod usage;

use std::sync::Arc;
use std::time::Duration;

use rouse_api::{Refusal, RefusalCode};
use rouse_os::jsonrpc;
use tokio::io::AsyncWriteExt;
use tokio::net::UnixListener;
use tokio::sync::Semaphore;
use tracing::Instrument;

pub use self::subscription::MAX_SUBSCRIPTIONS;
use crate::daemon::Daemon;

pub const MAX_CONNECTIONS: usize = 1024;

pub async fn accept(daemon: Arc<Daemon>, listener: UnixListener) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    for id in 1_u64.. {
        let mut socket = match listener.accept().await {
            Ok((socket, _)) => socket,
            Err(error) => {
                // The cause, such as too many open files, would make an immediate retry fail too.
                tracing::warn!("can't accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(250)).await;
                continue;
            }
        };
        if let Ok(slot) = slots.clone().try_acquire_owned() {
            let daemon = daemon.clone();
            tokio::spawn(async move {
                connection::serve(daemon, socket)
                    .instrument(tracing::debug_span!("connection", id))
                    .await;
                drop(slot);
            });
        } else {
            tracing::debug!("refused a connection: all {MAX_CONNECTIONS} are in use");
            let message = format!("The daemon is at its limit of {MAX_CONNECTIONS} connections.");
            let refusal = Refusal::new(RefusalCode::LimitExceeded, message)
                .hint("close some, or send all requests over one");
            // A new socket's buffer holds this line, so the write does not wait.
            let _ = socket.write_all(&jsonrpc::error_line(refusal.into())).await;
        }
    }
}
