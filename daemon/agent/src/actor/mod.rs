//! One thread's actor: starts its agent when a turn needs one, runs turns, and ends the agent.
//!
//! This file has the main loop, and the ways in which a turn or an agent ends. `messages`, `start`,
//! `events` and `deadlines` each add the methods for one kind of stimulus.

mod agent;
mod deadlines;
mod events;
mod messages;
mod outbox;
mod owner;
mod prompt;
mod start;
mod turn;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rouse_core::effect::Turn;
use rouse_core::report::{Activity, Outcome, Report};
use rouse_link::Status;
use rouse_wasm::wit;
use tokio::sync::mpsc;
use tokio::time::{Instant, sleep_until};
use tracing::debug;

use self::agent::Agent;
use self::outbox::Outbox;
pub use self::owner::{ActorHandle, Message, Owner, Ready};
use self::turn::{LiveTurn, PendingTurn, Stage};
use crate::session::Shutdown;
use crate::translate::{self, PROSE_BYTES, truncate};

/// An agent counts as idle only after this, since a client often answers a turn with the next.
const IDLE_DELAY: Duration = Duration::from_millis(100);

pub struct Actor {
    owner: Arc<dyn Owner>,
    agent: Option<Agent>,
    pending: Option<PendingTurn>,
    turn: Option<LiveTurn>,
    /// The inputs that wait to be fed to the plugin, in order.
    inputs: VecDeque<wit::Input>,
    /// How many inputs the plugin's own output has caused since the actor last waited.
    replies: usize,
    outbox: Outbox,
    idleness: Idleness,
    /// What the owner was last told.
    status: Status,
}

#[derive(Clone, Copy, PartialEq)]
enum Idleness {
    Busy,
    /// The agent has no work, and will count as idle at this time.
    IdleAt(Instant),
    Idle,
}

impl Actor {
    fn new(owner: Arc<dyn Owner>) -> Self {
        Self {
            owner,
            agent: None,
            pending: None,
            turn: None,
            inputs: VecDeque::new(),
            replies: 0,
            outbox: Outbox::new(),
            idleness: Idleness::Busy,
            status: Status::default(),
        }
    }

    /// Returns once the thread has no agent, no pending turn and no message.
    async fn run(mut self, mut mailbox: mpsc::UnboundedReceiver<Message>) {
        loop {
            self.catch_up().await;
            self.update_status();
            if self.agent.is_none() && self.pending.is_none() && mailbox.is_empty() {
                return;
            }
            let idle_at = if let Idleness::IdleAt(at) = self.idleness { Some(at) } else { None };
            let wake_at = [self.deadline(), self.outbox.due(), idle_at].into_iter().flatten().min();
            let Self { agent, pending, .. } = &mut self;
            tokio::select! {
                biased;
                Some(message) = mailbox.recv() => self.on_message(message).await,
                Some(result) = async { pending.as_mut()?.prepared().await } => self.on_prepared(result),
                Some(input) = async { Some(agent.as_mut()?.next().await) } => self.on_input(input),
                Some(()) = async { sleep_until(wake_at?).await; Some(()) } => {}
            }
            // An agent that never pauses must not starve the other actors.
            tokio::task::coop::consume_budget().await;
        }
    }

    /// Does all that is due, until there is only waiting left.
    async fn catch_up(&mut self) {
        self.replies = 0;
        loop {
            if let Some(input) = self.inputs.pop_front() {
                self.feed(input).await;
            } else if self.deadline().is_some_and(|deadline| deadline <= Instant::now()) {
                self.time_out().await;
            } else if self.advance_pending().await {
                continue;
            } else if self.outbox.due().is_some_and(|due| due <= Instant::now()) {
                self.flush().await;
            } else {
                return;
            }
        }
    }

    /// Sends the reports, and waits until the owner can take more.
    async fn flush(&mut self) {
        let began = Instant::now();
        self.owner.clone().report(self.outbox.take()).await;
        // Nobody read the agent's output meanwhile, so that time does not count as silence.
        if let Some(turn) = &mut self.turn {
            turn.last_activity += began.elapsed();
        }
    }

    fn begin_turn(&mut self, turn: Turn) {
        let Some(&Agent { can_steer, checkpoints, .. }) = self.agent.as_ref() else { return };
        debug!(?turn, "a turn began");
        self.turn = Some(LiveTurn::new(turn));
        self.outbox.send(Report::Began { turn, can_steer, checkpoints });
    }

    fn end_turn(&mut self, outcome: Outcome) {
        if let Some(mut turn) = self.turn.take() {
            turn.store_redrawn(&mut self.outbox);
            self.inputs.extend(turn.requests.into_iter().map(translate::cancellation));
            self.report_end(turn.id, outcome);
        }
    }

    /// Ends the pending turn, whose prompt was never sent.
    fn end_pending(&mut self, outcome: Outcome) {
        if let Some(pending) = self.pending.take() {
            self.report_end(pending.start.turn, outcome);
        }
    }

    fn report_end(&mut self, turn: Turn, outcome: Outcome) {
        // A failure's message may quote the agent, so only the kind of outcome is logged.
        let kind = match outcome {
            Outcome::Completed => "completed",
            Outcome::Interrupted => "interrupted",
            Outcome::Failed(_) => "failed",
            Outcome::ExitedEarly(_) => "exited before taking the prompt",
            Outcome::UsageLimit { .. } => "usage limit",
        };
        debug!(?turn, outcome = kind, "a turn ended");
        self.outbox.send(Report::Ended(turn, outcome));
    }

    /// Kills the agent, and ends the turn that it was running or was started for.
    async fn kill_agent(&mut self, outcome: Outcome) {
        let was_started_for_pending =
            self.pending.as_ref().is_some_and(|pending| matches!(pending.stage, Stage::Handshake));
        // The agent goes first, so that nothing of it is left when the next turn begins.
        self.end_agent(Shutdown::Kill).await;
        self.end_turn(outcome.clone());
        if was_started_for_pending {
            self.end_pending(outcome);
        }
        self.inputs.clear();
    }

    async fn end_agent(&mut self, how: Shutdown) {
        let Some(mut agent) = self.agent.take() else { return };
        self.inputs.clear();
        agent.tool_calls.abort_all();
        agent.session.end_process(how).await;
        self.update_status();
        if agent.has_background {
            self.outbox.send(Report::Background(false));
        }
    }

    /// Adds a line to the transcript of the live turn, or else of the pending one.
    fn notice(&mut self, text: String) {
        if let Some(turn) = &mut self.turn {
            turn.notice(text, &mut self.outbox);
        } else if let Some(pending) = &self.pending {
            let notice = Activity::Notice(truncate(text, PROSE_BYTES));
            self.outbox.send(Report::During(pending.start.turn, notice));
        }
    }

    fn notice_new_session(&mut self, cause: &str) {
        self.notice(format!("{cause}. This turn begins a new session, with a handover."));
    }

    fn is_in_handshake(&self) -> bool {
        self.agent.as_ref().is_some_and(|agent| !agent.is_ready)
    }

    fn is_evictable(&self) -> bool {
        let can_end =
            |agent: &Agent| agent.is_restartable() && !agent.session.extensions().keep_warm;
        self.turn.is_none() && self.pending.is_none() && self.agent.as_ref().is_some_and(can_end)
    }

    /// Tells the owner whether the agent is idle, and which token it has.
    fn update_status(&mut self) {
        self.idleness = match self.idleness {
            _ if !self.is_evictable() => Idleness::Busy,
            Idleness::Busy => Idleness::IdleAt(Instant::now() + IDLE_DELAY),
            Idleness::IdleAt(at) if at <= Instant::now() => Idleness::Idle,
            same => same,
        };
        let token_hash = self.agent.as_ref().map(|agent| agent.session.token_hash().into());
        let status = Status { is_idle: self.idleness == Idleness::Idle, token_hash };
        if std::mem::replace(&mut self.status, status) != status {
            self.owner.set_status(status);
        }
    }
}
