//! The daemon's handle on all of its agents.

use std::sync::Arc;

use rouse_core::ThreadNo;
use rouse_core::effect::Instruction;
use rouse_os::home::Home;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tracing::Instrument;

use crate::actor::Actor;
use crate::host::Host;
use crate::table::{AgentTable, Message};

pub struct Agents {
    pub(crate) home: Home,
    /// The runtime on which the actors run.
    runtime: Handle,
    table: AgentTable,
}

impl Agents {
    pub fn new(home: Home, runtime: Handle) -> Arc<Self> {
        Arc::new(Self { home, runtime, table: AgentTable::default() })
    }

    /// Passes `instruction` to the thread's actor. A `Start` spawns one if there is none.
    pub fn instruct(&self, host: Arc<dyn Host>, thread: ThreadNo, instruction: Instruction) {
        if let Some(mailbox) = self.table.instruct(thread, instruction) {
            let actor = Actor::new(thread, self.home.clone(), self.table.clone(), host);
            let span = tracing::info_span!(parent: None, "agent", %thread);
            self.runtime.spawn(actor.run(mailbox).instrument(span));
        }
    }

    /// Tells those threads' agents to end, before this returns. The future resolves when they have.
    pub fn end(&self, threads: &[ThreadNo]) -> impl Future<Output = ()> + use<> {
        let end = |&thread| {
            let (barrier, ended) = oneshot::channel();
            self.table
                .send(thread, [Message::Instruction(Instruction::End), Message::Barrier(barrier)]);
            ended
        };
        let ended: Vec<_> = threads.iter().map(end).collect();
        async {
            for ended in ended {
                let _ = ended.await;
            }
        }
    }

    pub fn end_all(&self) -> impl Future<Output = ()> + use<> {
        self.end(&self.table.threads())
    }

    /// Finds the thread whose live agent is calling a tool with `token`.
    pub fn caller(&self, token: &str) -> Option<ThreadNo> {
        let thread = self.table.token_owner(&blake3::hash(token.as_bytes()))?;
        self.table.send(thread, [Message::ToolCalled]);
        Some(thread)
    }

    /// Ends the agents that have been idle longest, until at most `max_idle` are left.
    pub fn evict_idle(&self, max_idle: u32) {
        self.table.evict_idle(max_idle);
    }
}
