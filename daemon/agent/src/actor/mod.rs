//! One thread's agent: starts it when a turn needs it, carries turns through, and ends it.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use rouse_core::ThreadNo;
use rouse_core::effect::{Instruction, Start, Turn};
use rouse_core::report::{Activity, Outcome, Report};
use rouse_protocol::{Failure, FailureClass, Timestamp};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

use super::outbox::Outbox;
use super::session::{Opening, Session};
use super::turn::LiveTurn;
use super::{Mail, translate};
use crate::{Agents, BoxFuture, Host, Prepared};
use rouse_wasm::wit;

mod events;

/// An agent counts as idle only after this, since a client often answers a turn with the next.
const PAUSE: Duration = Duration::from_millis(100);

struct Actor {
    agents: Arc<Agents>,
    host: Arc<dyn Host>,
    no: ThreadNo,
    agent: Option<Agent>,
    /// The turn whose prompt is yet to be sent.
    next: Option<Next>,
    turn: Option<LiveTurn>,
    /// For the plugin, in order.
    inputs: VecDeque<wit::Input>,
    outbox: Outbox,
    idleness: Idleness,
}

#[derive(Clone, Copy, PartialEq)]
enum Idleness {
    Busy,
    /// It counts as idle from then on.
    Pausing(Instant),
    Idle,
}

struct Agent {
    session: Session,
    opened_at: Instant,
    /// None until the handshake is done.
    can_steer: Option<bool>,
    can_resume: bool,
    has_background: bool,
    /// A command that it left running would end with it.
    keeps_warm: bool,
    checkpoints: bool,
    calls: JoinSet<wit::ToolResult>,
}

struct Next {
    start: Arc<Start>,
    stage: Stage,
}

enum Stage {
    Preparing(BoxFuture<Result<Prepared, Failure>>),
    Prepared(Box<Prepared>),
    /// An agent has been opened for it.
    Handshake,
}

pub async fn run(
    agents: Arc<Agents>,
    host: Arc<dyn Host>,
    no: ThreadNo,
    mut mailbox: mpsc::UnboundedReceiver<Mail>,
) {
    let (inputs, outbox) = (VecDeque::new(), Outbox::new());
    let mut actor = Actor {
        agents,
        host,
        no,
        agent: None,
        next: None,
        turn: None,
        inputs,
        outbox,
        idleness: Idleness::Busy,
    };
    loop {
        actor.catch_up().await;
        if actor.agent.is_none() && actor.next.is_none() && actor.agents.dismiss(no, &mailbox) {
            return actor.note_idleness(false);
        }
        actor.note_idleness(actor.is_evictable());
        let pause = if let Idleness::Pausing(until) = actor.idleness { Some(until) } else { None };
        let alarm = [actor.deadline(), actor.outbox.due(), pause].into_iter().flatten().min();
        let Actor { agent, next, .. } = &mut actor;
        tokio::select! {
            biased;
            Some(mail) = mailbox.recv() => actor.read(mail).await,
            Some(prepared) = async { next.as_mut()?.prepared().await } => actor.prepared(prepared),
            Some(input) = async { Some(agent.as_mut()?.next().await) } => actor.heard(input),
            Some(()) = async { sleep_until(alarm?).await; Some(()) } => {}
        }
        // An agent that never pauses must not keep the others from their turn.
        tokio::task::coop::consume_budget().await;
    }
}

impl Next {
    async fn prepared(&mut self) -> Option<Result<Prepared, Failure>> {
        let Stage::Preparing(preparing) = &mut self.stage else { return None };
        Some(preparing.await)
    }
}

impl Agent {
    async fn next(&mut self) -> wit::Input {
        tokio::select! {
            input = self.session.next() => input,
            Some(Ok(result)) = self.calls.join_next() => wit::Input::ToolResult(result),
        }
    }

    /// Ending it would lose nothing.
    fn is_replaceable(&self) -> bool {
        self.can_resume && !self.has_background
    }
}

impl Actor {
    /// Does all that is due, until there is only waiting left.
    async fn catch_up(&mut self) {
        loop {
            if let Some(input) = self.inputs.pop_front() {
                self.feed(input).await;
            } else if self.deadline().is_some_and(|deadline| deadline <= Instant::now()) {
                self.time_out().await;
            } else if self.advance().await {
            } else if self.outbox.due().is_some_and(|due| due <= Instant::now()) {
                self.flush().await;
            } else {
                return;
            }
        }
    }

    /// Waiting for the commit keeps an agent from running ahead of the disk.
    async fn flush(&mut self) {
        let (no, reports, began) = (self.no, self.outbox.take(), Instant::now());
        self.host.clone().report(no, reports).await;
        // The agent was not listened to meanwhile, so that is no silence of its own.
        self.turn.iter_mut().for_each(|turn| turn.last_sign += began.elapsed());
    }

    async fn read(&mut self, mail: Mail) {
        let instruction = match mail {
            Mail::Instruction(instruction) => instruction,
            Mail::Sign => return self.turn.iter_mut().for_each(|turn| turn.is_taken = true),
            Mail::Evict if self.is_evictable() => return self.end_agent(true).await,
            Mail::Evict | Mail::Marker(_) => return,
        };
        let live = self.turn.as_mut();
        match instruction {
            Instruction::Start(start) => {
                let start: Arc<Start> = start.into();
                let stage = Stage::Preparing(self.host.clone().prepare(start.clone()));
                self.next = Some(Next { start, stage });
            }
            Instruction::Steer { turn, id, text }
                if live.as_ref().is_some_and(|it| it.id == turn) =>
            {
                self.inputs.push_back(wit::Input::Steer(wit::Steer { id: id.into(), text }));
            }
            // Its turn has ended, so the core counts it as missed.
            Instruction::Steer { .. } => {}
            Instruction::Answer(answer) => {
                if live.is_some_and(|it| it.id == answer.turn && it.answer(&answer.request)) {
                    self.inputs.push_back(translate::answer(answer));
                }
            }
            Instruction::Interrupt(turn) => self.interrupt(turn).await,
            Instruction::End => self.abort(Outcome::Interrupted).await,
        }
    }

    async fn interrupt(&mut self, turn: Turn) {
        if let Some(live) =
            self.turn.as_mut().filter(|it| it.id == turn && it.interrupted_at.is_none())
        {
            live.interrupted_at = Some(Instant::now());
            self.inputs.push_back(wit::Input::Interrupt);
            self.inputs.extend(live.requests.drain().map(translate::dismissal));
        } else if self.next.as_ref().is_some_and(|next| next.start.turn == turn) {
            if self.is_in_handshake() {
                self.end_agent(false).await;
            }
            self.give_up(Outcome::Interrupted);
        }
    }

    fn prepared(&mut self, prepared: Result<Prepared, Failure>) {
        match (prepared, &mut self.next) {
            (Ok(mut prepared), Some(next)) => {
                let notice = prepared.notice.take();
                next.stage = Stage::Prepared(prepared.into());
                notice.into_iter().for_each(|text| self.notice(text));
            }
            (Err(failure), _) => self.give_up(Outcome::Failed(failure)),
            (Ok(_), None) => {}
        }
    }

    fn heard(&mut self, input: wit::Input) {
        if let (wit::Input::Line(_) | wit::Input::OverlongLine(_), Some(turn)) =
            (&input, &mut self.turn)
        {
            turn.last_sign = Instant::now();
        }
        if matches!(input, wit::Input::OverlongLine(_)) {
            self.notice("The agent sent a line of over 16 MiB, which was skipped.".into());
        }
        self.inputs.push_back(input);
    }

    /// Takes the next turn one stage further, if it can go on. Returns whether it did.
    async fn advance(&mut self) -> bool {
        let Some(Next { start, stage }) = self.next.as_ref().filter(|_| self.turn.is_none()) else {
            return false;
        };
        let start = start.clone();
        let options =
            translate::options(start.mode, start.model.clone(), start.instructions.clone());
        match (stage, &mut self.agent) {
            (Stage::Preparing(_), _) | (_, Some(Agent { can_steer: None, .. })) => return false,
            (Stage::Prepared(prepared), Some(agent)) => {
                let is_same = |spec: &_| agent.session.spec.same_as(spec);
                let is_current =
                    prepared.spec.as_ref().is_ok_and(is_same) && agent.session.options == options;
                agent.checkpoints = prepared.checkpoints;
                if (is_current || !agent.is_replaceable()) && !agent.session.is_stranded() {
                    self.send_prompt(&start, options);
                } else {
                    self.end_agent(true).await;
                }
            }
            (Stage::Prepared(prepared), None) => {
                let (spec, checkpoints) = (prepared.spec.clone(), prepared.checkpoints);
                let opened = async { self.open(spec?, &start, options, checkpoints).await };
                if let Err(failure) = opened.await {
                    self.give_up(Outcome::Failed(failure));
                }
            }
            (Stage::Handshake, Some(_)) => self.send_prompt(&start, options),
            (Stage::Handshake, None) => unreachable!("an agent that ends takes its turn with it"),
        }
        true
    }

    async fn open(
        &mut self,
        spec: rouse_wasm::ProviderSpec,
        start: &Start,
        options: wit::Options,
        checkpoints: bool,
    ) -> Result<(), Failure> {
        let opening = Opening {
            thread: Some(self.no),
            cwd: start.place.cwd.clone(),
            path: start.place.path.clone(),
            options,
            resume: start.session.clone(),
        };
        let (session, open) = Session::open(&self.agents, spec, opening).await?;
        if start.has_history && start.session.is_none() {
            self.notice(events::new_conversation("This agent can't resume a conversation"));
        }
        self.agent = Some(Agent {
            session,
            opened_at: Instant::now(),
            can_steer: None,
            can_resume: start.session.is_some(),
            has_background: false,
            keeps_warm: false,
            checkpoints,
            calls: JoinSet::new(),
        });
        self.inputs.push_back(open);
        self.next.iter_mut().for_each(|next| next.stage = Stage::Handshake);
        Ok(())
    }

    fn send_prompt(&mut self, start: &Start, options: wit::Options) {
        self.next = None;
        self.begin(start.turn);
        let (text, now) = (start.prompt.clone(), Timestamp::now().0);
        self.inputs.push_back(wit::Input::StartTurn(wit::Turn {
            text,
            options,
            now,
            labels: Vec::new(),
        }));
    }

    fn begin(&mut self, turn: Turn) {
        let Some(agent) = &self.agent else { return };
        let (can_steer, checkpoints) = (agent.can_steer == Some(true), agent.checkpoints);
        self.turn = Some(LiveTurn::new(turn));
        self.outbox.send(Report::Began { turn, can_steer, checkpoints });
    }

    fn end_turn(&mut self, outcome: Outcome) {
        if let Some(turn) = self.turn.take() {
            self.inputs.extend(turn.requests.into_iter().map(translate::dismissal));
            self.outbox.send(Report::Ended(turn.id, outcome));
        }
    }

    /// Ends the next turn before its prompt was sent.
    fn give_up(&mut self, outcome: Outcome) {
        if let Some(next) = self.next.take() {
            self.outbox.send(Report::Ended(next.start.turn, outcome));
        }
    }

    /// Ends the agent, and with it the turn that it had or was opened for.
    async fn fail(&mut self, outcome: Outcome) {
        let is_opened_for_next =
            self.next.as_ref().is_some_and(|it| matches!(it.stage, Stage::Handshake));
        // First, so that nothing of it is left when the next turn begins.
        self.end_agent(false).await;
        self.end_turn(outcome.clone());
        if is_opened_for_next {
            self.give_up(outcome);
        }
        self.inputs.clear();
    }

    async fn abort(&mut self, outcome: Outcome) {
        self.fail(outcome.clone()).await;
        self.give_up(outcome);
    }

    async fn end_agent(&mut self, politely: bool) {
        let Some(agent) = self.agent.take() else { return };
        self.inputs.clear();
        drop(agent.calls);
        agent.session.end(politely).await;
        if agent.has_background {
            self.outbox.send(Report::Background(false));
        }
    }

    /// For the transcript of the live turn, or else of the next.
    fn notice(&mut self, text: String) {
        if let Some(turn) = &mut self.turn {
            turn.notice(text, &mut self.outbox);
        } else if let Some(next) = &self.next {
            let text = translate::cut(text, translate::PROSE_BYTES);
            self.outbox.send(Report::During(next.start.turn, Activity::Notice(text)));
        }
    }

    fn is_in_handshake(&self) -> bool {
        self.agent.as_ref().is_some_and(|agent| agent.can_steer.is_none())
    }

    fn deadline(&self) -> Option<Instant> {
        let (agent, limits) = (self.agent.as_ref()?, self.host.limits());
        let (since, ms) = match &self.turn {
            _ if self.is_in_handshake() => (agent.opened_at, limits.start_timeout_ms),
            Some(LiveTurn { interrupted_at: Some(at), .. }) => (*at, limits.interrupt_grace_ms),
            Some(turn) if turn.requests.is_empty() => (turn.last_sign, limits.max_silence_ms),
            _ => return None,
        };
        since.checked_add(Duration::from_millis(ms))
    }

    async fn time_out(&mut self) {
        let (Some(agent), limits) = (&self.agent, self.host.limits()) else { return };
        let outcome = match &self.turn {
            Some(turn) if turn.interrupted_at.is_some() => Outcome::Interrupted,
            Some(_) => Outcome::Failed(agent.session.silent(limits.max_silence_ms)),
            None => Outcome::Failed(agent.session.slow_start(limits.start_timeout_ms)),
        };
        self.fail(outcome).await;
    }

    fn is_evictable(&self) -> bool {
        self.turn.is_none()
            && self.next.is_none()
            && self.agent.as_ref().is_some_and(|agent| agent.is_replaceable() && !agent.keeps_warm)
    }

    fn note_idleness(&mut self, is_idle: bool) {
        let was_idle = self.idleness == Idleness::Idle;
        self.idleness = match self.idleness {
            _ if !is_idle => Idleness::Busy,
            Idleness::Busy => Idleness::Pausing(Instant::now() + PAUSE),
            Idleness::Pausing(until) if until <= Instant::now() => Idleness::Idle,
            same => same,
        };
        let is_idle = self.idleness == Idleness::Idle;
        if is_idle != was_idle {
            self.agents.set_idle(self.no, is_idle);
            self.agents.keep_warm(self.host.limits().max_idle_agents);
        }
    }
}

fn not_resumable(cause: &str) -> Failure {
    let message = format!(
        "A restart of Rouse cut this turn, and its conversation can't be resumed: {cause}. Send \
         the message again to go on in a new one."
    );
    Failure::new(FailureClass::NotResumable, message)
}
