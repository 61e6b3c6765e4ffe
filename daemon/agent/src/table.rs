//! The state that all drivers share: their mailboxes, which of them are idle, and their tokens.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use rouse_core::ThreadNo;
use rouse_core::effect::{Instruction, Reconnect};
use rouse_link::Status;
use rouse_os::lock;
use tokio::sync::{mpsc, oneshot};

use crate::driver::Started;

/// The channel has no limit of its own. A driver reads it before its agent's output, and each
/// message either answers that output or stands for something that the core limits.
pub type Mailbox = mpsc::UnboundedReceiver<Message>;

pub enum Message {
    /// From before the thread had a supervisor.
    Instruction(Instruction),
    Numbered(u32, Instruction),
    /// A supervisor has been started for a turn.
    Supervise(Box<Started>),
    Reconnect(Box<Reconnect>),
    /// The core has forgotten the thread's supervisor.
    Unlink,
    /// The agent called one of Rouse's tools, which shows that it has its prompt.
    ToolCalled,
    /// Too many agents are idle, so this one is to end.
    Evict,
    /// The config has changed.
    Reconfigured,
    /// The agent is to end, and its turn to be reported as interrupted.
    End,
    /// The agent is to end. The core takes no more reports of it.
    Quit,
    /// The daemon restarts, and leaves a supervisor to the next one.
    Detach,
    /// The driver drops the sender once all earlier messages have had their effect.
    Barrier(oneshot::Sender<()>),
}

#[derive(Clone, Default)]
pub struct AgentTable(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    mailboxes: HashMap<ThreadNo, mpsc::UnboundedSender<Message>>,
    /// The threads whose agents can be ended now and resumed later, longest idle first.
    idle: VecDeque<ThreadNo>,
    /// The hash of each live agent's token. The daemon keeps no token itself.
    tokens: HashMap<ThreadNo, blake3::Hash>,
    /// The daemon is restarting, so no agent may start or be ended.
    is_detached: bool,
}

impl AgentTable {
    /// Returns a new mailbox if `message` is work for a thread that has no driver. The caller must
    /// then spawn one.
    pub fn deliver(&self, thread: ThreadNo, message: Message) -> Option<Mailbox> {
        let mut entries = lock(&self.0);
        let mut created = None;
        if matches!(
            message,
            Message::Instruction(Instruction::Start(_))
                | Message::Numbered(_, Instruction::Start(_))
                | Message::Reconnect(_)
        ) {
            entries.idle.retain(|&other| other != thread);
            if entries.mailboxes.get(&thread).is_none_or(|sender| sender.is_closed()) {
                let (sender, mailbox) = mpsc::unbounded_channel();
                entries.mailboxes.insert(thread, sender);
                created = Some(mailbox);
            }
        }
        entries.send(thread, message);
        created
    }

    pub fn detach(&self) {
        lock(&self.0).is_detached = true;
    }

    pub fn is_detached(&self) -> bool {
        lock(&self.0).is_detached
    }

    /// Sends the messages with no other between them.
    pub fn send(&self, thread: ThreadNo, messages: impl IntoIterator<Item = Message>) {
        let entries = lock(&self.0);
        messages.into_iter().for_each(|message| entries.send(thread, message));
    }

    /// The threads that have a driver.
    pub fn threads(&self) -> Vec<ThreadNo> {
        lock(&self.0).mailboxes.keys().copied().collect()
    }

    /// Removes the thread's driver, unless a message has just come for it. Returns whether it did.
    pub fn remove_if_drained(&self, thread: ThreadNo, mailbox: &Mailbox) -> bool {
        let mut entries = lock(&self.0);
        mailbox.is_empty() && entries.mailboxes.remove(&thread).is_some()
    }

    /// Records what a thread's agent can do, and keeps the idle ones within `max_idle`.
    pub fn set_status(&self, thread: ThreadNo, status: Status, max_idle: u32) {
        let mut entries = lock(&self.0);
        entries.idle.retain(|&other| other != thread);
        entries.idle.extend(status.is_idle.then_some(thread));
        match status.token_hash {
            Some(hash) => entries.tokens.insert(thread, hash.into()),
            None => entries.tokens.remove(&thread),
        };
        drop(entries);
        self.evict_idle(max_idle);
    }

    /// Evicts the agents that have been idle longest, until at most `max_idle` are left.
    pub fn evict_idle(&self, max_idle: u32) {
        let mut entries = lock(&self.0);
        while entries.idle.len() > max_idle as usize
            && let Some(thread) = entries.idle.pop_front()
        {
            entries.send(thread, Message::Evict);
        }
    }

    pub fn token_owner(&self, hash: &blake3::Hash) -> Option<ThreadNo> {
        lock(&self.0).tokens.iter().find(|(_, known)| *known == hash).map(|(&thread, _)| thread)
    }
}

impl Entries {
    /// A thread with no driver has no agent, so a message for it is dropped.
    fn send(&self, thread: ThreadNo, message: Message) {
        if let Some(sender) = self.mailboxes.get(&thread) {
            let _ = sender.send(message);
        }
    }
}
