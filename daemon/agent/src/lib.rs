//! Runs agents. Each thread that has one has a task of its own, an [`actor`], which takes the core's
//! instructions and reports back. Nothing here knows any agent's protocol: that is the plugin's.

mod actor;
mod check;
mod host;
mod outbox;
pub mod process;
mod session;
mod translate;
mod turn;

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard};

use rouse_core::ThreadNo;
use rouse_core::effect::Instruction;
use tokio::sync::{mpsc, oneshot};

pub use self::check::check;
pub use self::host::{BoxFuture, Host, Prepared};
use rouse_os::home::Home;
use rouse_os::lock;
use rouse_os::random;
use tokio::runtime::Handle;

pub struct Agents {
    home: Home,
    /// Runs the actors.
    runtime: Handle,
    roll: Mutex<Roll>,
}

#[derive(Default)]
struct Roll {
    /// An actor reads its mail before its agent's output, and each piece answers that output or
    /// stands for something that the core limits. That is what bounds these.
    mailboxes: HashMap<ThreadNo, mpsc::UnboundedSender<Mail>>,
    /// Those that could be ended and resumed later, longest idle first.
    idle: VecDeque<ThreadNo>,
    /// By the hash of each live agent's token.
    tokens: HashMap<blake3::Hash, ThreadNo>,
}

enum Mail {
    Instruction(Instruction),
    /// The agent has called one of Rouse's tools, so it has its prompt.
    Sign,
    /// Too many are idle.
    Evict,
    /// Dropped once all earlier mail has been dealt with.
    Marker(#[expect(dead_code)] oneshot::Sender<()>),
}

impl Agents {
    pub fn new(home: Home, runtime: Handle) -> Arc<Self> {
        Arc::new(Self { home, runtime, roll: Mutex::default() })
    }

    pub fn instruct(self: &Arc<Self>, host: Arc<dyn Host>, no: ThreadNo, instruction: Instruction) {
        let mut roll = self.roll();
        if matches!(instruction, Instruction::Start(_)) {
            roll.idle.retain(|&other| other != no);
            if roll.mailboxes.get(&no).is_none_or(|mailbox| mailbox.is_closed()) {
                let (mailbox, mail) = mpsc::unbounded_channel();
                roll.mailboxes.insert(no, mailbox);
                self.runtime.spawn(actor::run(self.clone(), host, no, mail));
            }
        }
        roll.send(no, Mail::Instruction(instruction));
    }

    /// Tells those threads' agents to end, at once. The future resolves when they have.
    pub fn end(&self, threads: &[ThreadNo]) -> impl Future<Output = ()> + use<> {
        let roll = self.roll();
        let ended = threads.iter().map(|&no| {
            let (marker, ended) = oneshot::channel();
            roll.send(no, Mail::Instruction(Instruction::End));
            roll.send(no, Mail::Marker(marker));
            ended
        });
        let ended: Vec<_> = ended.collect();
        async {
            for ended in ended {
                let _ = ended.await;
            }
        }
    }

    pub fn end_all(&self) -> impl Future<Output = ()> + use<> {
        let threads: Vec<ThreadNo> = self.roll().mailboxes.keys().copied().collect();
        self.end(&threads)
    }

    /// The thread whose live agent was given `token`, and is now calling a tool with it.
    pub fn caller(&self, token: &str) -> Option<ThreadNo> {
        let roll = self.roll();
        let no = *roll.tokens.get(&blake3::hash(token.as_bytes()))?;
        roll.send(no, Mail::Sign);
        Some(no)
    }

    /// Ends the agents that have been idle longest, until no more than `limit` are.
    pub fn keep_warm(&self, limit: u32) {
        let mut roll = self.roll();
        while roll.idle.len() > limit as usize
            && let Some(no) = roll.idle.pop_front()
        {
            roll.send(no, Mail::Evict);
        }
    }

    fn set_idle(&self, no: ThreadNo, is_idle: bool) {
        let idle = &mut self.roll().idle;
        idle.retain(|&other| other != no);
        idle.extend(is_idle.then_some(no));
    }

    /// Lets an actor go, unless mail has just come for it.
    fn dismiss(&self, no: ThreadNo, mail: &mpsc::UnboundedReceiver<Mail>) -> bool {
        let mut roll = self.roll();
        mail.is_empty() && roll.mailboxes.remove(&no).is_some()
    }

    fn roll(&self) -> MutexGuard<'_, Roll> {
        lock(&self.roll)
    }
}

impl Roll {
    /// A thread with no actor has no agent, and nothing to do about mail.
    fn send(&self, no: ThreadNo, mail: Mail) {
        if let Some(mailbox) = self.mailboxes.get(&no) {
            let _ = mailbox.send(mail);
        }
    }
}

/// Binds an agent's tool calls to its thread, until this is dropped.
struct Token {
    agents: Arc<Agents>,
    hash: blake3::Hash,
}

impl Token {
    /// Also returns the secret, which the daemon does not keep.
    fn issue(agents: &Arc<Agents>, no: Option<ThreadNo>) -> (Self, String) {
        let secret = blake3::Hash::from_bytes(random()).to_hex().to_string();
        let hash = blake3::hash(secret.as_bytes());
        agents.roll().tokens.extend(no.map(|no| (hash, no)));
        (Self { agents: agents.clone(), hash }, secret)
    }
}

impl Drop for Token {
    fn drop(&mut self) {
        self.agents.roll().tokens.remove(&self.hash);
    }
}
