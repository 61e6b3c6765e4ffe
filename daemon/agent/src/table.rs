//! The state that all actors share: their mailboxes, which of them are idle, and their tokens.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};

use rouse_core::ThreadNo;
use rouse_core::effect::Instruction;
use rouse_os::lock;
use tokio::sync::{mpsc, oneshot};

/// The channel has no limit of its own. An actor reads it before its agent's output, and each
/// message either answers that output or stands for something that the core limits.
pub type Mailbox = mpsc::UnboundedReceiver<Message>;

pub enum Message {
    Instruction(Instruction),
    /// The agent called one of Rouse's tools, which shows that it has its prompt.
    ToolCalled,
    /// Too many agents are idle, so this one is to end.
    Evict,
    /// The actor drops the sender once it has handled all earlier messages.
    Barrier(#[expect(dead_code)] oneshot::Sender<()>),
}

#[derive(Clone, Default)]
pub struct AgentTable(Arc<Mutex<Entries>>);

#[derive(Default)]
struct Entries {
    mailboxes: HashMap<ThreadNo, mpsc::UnboundedSender<Message>>,
    /// The threads whose agents can be ended now and resumed later, longest idle first.
    idle: VecDeque<ThreadNo>,
    /// The owner of each live agent's token, by its hash. The daemon keeps no token itself.
    tokens: HashMap<blake3::Hash, ThreadNo>,
}

/// Binds a token to a thread until this is dropped.
pub struct TokenGuard {
    table: AgentTable,
    hash: blake3::Hash,
}

impl AgentTable {
    /// Returns a new mailbox if `instruction` starts a turn in a thread that has no actor. The
    /// caller must then spawn one.
    pub fn instruct(&self, thread: ThreadNo, instruction: Instruction) -> Option<Mailbox> {
        let mut entries = lock(&self.0);
        let mut created = None;
        if matches!(instruction, Instruction::Start(_)) {
            entries.idle.retain(|&other| other != thread);
            if entries.mailboxes.get(&thread).is_none_or(|sender| sender.is_closed()) {
                let (sender, mailbox) = mpsc::unbounded_channel();
                entries.mailboxes.insert(thread, sender);
                created = Some(mailbox);
            }
        }
        entries.send(thread, Message::Instruction(instruction));
        created
    }

    /// Sends the messages with no other between them.
    pub fn send(&self, thread: ThreadNo, messages: impl IntoIterator<Item = Message>) {
        let entries = lock(&self.0);
        messages.into_iter().for_each(|message| entries.send(thread, message));
    }

    /// The threads that have an actor.
    pub fn threads(&self) -> Vec<ThreadNo> {
        lock(&self.0).mailboxes.keys().copied().collect()
    }

    /// Removes the thread's actor, unless a message has just come for it. Returns whether it did.
    pub fn remove_if_drained(&self, thread: ThreadNo, mailbox: &Mailbox) -> bool {
        let mut entries = lock(&self.0);
        mailbox.is_empty() && entries.mailboxes.remove(&thread).is_some()
    }

    pub fn set_idle(&self, thread: ThreadNo, is_idle: bool) {
        let idle = &mut lock(&self.0).idle;
        idle.retain(|&other| other != thread);
        idle.extend(is_idle.then_some(thread));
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

    pub fn register_token(&self, hash: blake3::Hash, thread: ThreadNo) -> TokenGuard {
        lock(&self.0).tokens.insert(hash, thread);
        TokenGuard { table: self.clone(), hash }
    }

    pub fn token_owner(&self, hash: &blake3::Hash) -> Option<ThreadNo> {
        lock(&self.0).tokens.get(hash).copied()
    }
}

impl Entries {
    /// A thread with no actor has no agent, so a message for it is dropped.
    fn send(&self, thread: ThreadNo, message: Message) {
        if let Some(sender) = self.mailboxes.get(&thread) {
            let _ = sender.send(message);
        }
    }
}

impl Drop for TokenGuard {
    fn drop(&mut self) {
        lock(&self.table.0).tokens.remove(&self.hash);
    }
}
