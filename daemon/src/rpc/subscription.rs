//! A subscription is a cursor on the stored log. So it misses nothing, however slowly it is read,
//! and holds no more in memory than the piece that is being sent.

use std::sync::Arc;
use std::time::Duration;

use rouse_core::ThreadNo;
use rouse_core::read::Reader;
use rouse_protocol::method::{Done, Subscribe, Subscription};
use rouse_protocol::{EVENT_METHOD, Refusal, RefusalCode, RpcError};
use tokio::sync::{Semaphore, oneshot, watch};

use super::MAX_SUBSCRIPTIONS;
use super::connection::{Connection, Output};
use super::methods::Pending;
use crate::daemon::Daemon;
use rouse_os::jsonrpc::{error_line, to_json};

/// How much of the log is read before other work gets its turn.
const PIECE_BYTES: usize = 128 << 10;
const STORE_RETRY: Duration = Duration::from_millis(500);

struct Cursor {
    /// What each notification begins with.
    prefix: String,
    thread: Option<ThreadNo>,
    after: u64,
}

impl Connection {
    pub async fn subscribe(&mut self, ask: Subscribe) -> Result<Pending, RpcError> {
        while self.feeds.try_join_next().is_some() {}
        self.subscriptions.retain(|_, feed| !feed.is_closed());
        if self.subscriptions.len() >= MAX_SUBSCRIPTIONS {
            let message = format!("A connection can have {MAX_SUBSCRIPTIONS} subscriptions.");
            let hint =
                "end one with orchestration.unsubscribe, or subscribe to all threads at once";
            return Err(Refusal::new(RefusalCode::LimitExceeded, message).hint(hint).into());
        }
        // It may name a thread that the request before it makes. A failing disk is no obstacle.
        let _ = self.daemon.engine.decide(|_| Ok(())).await;
        let latest = *self.daemon.engine.committed().borrow();
        let after = ask.after_sequence.unwrap_or(latest);
        if after > latest {
            let message = format!("The latest event is {latest}, so there is none after {after}.");
            let hint = "this is another store, or a restored one: read the projections anew";
            return Err(Refusal::new(RefusalCode::InvalidValue, message).hint(hint).into());
        }
        let thread = self.daemon.glance(|reader| {
            check_kept(reader, after)?;
            ask.thread_id.map(|id| reader.tables.thread_no(&id)).transpose()
        })?;

        self.subscribed += 1;
        let id = format!("s{}", self.subscribed);
        let prefix = format!(
            r#"{{"jsonrpc":"2.0","method":"{EVENT_METHOD}","params":{{"subscription":"{id}","#
        );
        let cursor = Cursor { prefix, thread, after };
        let feed = cursor.feed(self.daemon.clone(), self.output.clone(), self.hung_up.clone());
        let ((go_ahead, answered), (keep, dropped)) = (oneshot::channel(), oneshot::channel());
        self.feeds.spawn(async {
            if answered.await.is_ok() {
                tokio::select! { biased; _ = dropped => {}, () = feed => {} }
            }
        });
        self.subscriptions.insert(id.clone(), keep);
        let result = to_json(&Subscription { subscription: id });
        Ok(Pending::Then(result, Box::new(|| _ = go_ahead.send(()))))
    }

    /// One that has ended already is no error.
    pub fn unsubscribe(&mut self, ask: &Subscription) -> Result<Pending, RpcError> {
        self.subscriptions.remove(&ask.subscription);
        Ok(Pending::Ready(Ok(to_json(&Done {}))))
    }
}

impl Cursor {
    async fn feed(mut self, daemon: Arc<Daemon>, output: Output, mut hung_up: watch::Receiver<()>) {
        let mut committed = daemon.engine.committed();
        let one_piece = Arc::new(Semaphore::new(1));
        loop {
            let permit = one_piece.clone().acquire_owned().await.expect("it is never closed");
            let latest = tokio::select! {
                biased;
                Ok(latest) = committed.wait_for(|&latest| latest > self.after) => *latest,
                _ = hung_up.changed() => return,
            };
            let lines = match daemon.glance(|reader| self.read(reader, latest)) {
                Ok((lines, after)) => {
                    self.after = after;
                    lines
                }
                Err(refusal) if refusal.code == RefusalCode::CursorExpired => {
                    return drop(output.send((error_line(refusal.into()), permit)));
                }
                Err(_) if hung_up.has_changed().is_err() => return,
                Err(_) => {
                    tokio::time::sleep(STORE_RETRY).await;
                    continue;
                }
            };
            if output.is_closed() || (!lines.is_empty() && output.send((lines, permit)).is_err()) {
                return;
            }
            tokio::task::yield_now().await;
        }
    }

    /// The next notifications, and how far that has come.
    fn read(&self, reader: &Reader, latest: u64) -> Result<(Vec<u8>, u64), Refusal> {
        check_kept(reader, self.after)?;
        let (mut lines, mut after, mut bytes) = (Vec::new(), self.after, 0);
        for page in reader.tables.log_after(after).take_while(|page| page.last <= latest) {
            let is_wanted = |thread| self.thread.is_none() || thread == self.thread;
            for event in page.entries().filter(|it| it.sequence > after && is_wanted(it.thread)) {
                let fields = event.json.get(1..).unwrap_or_default();
                [self.prefix.as_bytes(), fields, b"}\n"]
                    .iter()
                    .for_each(|part| lines.extend(*part));
            }
            (after, bytes) = (page.last, bytes + page.bytes());
            if bytes >= PIECE_BYTES {
                break;
            }
        }
        if after == self.after {
            return Err(Refusal::new(RefusalCode::StoreUnavailable, "The log has a gap."));
        }
        Ok((lines, after))
    }
}

fn check_kept(reader: &Reader, after: u64) -> Result<(), Refusal> {
    let oldest = reader.globals().pruned_through + 1;
    if after.saturating_add(1) >= oldest {
        return Ok(());
    }
    let message = format!("The events before {oldest} have been pruned.");
    let refusal = Refusal::new(RefusalCode::CursorExpired, message)
        .hint("read the projections anew, and subscribe from their sequence");
    Err(Refusal { oldest_sequence: Some(oldest), ..refusal })
}
