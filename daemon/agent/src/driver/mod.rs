//! The daemon's task for one thread's agent.
//!
//! A turn of a thread with no supervisor goes to an actor in the daemon. If its provider turns out
//! to have a process, a supervisor is started and takes the turn over. The driver then keeps the
//! link until that supervisor has ended.

mod calls;
mod connect;
mod link;
mod local;

use std::sync::Arc;

use rouse_core::effect::{Reconnect, Start};
use rouse_core::model::{Link, Supervisor};
use rouse_core::{Output, ThreadNo, input};
use rouse_link::{Connection, Status, Up};
use rouse_os::home::Home;

use self::link::Linked;
use crate::actor::{self, ActorHandle};
use crate::host::{Host, Prepared};
use crate::table::{AgentTable, Mailbox, Message};

pub struct Driver {
    context: Arc<Context>,
    actor: ActorHandle,
}

/// What the parts of a driver share.
struct Context {
    thread: ThreadNo,
    home: Home,
    table: AgentTable,
    host: Arc<dyn Host>,
}

/// A new supervisor that has greeted, and the turn that it was started for.
pub struct Started {
    supervisor: Supervisor,
    connection: Connection<Up>,
    start: Arc<Start>,
    prepared: Prepared,
}

impl Driver {
    pub fn new(thread: ThreadNo, home: Home, table: AgentTable, host: Arc<dyn Host>) -> Self {
        let context = Arc::new(Context { thread, home, table, host });
        Self { context, actor: ActorHandle::default() }
    }

    /// Returns once the thread has no actor, no supervisor and no message.
    pub async fn run(mut self, mut mailbox: Mailbox) {
        let Context { thread, table, .. } = &*self.context.clone();
        while self.actor.is_running() || !table.remove_if_drained(*thread, &mailbox) {
            tokio::select! {
                biased;
                Some(message) = mailbox.recv() => {
                    if let Some(linked) = self.on_message(message).await {
                        linked.run(&mut mailbox).await;
                        self.context.set_status(Status::default());
                    }
                }
                () = self.actor.join() => {}
            }
        }
    }

    /// Returns the link, if the thread now has a supervisor.
    async fn on_message(&mut self, message: Message) -> Option<Box<Linked>> {
        match message {
            Message::Instruction(instruction) => self.actor.instruct(&self.context, instruction),
            Message::ToolCalled => self.actor.send(actor::Message::ToolCalled),
            Message::Evict => self.actor.send(actor::Message::Evict),
            Message::End | Message::Quit => self.actor.end().await,
            Message::Supervise(started) => return self.supervise(*started).await,
            Message::Reconnect(reconnect) => {
                return Some(Linked::inherit(self.context.clone(), *reconnect).into());
            }
            // The core repeats what a supervisor that has ended did not take.
            Message::Numbered(..) | Message::Unlink => {}
            Message::Reconfigured | Message::Detach | Message::Barrier(_) => {}
        }
        None
    }

    async fn supervise(&mut self, started: Started) -> Option<Box<Linked>> {
        let Started { supervisor, connection, start, prepared } = started;
        let (turn, start) = (start.turn, Box::new(Start::clone(&start)));
        let input = input::SupervisorStarted { supervisor: supervisor.clone(), start };
        // If the turn has ended meanwhile, the supervisor exits as its first stream is dropped.
        let Output::SupervisorStarted(true) =
            self.context.host.clone().record(input.into()).await?
        else {
            return None;
        };
        self.actor.send(actor::Message::Leave);
        self.actor.join().await;
        let (link, instructions) = (Link::new(supervisor), Vec::new());
        let state = Reconnect { link, instructions, is_unwanted: false };
        Some(Linked::begin(self.context.clone(), state, connection, (turn, prepared)).into())
    }
}

impl Context {
    fn set_status(&self, status: Status) {
        self.table.set_status(self.thread, status, self.host.limits().max_idle_agents);
    }
}
