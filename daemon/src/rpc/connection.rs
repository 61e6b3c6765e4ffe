//! One client. Three loops run side by side: one reads requests and places commands in order, one
//! awaits the answers in that order, and one writes. So a client can pipeline, and commands that
//! it sends together share a commit.

use std::collections::HashMap;
use std::sync::Arc;

use rouse_protocol::{MAX_LINE_BYTES, Refusal, RefusalCode};
use tokio::io::AsyncWriteExt;
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};
use tokio::task::JoinSet;

use super::methods::{Pending, encode};
use crate::daemon::Daemon;
use rouse_os::jsonrpc;
use rouse_os::lines::{Line, Lines};

/// Lines that have been read and have no answer yet.
const MAX_IN_FLIGHT: usize = 256;
/// Of answers that the client has not read. It may send this far ahead before it reads at all.
const MAX_UNREAD_BYTES: usize = 32 << 20;
/// Once a batch's answer is this long, its further reads are refused.
const MAX_BATCH_BYTES: usize = 64 << 20;

/// What the methods know of the connection.
pub struct Connection {
    pub daemon: Arc<Daemon>,
    pub output: Output,
    /// Its sender is dropped when the client has said all that it will.
    pub hung_up: watch::Receiver<()>,
    /// Dropping a sender ends its subscription.
    pub subscriptions: HashMap<String, oneshot::Sender<()>>,
    pub subscribed: u64,
    pub feeds: JoinSet<()>,
}

/// Each line holds a permit of its sender's until it is written, which bounds them.
pub type Output = mpsc::UnboundedSender<(Vec<u8>, OwnedSemaphorePermit)>;

struct Exchange {
    calls: Vec<(Option<String>, Pending)>,
    is_batch: bool,
}

pub async fn serve(daemon: Arc<Daemon>, socket: UnixStream) {
    let (reader, writer) = socket.into_split();
    let (output, lines) = mpsc::unbounded_channel();
    let (asked, exchanges) = mpsc::channel(MAX_IN_FLIGHT);
    tokio::join!(
        read(daemon, reader, asked, output.clone()),
        answer(exchanges, output),
        write(lines, writer)
    );
}

async fn read(
    daemon: Arc<Daemon>,
    socket: OwnedReadHalf,
    asked: mpsc::Sender<Exchange>,
    output: Output,
) {
    let (talking, hung_up) = watch::channel(());
    let (subscriptions, feeds) = (HashMap::new(), JoinSet::new());
    let mut connection =
        Connection { daemon, output, hung_up, subscriptions, subscribed: 0, feeds };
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
            let pending = async {
                let (method, params) = request?;
                connection.begin(&method, params).await
            };
            let pending = pending.await.unwrap_or_else(|error| Pending::Ready(Err(error)));
            calls.push((id.map(String::from), pending));
        }
        // `answer` takes them until this sender is gone.
        let _ = asked.send(Exchange { calls, is_batch: frame.is_batch }).await;
    }
    drop((talking, asked));
    // Subscriptions end once they have caught up.
    while connection.feeds.join_next().await.is_some() {}
}

async fn answer(mut exchanges: mpsc::Receiver<Exchange>, output: Output) {
    let room = Arc::new(Semaphore::new(MAX_UNREAD_BYTES));
    while let Some(Exchange { calls, is_batch }) = exchanges.recv().await {
        let (mut line, mut afterwards) = (Vec::new(), Vec::new());
        for (id, pending) in calls {
            let outcome = match pending {
                Pending::Ready(outcome) => outcome,
                Pending::Command(placed) => encode(placed.result().await),
                Pending::Later(_) if line.len() > MAX_BATCH_BYTES => {
                    let refusal =
                        Refusal::new(RefusalCode::LimitExceeded, "The batch's answer is too long.");
                    Err(refusal.hint("send this request by itself").into())
                }
                Pending::Later(work) => work.await,
                Pending::Then(json, go_ahead) => {
                    afterwards.push(go_ahead);
                    Ok(json)
                }
            };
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
            let permit = room.clone().acquire_many_owned(bytes).await.expect("it is never closed");
            // The client may have gone. What it asked for is done all the same.
            let _ = output.send((line, permit));
        }
        afterwards.into_iter().for_each(|go_ahead| go_ahead());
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
