//! One client. Three loops run side by side: one reads requests and submits commands in order, one
//! awaits the responses in that order, and one writes. So a client can pipeline, and commands that
//! it sends together share a commit.

use std::sync::Arc;

use rouse_api::{MAX_LINE_BYTES, Refusal, RefusalCode};
use rouse_os::jsonrpc;
use rouse_os::lines::{Line, Lines};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, watch};

use super::methods::Handler;
use super::response::{Outbox, Response, encode};
use crate::daemon::Daemon;

/// The most lines that have been read and have no response yet.
const MAX_IN_FLIGHT: usize = 256;
/// The most bytes of responses that wait for the client. It may pipeline this much before it reads.
const MAX_UNREAD_BYTES: usize = 32 << 20;
/// Once a batch's response is this long, its further reads are refused.
const MAX_BATCH_BYTES: usize = 64 << 20;

/// The requests of one line: each one's id, unless it is a notification, and its response.
struct Exchange {
    calls: Vec<(Option<String>, Response)>,
    is_batch: bool,
}

pub async fn serve(daemon: Arc<Daemon>, socket: UnixStream) {
    let (reader, writer) = socket.into_split();
    let (outbox, lines) = mpsc::unbounded_channel();
    let (in_flight, exchanges) = mpsc::channel(MAX_IN_FLIGHT);
    tracing::debug!("connected");
    tokio::join!(
        read(daemon, reader, in_flight, outbox.clone()),
        respond(exchanges, outbox),
        write(lines, writer)
    );
    tracing::debug!("disconnected");
}

async fn read(
    daemon: Arc<Daemon>,
    socket: OwnedReadHalf,
    in_flight: mpsc::Sender<Exchange>,
    outbox: Outbox,
) {
    // Dropping `connected` tells the handler that the client will send no more.
    let (connected, hung_up) = watch::channel(());
    let mut handler = Handler::new(daemon, outbox, hung_up);
    let mut lines = Lines::new(socket, MAX_LINE_BYTES);
    while let Ok(Some(line)) = lines.next().await {
        let frame = match &line {
            Line::Whole(line) if line.trim_ascii().is_empty() => continue,
            Line::Whole(line) => jsonrpc::parse(line),
            Line::TooLong(_) => Err(jsonrpc::invalid("That line is over the limit of 16 MiB.")),
        };
        let frame = frame.unwrap_or_else(|error| jsonrpc::Frame {
            calls: vec![jsonrpc::Call { id: Some("null"), request: Err(error) }],
            is_batch: false,
        });
        let mut calls = Vec::new();
        for jsonrpc::Call { id, request } in frame.calls {
            let response = async {
                let (method, params) = request?;
                handler.dispatch(&method, params).await
            };
            let response = response.await.unwrap_or_else(|error| Response::Ready(Err(error)));
            calls.push((id.map(String::from), response));
        }
        // `respond` receives until this sender is gone.
        let _ = in_flight.send(Exchange { calls, is_batch: frame.is_batch }).await;
    }
    drop((connected, in_flight));
    handler.finish().await;
}

async fn respond(mut exchanges: mpsc::Receiver<Exchange>, outbox: Outbox) {
    let capacity = Arc::new(Semaphore::new(MAX_UNREAD_BYTES));
    while let Some(Exchange { calls, is_batch }) = exchanges.recv().await {
        let (mut line, mut callbacks) = (Vec::new(), Vec::new());
        for (id, response) in calls {
            let outcome = match response {
                Response::Ready(outcome) => outcome,
                Response::Command(submitted) => encode(submitted.result().await),
                Response::Deferred(_) if line.len() > MAX_BATCH_BYTES => {
                    let refusal = Refusal::new(
                        RefusalCode::LimitExceeded,
                        "The batch's response is over the limit of 64 MiB.",
                    );
                    Err(refusal.hint("send this request by itself").into())
                }
                Response::Deferred(work) => work.await,
                Response::WithCallback(json, callback) => {
                    callbacks.push(callback);
                    Ok(json)
                }
            };
            if let Err(error) = &outcome {
                // The message is left out, since it may quote the request.
                tracing::debug!(code = error.code, "request failed");
            }
            if let Some(id) = id {
                if is_batch {
                    line.push(if line.is_empty() { b'[' } else { b',' });
                }
                jsonrpc::write_answer(&mut line, &id, outcome);
            }
        }
        if !line.is_empty() {
            line.extend(if is_batch { &b"]\n"[..] } else { b"\n" });
            let bytes = line.len().min(MAX_UNREAD_BYTES) as u32;
            let permit =
                capacity.clone().acquire_many_owned(bytes).await.expect("it is never closed");
            // The client may have gone. Its requests are carried out all the same.
            let _ = outbox.send((line, permit));
        }
        callbacks.into_iter().for_each(|callback| callback());
    }
}

async fn write(
    mut lines: mpsc::UnboundedReceiver<(Vec<u8>, OwnedSemaphorePermit)>,
    mut socket: OwnedWriteHalf,
) {
    while let Some((mut bytes, _permit)) = lines.recv().await {
        while bytes.len() < 64 << 10
            && let Ok((more, _)) = lines.try_recv()
        {
            bytes.extend(more);
        }
        if socket.write_all(&bytes).await.is_err() {
            return;
        }
    }
}
