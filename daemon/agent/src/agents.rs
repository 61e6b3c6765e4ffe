//! The daemon's handle on all of its agents.

use std::sync::Arc;

use rouse_core::ThreadNo;
use rouse_core::effect::{Instruction, Reconnect};
use rouse_os::home::Home;
use tokio::runtime::Handle;
use tokio::sync::oneshot;
use tracing::Instrument;

use crate::driver::Driver;
use crate::host::Host;
use crate::table::{AgentTable, Message};

pub struct Agents {
    pub(crate) home: Home,
    /// The runtime on which the drivers run. It must have one thread.
    runtime: Handle,
    table: AgentTable,
}

impl Agents {
    pub fn new(home: Home, runtime: Handle) -> Arc<Self> {
        Arc::new(Self { home, runtime, table: AgentTable::default() })
    }

    /// Passes on an instruction for a thread that has no supervisor.
    pub fn instruct(&self, host: Arc<dyn Host>, thread: ThreadNo, instruction: Instruction) {
        self.deliver(host, thread, Message::Instruction(instruction));
    }

    pub fn instruct_supervisor(
        &self,
        host: Arc<dyn Host>,
        thread: ThreadNo,
        number: u32,
        instruction: Instruction,
    ) {
        self.deliver(host, thread, Message::Numbered(number, instruction));
    }

    /// Takes over the supervisor that an earlier daemon left.
    pub fn reconnect(&self, host: Arc<dyn Host>, reconnect: Box<Reconnect>) {
        let thread = reconnect.link.supervisor.location.thread;
        self.deliver(host, thread, Message::Reconnect(reconnect));
    }

    /// Stops speaking to the thread's supervisor.
    pub fn unlink(&self, thread: ThreadNo) {
        self.table.send(thread, [Message::Unlink]);
    }

    fn deliver(&self, host: Arc<dyn Host>, thread: ThreadNo, message: Message) {
        if !self.table.is_detached()
            && let Some(mailbox) = self.table.deliver(thread, message)
        {
            let driver = Driver::new(thread, self.home.clone(), self.table.clone(), host);
            let span = tracing::info_span!(parent: None, "agent", %thread);
            self.runtime.spawn(driver.run(mailbox).instrument(span));
        }
    }

    /// Tells those threads' agents to end, before this returns. The future resolves when they have.
    pub fn end(&self, threads: &[ThreadNo]) -> impl Future<Output = ()> + use<> {
        self.broadcast(threads, || Some(Message::End))
    }

    /// Like [`Agents::end`] for every agent, once the core takes no more reports of them.
    pub fn quit_all(&self) -> impl Future<Output = ()> + use<> {
        self.broadcast(&self.table.threads(), || Some(Message::Quit))
    }

    /// How many threads have an agent.
    pub fn count(&self) -> usize {
        self.table.threads().len()
    }

    /// Tells every supervisor to wait for the next daemon. The future resolves when they know.
    pub fn detach_all(&self) -> impl Future<Output = ()> + use<> {
        self.table.detach();
        self.broadcast(&self.table.threads(), || Some(Message::Detach))
    }

    /// Resolves when each supervisor of the last daemon has been reached, or has been tried.
    pub fn reconnected(&self) -> impl Future<Output = ()> + use<> {
        self.broadcast(&self.table.threads(), || None)
    }

    fn broadcast(
        &self,
        threads: &[ThreadNo],
        message: fn() -> Option<Message>,
    ) -> impl Future<Output = ()> + use<> {
        let send = |&thread| {
            let (barrier, passed) = oneshot::channel();
            self.table.send(thread, message().into_iter().chain([Message::Barrier(barrier)]));
            passed
        };
        let barriers: Vec<_> = threads.iter().map(send).collect();
        async {
            for passed in barriers {
                let _ = passed.await;
            }
        }
    }

    /// Finds the thread whose live agent is calling a tool with `token`.
    pub fn caller(&self, token: &str) -> Option<ThreadNo> {
        let thread = self.table.token_owner(&blake3::hash(token.as_bytes()))?;
        self.table.send(thread, [Message::ToolCalled]);
        Some(thread)
    }

    /// Applies a new config, which keeps at most `max_idle` agents idle.
    pub fn reconfigure(&self, max_idle: u32) {
        self.table.evict_idle(max_idle);
        for thread in self.table.threads() {
            self.table.send(thread, [Message::Reconfigured]);
        }
    }
}
