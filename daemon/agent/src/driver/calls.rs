//! Answers a supervisor's calls. Each acts on the link's own thread, whatever the supervisor says.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use rouse_api::{Failure, tools};
use rouse_core::effect::{Start, Turn};
use rouse_link::{Bytes, Reply};
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tracing::Instrument;

use super::Context;
use crate::host::{BoxFuture, Cancelled, Prepared, ToolRequest, parse_arguments};

/// More than a supervisor allows its agent and its plugin together.
const MAX_CALLS: usize = 1024;
/// The arguments of all the tool calls that are running.
const MAX_ARGUMENT_BYTES: usize = 32 << 20;

#[derive(Default)]
pub struct Calls {
    /// Each task's result has its serial number.
    tasks: JoinSet<(u64, Reply)>,
    tasks_made: u64,
    /// Each running tool call holds its arguments' size, until it has ended.
    sizes: Vec<Weak<usize>>,
    /// The calls that are waited for, by serial number. Dropping a sender cancels its call.
    open: HashMap<u64, (u64, oneshot::Sender<Cancelled>)>,
    /// It outlives a stream, since a project's setup can take long.
    preparation: Option<Preparation>,
}

struct Preparation {
    turn: Turn,
    stage: Stage,
    /// The number of the call that waits for it, and whether that needs the plugin's component.
    asker: Option<(u64, bool)>,
}

enum Stage {
    Running(BoxFuture<Result<Prepared, Failure>>),
    Done(Box<Result<Prepared, Failure>>),
}

impl Calls {
    /// Begins with a turn that has been prepared.
    pub fn with(turn: Turn, prepared: Prepared) -> Self {
        let stage = Stage::Done(Ok(prepared).into());
        let preparation = Some(Preparation { turn, stage, asker: None });
        Self {
            tasks: JoinSet::new(),
            tasks_made: 0,
            sizes: Vec::new(),
            open: HashMap::new(),
            preparation,
        }
    }

    pub fn is_full(&self) -> bool {
        self.tasks.len() >= MAX_CALLS
    }

    pub fn prepare(&mut self, context: &Context, number: u64, start: &Start, needs_wasm: bool) {
        self.preparation.take_if(|it| it.turn != start.turn);
        let preparation = self.preparation.get_or_insert_with(|| Preparation {
            turn: start.turn,
            stage: Stage::Running(context.host.clone().prepare(start.clone().into())),
            asker: None,
        });
        preparation.asker = Some((number, needs_wasm));
    }

    /// The turn has begun or ended.
    pub fn forget_preparation(&mut self, turn: Turn) {
        self.preparation.take_if(|it| it.turn == turn);
    }

    pub fn handover(&mut self, context: &Context, number: u64, start: &Start) {
        let handover = context.host.clone().handover(Arc::new(start.clone()));
        self.spawn(number, |_| async { Reply::Handover(handover.await) });
    }

    /// `id` is the same for each repeat of the call, so that it has its effect once.
    pub fn tool(&mut self, context: &Context, number: u64, id: String, name: String, json: String) {
        let (host, thread) = (context.host.clone(), context.thread);
        self.sizes.retain(|size| size.strong_count() > 0);
        let running: usize = self.sizes.iter().filter_map(Weak::upgrade).map(|size| *size).sum();
        if running + json.len() > MAX_ARGUMENT_BYTES {
            let busy = "Too many large calls are running. Try again when they have ended.";
            let refusal = Reply::Tool(tools::failure("limit_exceeded", busy.into()));
            return self.spawn(number, |_| async { refusal });
        }
        let size = Arc::new(json.len());
        self.sizes.push(Arc::downgrade(&size));
        self.spawn(number, |cancelled| async move {
            let _size = size;
            let (id, arguments) = (Some(id), parse_arguments(json));
            let request = ToolRequest { name, arguments, id, cancelled };
            Reply::Tool(host.call_tool(thread, request).await)
        });
    }

    fn spawn<F>(&mut self, number: u64, work: impl FnOnce(BoxFuture<Cancelled>) -> F)
    where
        F: Future<Output = Reply> + Send + 'static,
    {
        self.tasks_made += 1;
        let (serial, (cancel, cancelled)) = (self.tasks_made, oneshot::channel());
        let work = work(Box::pin(async { cancelled.await.unwrap_or(Cancelled::ByCut) }));
        self.open.insert(serial, (number, cancel));
        self.tasks.spawn(async move { (serial, work.await) }.in_current_span());
    }

    pub fn cancel(&mut self, number: u64) {
        for (_, (_, cancel)) in self.open.extract_if(|_, (open, _)| *open == number) {
            let _ = cancel.send(Cancelled::ByAgent);
        }
    }

    /// The stream has ended. The agent may stop waiting before there is another, and a result that
    /// nobody reads must not count as read.
    pub fn cancel_all(&mut self) {
        self.open.clear();
        self.preparation.iter_mut().for_each(|it| it.asker = None);
    }

    /// Stops the calls where they are, so that the next daemon finds what they wait for.
    pub async fn abort_all(&mut self) {
        self.tasks.shutdown().await;
    }

    /// Waits for a call's number and its reply. This is cancel safe.
    pub async fn next(&mut self) -> (u64, Reply) {
        loop {
            tokio::select! {
                Some(reply) = async { self.preparation.as_mut()?.reply().await } => return reply,
                Some(joined) = self.tasks.join_next() => {
                    let (serial, reply) =
                        joined.unwrap_or_else(|it| std::panic::resume_unwind(it.into_panic()));
                    if let Some((number, _)) = self.open.remove(&serial) {
                        return (number, reply);
                    }
                }
                else => std::future::pending().await,
            }
        }
    }
}

impl Drop for Calls {
    /// A cancelled tool call has things to undo, so it runs to its end.
    fn drop(&mut self) {
        self.tasks.detach_all();
    }
}

impl Preparation {
    async fn reply(&mut self) -> Option<(u64, Reply)> {
        if let Stage::Running(running) = &mut self.stage {
            self.stage = Stage::Done(running.await.into());
        }
        let Stage::Done(result) = &self.stage else { return None };
        let (number, needs_wasm) = self.asker.take()?;
        let setup = Result::as_ref(result).map_err(Clone::clone).map(|prepared| {
            let spec = prepared.spec.as_ref().ok().filter(|_| needs_wasm);
            let wasm = spec.map(|spec| Bytes(spec.code().wasm[..].into()));
            Box::new(rouse_link::Setup { wasm, ..prepared.setup() })
        });
        Some((number, Reply::Prepare(setup)))
    }
}
