//! A subscription is a cursor on the stored log. So it misses nothing, however slowly it is read,
//! and holds no more in memory than the chunk that is being sent.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use rouse_api::method::{Done, Subscribe, Subscription};
use rouse_api::{EVENT_METHOD, Refusal, RefusalCode, RpcError};
use rouse_core::ThreadNo;
use rouse_core::read::Reader;
use rouse_os::jsonrpc::{error_line, to_json};
use tokio::sync::{Semaphore, oneshot, watch};
use tokio::task::JoinSet;

use super::response::{Outbox, Response};
use crate::daemon::Daemon;

/// The most subscriptions on one connection.
pub const MAX_SUBSCRIPTIONS: usize = 256;
/// How much of the log is read before other work gets its turn.
const CHUNK_BYTES: usize = 128 << 10;
const STORE_RETRY: Duration = Duration::from_millis(500);

struct Cursor {
    /// What each notification begins with.
    prefix: String,
    thread: Option<ThreadNo>,
    after: u64,
}

/// The subscriptions of one connection.
pub struct Subscriptions {
    daemon: Arc<Daemon>,
    outbox: Outbox,
    hung_up: watch::Receiver<()>,
    /// The subscriptions by id. Dropping a sender ends its subscription.
    active: HashMap<String, oneshot::Sender<()>>,
    last_id: u64,
    tasks: JoinSet<()>,
}

impl Subscriptions {
    pub fn new(daemon: Arc<Daemon>, outbox: Outbox, hung_up: watch::Receiver<()>) -> Self {
        Self { daemon, outbox, hung_up, active: HashMap::new(), last_id: 0, tasks: JoinSet::new() }
    }

    /// Waits until every subscription has ended.
    pub async fn join(mut self) {
        while self.tasks.join_next().await.is_some() {}
    }

    pub async fn subscribe(&mut self, params: Subscribe) -> Result<Response, RpcError> {
        while self.tasks.try_join_next().is_some() {}
        self.active.retain(|_, cancel| !cancel.is_closed());
        if self.active.len() >= MAX_SUBSCRIPTIONS {
            let message =
                format!("A connection can have at most {MAX_SUBSCRIPTIONS} subscriptions.");
            let hint =
                "end one with orchestration.unsubscribe, or subscribe to all threads at once";
            return Err(Refusal::new(RefusalCode::LimitExceeded, message).hint(hint).into());
        }
        // The thread may be made by a command that is still in the inbox. A subscription works
        // while commits fail, so an error is ignored.
        let _ = self.daemon.engine.barrier().await;
        let latest = *self.daemon.engine.committed().borrow();
        let after = params.after_sequence.unwrap_or(latest);
        if after > latest {
            let message = format!("The latest event is {latest}, so there is none after {after}.");
            let hint = "this is another store, or a restored one: read the projections again";
            return Err(Refusal::new(RefusalCode::InvalidValue, message).hint(hint).into());
        }
        let thread = self.daemon.read(|reader| {
            check_retained(reader, after)?;
            params.thread_id.map(|id| reader.tables.thread_no(&id)).transpose()
        })?;

        self.last_id += 1;
        let id = format!("s{}", self.last_id);
        let prefix = format!(
            r#"{{"jsonrpc":"2.0","method":"{EVENT_METHOD}","params":{{"subscription":"{id}","#
        );
        tracing::debug!(id, ?thread, after, "subscribed");
        let cursor = Cursor { prefix, thread, after };
        let feed = cursor.feed(self.daemon.clone(), self.outbox.clone(), self.hung_up.clone());
        // No event may be written before the response that names the subscription.
        let ((start, started), (cancel, cancelled)) = (oneshot::channel(), oneshot::channel());
        self.tasks.spawn(async {
            if started.await.is_ok() {
                tokio::select! { biased; _ = cancelled => {}, () = feed => {} }
            }
        });
        self.active.insert(id.clone(), cancel);
        let result = to_json(&Subscription { subscription: id });
        Ok(Response::WithCallback(result, Box::new(|| _ = start.send(()))))
    }

    /// Ends a subscription. It is no error if that has ended already.
    pub fn unsubscribe(&mut self, params: &Subscription) -> Result<Response, RpcError> {
        self.active.remove(&params.subscription);
        Ok(Response::Ready(Ok(to_json(&Done {}))))
    }
}

impl Cursor {
    async fn feed(mut self, daemon: Arc<Daemon>, outbox: Outbox, mut hung_up: watch::Receiver<()>) {
        let mut committed = daemon.engine.committed();
        let one_chunk = Arc::new(Semaphore::new(1));
        loop {
            let permit = one_chunk.clone().acquire_owned().await.expect("it is never closed");
            let latest = tokio::select! {
                biased;
                Ok(latest) = committed.wait_for(|&latest| latest > self.after) => *latest,
                _ = hung_up.changed() => return,
            };
            if self.thread.is_some_and(|no| daemon.engine.is_quiet_after(no, self.after)) {
                self.after = latest;
                continue;
            }
            let lines = match daemon.read(|reader| self.read(reader, latest)) {
                Ok((lines, after)) => {
                    self.after = after;
                    lines
                }
                Err(refusal) if refusal.code == RefusalCode::CursorExpired => {
                    return drop(outbox.send((error_line(refusal.into()), permit)));
                }
                Err(_) if hung_up.has_changed().is_err() => return,
                Err(refusal) => {
                    tracing::debug!(
                        after = self.after,
                        "a subscription can't read the log: {refusal}"
                    );
                    tokio::time::sleep(STORE_RETRY).await;
                    continue;
                }
            };
            if outbox.is_closed() || (!lines.is_empty() && outbox.send((lines, permit)).is_err()) {
                return;
            }
            tokio::task::yield_now().await;
        }
    }

    /// Returns the next notifications, and the last sequence that they cover.
    fn read(&self, reader: &Reader, latest: u64) -> Result<(Vec<u8>, u64), Refusal> {
        check_retained(reader, self.after)?;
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
            if bytes >= CHUNK_BYTES {
                break;
            }
        }
        if after == self.after {
            return Err(Refusal::new(
                RefusalCode::StoreUnavailable,
                format!("The event log has a gap after {after}."),
            ));
        }
        Ok((lines, after))
    }
}

fn check_retained(reader: &Reader, after: u64) -> Result<(), Refusal> {
    let oldest = reader.globals().pruned_through + 1;
    if after.saturating_add(1) >= oldest {
        return Ok(());
    }
    let message = format!("The events before {oldest} have been pruned.");
    let refusal = Refusal::new(RefusalCode::CursorExpired, message)
        .hint("read the projections again, and subscribe from their sequence");
    Err(Refusal { oldest_sequence: Some(oldest), ..refusal })
}
