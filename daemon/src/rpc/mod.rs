//! The control interface: JSON-RPC 2.0 on the Unix socket.

mod connection;
mod methods;
mod subscription;

use std::sync::Arc;
use std::time::Duration;

use rouse_protocol::{Refusal, RefusalCode};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixListener;
use tokio::sync::Semaphore;

use crate::daemon::Daemon;
use rouse_os::jsonrpc;

pub const MAX_CONNECTIONS: usize = 1024;
/// On one connection.
pub const MAX_SUBSCRIPTIONS: usize = 256;

pub async fn accept(daemon: Arc<Daemon>, listener: UnixListener) {
    let room = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        let mut socket = match listener.accept().await {
            Ok((socket, _)) => socket,
            Err(error) => {
                // Such as too many open files, which would fail again at once.
                tracing::warn!("can't accept a connection: {error}");
                tokio::time::sleep(Duration::from_millis(250)).await;
                continue;
            }
        };
        if let Ok(place) = room.clone().try_acquire_owned() {
            let daemon = daemon.clone();
            tokio::spawn(async move {
                connection::serve(daemon, socket).await;
                drop(place);
            });
        } else {
            let message = format!("The daemon is at its limit of {MAX_CONNECTIONS} connections.");
            let refusal = Refusal::new(RefusalCode::LimitExceeded, message)
                .hint("close some, or send all requests over one");
            // A new socket has room for this, so it does not wait.
            let _ = socket.write_all(&jsonrpc::error_line(refusal.into())).await;
        }
    }
}
