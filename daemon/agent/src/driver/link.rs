//! The daemon's end of the link to a supervisor, over as many streams as it takes.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use rouse_core::effect::{Instruction, Reconnect, Start, Turn};
use rouse_core::input::{self, SupervisorEnd};
use rouse_core::model::Link;
use rouse_core::report::{Report, ReportBatch};
use rouse_link::bounds::TURN_BYTES;
use rouse_link::{Call, Connection, Down, Hello, LinkError, LogLevel, Settings, Up};
use tokio::sync::oneshot;
use tokio::time::Instant;
use tracing::{Level, debug, info, warn};

use super::Context;
use super::calls::Calls;
use super::connect::{Backoff, ConnectError, connect, hang_up};
use crate::error::AgentError;
use crate::host::{BoxFuture, Open, OpenError, Prepared};
use crate::table::{Mailbox, Message};

/// After a stream that lasted this long, the next is tried at once.
const STEADY: Duration = Duration::from_secs(5);
/// The JSON of all reports from one `Start` to the next. A turn that keeps to [`TURN_BYTES`] stays
/// below it. The supervisor's word that a turn has ended does not begin the count again.
const MAX_TURN_JSON_BYTES: usize = 8 * TURN_BYTES;
/// What a turn that the agent begins by itself counts for, since each makes a run.
const UNPROMPTED_TURN_BYTES: usize = 256 << 10;
/// How many streams in a row may stay open with no greeting.
const MAX_HANGS: u32 = 3;
const LOG_WINDOW: Duration = Duration::from_secs(60);
const LOG_LINES_PER_WINDOW: u32 = 200;

/// `Break` ends the link, with the cause unless the core is not to be told.
type Flow = ControlFlow<Option<SupervisorEnd>>;

pub struct Linked {
    context: Arc<Context>,
    link: Link,
    /// Those that the supervisor has not acknowledged.
    instructions: Vec<(u32, Instruction)>,
    state: State,
    backoff: Backoff,
    calls: Calls,
    /// An earlier daemon started the supervisor, and this one has not heard from it.
    is_inherited: bool,
    /// A first try to reach it has ended.
    is_settled: bool,
    /// The agent is to end, so later instructions are for the next supervisor.
    is_ending: bool,
    barriers: Vec<oneshot::Sender<()>>,
    turn_bytes: usize,
    hangs: u32,
    /// When the window began, and the lines in it.
    log_window: (Instant, u32),
}

enum State {
    Connecting(BoxFuture<Result<Connection<Up>, ConnectError>>),
    Connected(Connection<Up>, Instant),
    Closed,
}

enum Event {
    Connect(Result<Connection<Up>, ConnectError>),
    /// A frame, with its length.
    Frame(Result<Up, LinkError>, usize),
}

impl State {
    /// This is cancel safe.
    async fn next(&mut self) -> Event {
        match self {
            Self::Connecting(connecting) => Event::Connect(connecting.await),
            Self::Connected(it, _) => Event::Frame(it.next().await, it.last_bytes),
            Self::Closed => std::future::pending().await,
        }
    }
}

impl Linked {
    fn new(context: Arc<Context>, state: Reconnect, calls: Calls, is_inherited: bool) -> Self {
        Self {
            context,
            link: state.link,
            instructions: state.instructions,
            state: State::Closed,
            backoff: Backoff::default(),
            calls,
            is_inherited,
            is_settled: !is_inherited,
            is_ending: state.is_unwanted,
            barriers: Vec::new(),
            turn_bytes: 0,
            hangs: 0,
            log_window: (Instant::now(), 0),
        }
    }

    pub(super) fn begin(
        context: Arc<Context>,
        state: Reconnect,
        connection: Connection<Up>,
        (turn, prepared): (Turn, Prepared),
    ) -> Self {
        let mut linked = Self::new(context, state, Calls::with(turn, prepared), false);
        linked.resume(connection);
        linked
    }

    pub(super) fn inherit(context: Arc<Context>, state: Reconnect) -> Self {
        let mut linked = Self::new(context, state, Calls::default(), true);
        linked.reconnect();
        linked
    }

    /// Returns when the thread no longer has this supervisor, or the daemon is leaving.
    pub async fn run(mut self: Box<Self>, mailbox: &mut Mailbox) {
        let cause = loop {
            let flow = tokio::select! {
                biased;
                Some(message) = mailbox.recv() => self.on_message(message).await,
                (number, reply) = self.calls.next() => {
                    self.send(Down::Reply(number, reply));
                    Continue(())
                }
                event = self.state.next() => self.on_event(event).await,
            };
            if let Break(cause) = flow {
                break cause;
            }
            if self.is_settled && !self.is_ending {
                self.barriers.clear();
            }
        };
        if let Some(cause) = cause {
            debug!(?cause, "the supervisor has ended");
            let (thread, id) = (self.context.thread, self.link.supervisor.id.clone());
            let input = input::SupervisorEnded { thread, id, cause };
            self.context.host.clone().record(input.into()).await;
        }
    }

    async fn on_message(&mut self, message: Message) -> Flow {
        match message {
            Message::Numbered(number, instruction) if number > self.link.last_instruction => {
                self.link.last_instruction = number;
                if matches!(instruction, Instruction::Start(_)) {
                    self.turn_bytes = 0;
                }
                if !self.is_ending {
                    self.send(Down::Instruction(number, instruction.clone()));
                    self.instructions.push((number, instruction));
                }
            }
            Message::ToolCalled => self.send(Down::ToolCalled),
            Message::Evict => self.send(Down::Evict),
            Message::Reconfigured => self.send(Down::Settings(self.settings())),
            Message::End => {
                self.is_ending = true;
                self.send(Down::End);
            }
            Message::Quit | Message::Unlink => return self.close(Down::Quit, None).await,
            Message::Detach => {
                self.calls.abort_all().await;
                return self.close(Down::Detach, None).await;
            }
            Message::Barrier(barrier) => self.barriers.push(barrier),
            // These are from before the link was made, and the core has repeated what matters.
            Message::Instruction(_) | Message::Numbered(..) => {}
            Message::Supervise(_) | Message::Reconnect(_) => {}
        }
        Continue(())
    }

    async fn on_event(&mut self, event: Event) -> Flow {
        match event {
            Event::Connect(Ok(connection)) => self.resume(connection),
            Event::Connect(Err(error)) => return self.on_connect_error(error),
            Event::Frame(Ok(frame), bytes) => return self.on_frame(frame, bytes).await,
            Event::Frame(Err(LinkError::Closed), _) => self.reconnect(),
            Event::Frame(Err(error), _) => return self.fail(&error.to_string()).await,
        }
        Continue(())
    }

    fn on_connect_error(&mut self, error: ConnectError) -> Flow {
        let failure = match error {
            ConnectError::Hung if self.hangs + 1 == MAX_HANGS => {
                AgentError::SupervisorFailed("it does not answer".into()).into()
            }
            ConnectError::Silent | ConnectError::Hung => {
                self.hangs += u32::from(matches!(error, ConnectError::Hung));
                self.reconnect();
                return Continue(());
            }
            ConnectError::Open(OpenError::Unreachable(cause)) => {
                debug!("can't reach the supervisor: {cause}");
                self.is_settled = true;
                self.reconnect();
                return Continue(());
            }
            ConnectError::Open(OpenError::Lost(why)) => {
                return Break(Some(SupervisorEnd::Lost(why)));
            }
            ConnectError::Open(OpenError::Failed(failure)) => failure,
            ConnectError::Open(OpenError::Gone) if self.is_inherited => {
                return Break(Some(SupervisorEnd::Restarted));
            }
            ConnectError::Open(OpenError::Gone) => {
                let failure = AgentError::SupervisorFailed("its process has ended".into());
                return Break(Some(SupervisorEnd::Died(failure.into())));
            }
            ConnectError::Protocol(protocol) if !self.is_inherited => {
                AgentError::SupervisorProtocol(protocol).into()
            }
            ConnectError::Protocol(protocol) => {
                info!("a supervisor that speaks protocol {protocol} was told to quit");
                return Break(Some(SupervisorEnd::Restarted));
            }
        };
        Break(Some(SupervisorEnd::Failed(failure)))
    }

    async fn on_frame(&mut self, frame: Up, bytes: usize) -> Flow {
        match frame {
            Up::Status(status) => {
                (self.is_inherited, self.is_settled) = (false, true);
                self.context.set_status(status);
            }
            Up::Batch(batch) => return self.on_batch(batch, bytes).await,
            Up::Call(..) if self.calls.is_full() => {
                return self.fail("it made too many calls").await;
            }
            Up::Call(number, call) => {
                if self.on_call(number, call).is_none() {
                    return self.fail("it asked about a turn that it was not starting").await;
                }
            }
            Up::Cancel(number) => self.calls.cancel(number),
            Up::Log(level, line) => self.log(level, &line),
            // The core would give the turn to another supervisor, which might do the same.
            Up::Done if self.link.acknowledged == 0 && !self.is_ending => {
                return self.fail("it ended without taking its turn").await;
            }
            Up::Done => return self.close(Down::Quit, Some(SupervisorEnd::Closed)).await,
            Up::Greeting { .. } => return self.fail("it greeted twice").await,
        }
        Continue(())
    }

    async fn on_batch(&mut self, batch: ReportBatch, bytes: usize) -> Flow {
        let (number, acknowledged) = (batch.number, batch.acknowledged);
        if number <= self.link.last_batch {
            return Continue(());
        }
        let is_unprompted =
            |it: &&Report| matches!(it, Report::Began { turn: Turn::Unprompted(_), .. });
        self.turn_bytes +=
            bytes + UNPROMPTED_TURN_BYTES * batch.reports.iter().filter(is_unprompted).count();
        if number != self.link.last_batch + 1 || self.turn_bytes > MAX_TURN_JSON_BYTES {
            return self.fail("it skipped a batch, or sent too much for one turn").await;
        }
        let (thread, id) = (self.context.thread, self.link.supervisor.id.clone());
        let input = input::SupervisorReported { thread, id, batch };
        if self.context.host.clone().record(input.into()).await.is_none() {
            // A restart may have stopped the engine while this waited for a slow disk.
            let is_restart = self.context.table.is_detached();
            return self.on_message(if is_restart { Message::Detach } else { Message::Quit }).await;
        }
        self.link.last_batch = number;
        self.link.acknowledged = self.link.acknowledged.max(acknowledged);
        for (_, instruction) in self.instructions.extract_if(.., |it| it.0 <= acknowledged) {
            if let Instruction::Start(start) = instruction {
                self.calls.forget_preparation(start.turn);
            }
        }
        self.send(Down::Committed(number));
        Continue(())
    }

    /// Returns none if the call is about a turn that the supervisor was not told to start.
    fn on_call(&mut self, number: u64, call: Call) -> Option<()> {
        let Self { context, calls, instructions, .. } = self;
        let start = |turn| -> Option<&Start> {
            instructions.iter().find_map(|(_, instruction)| match instruction {
                Instruction::Start(start) if start.turn == turn => Some(&**start),
                _ => None,
            })
        };
        match call {
            Call::Prepare { turn, needs_wasm } => {
                calls.prepare(context, number, start(turn)?, needs_wasm);
            }
            Call::Handover(turn) => calls.handover(context, number, start(turn)?),
            Call::Tool { name, arguments } => {
                let id = format!("{}-{number}", self.link.supervisor.id);
                calls.tool(context, number, id, name, arguments);
            }
        }
        Some(())
    }

    fn log(&mut self, level: LogLevel, line: &str) {
        let line = line.replace(char::is_control, " ");
        if level == LogLevel::Debug {
            return debug!("{line}");
        }
        if self.log_window.0.elapsed() > LOG_WINDOW {
            self.log_window = (Instant::now(), 0);
        }
        self.log_window.1 = self.log_window.1.saturating_add(1);
        match level {
            _ if self.log_window.1 > LOG_LINES_PER_WINDOW => {}
            LogLevel::Warn => warn!("{line}"),
            _ => info!("{line}"),
        }
    }

    fn settings(&self) -> Settings {
        let host = &self.context.host;
        let keep_ms = host.keep_ms(&self.link.supervisor.location);
        Settings { limits: host.limits(), keep_ms, is_verbose: tracing::enabled!(Level::DEBUG) }
    }

    /// A frame that finds no stream is dropped. [`Linked::resume`] repeats those that matter.
    fn send(&mut self, frame: Down) {
        if let State::Connected(connection, _) = &mut self.state {
            connection.send(&frame);
        }
    }

    fn resume(&mut self, mut connection: Connection<Up>) {
        let Link { last_batch, last_instruction, .. } = self.link;
        let hello = Hello { last_batch, last_instruction, settings: self.settings() };
        connection.send(&Down::Hello(hello));
        for (number, instruction) in self.instructions.clone() {
            connection.send(&Down::Instruction(number, instruction));
        }
        if self.is_ending {
            connection.send(&Down::End);
        }
        (self.state, self.hangs) = (State::Connected(connection, Instant::now()), 0);
    }

    fn reconnect(&mut self) {
        if matches!(self.state, State::Connected(_, since) if since.elapsed() > STEADY) {
            self.backoff = Backoff::default();
        }
        self.calls.cancel_all();
        let (host, supervisor) = (self.context.host.clone(), self.link.supervisor.clone());
        let connecting = connect(host, supervisor, Open::Existing, self.backoff.next());
        self.state = State::Connecting(Box::pin(connecting));
    }

    async fn fail(&mut self, why: &str) -> Flow {
        warn!("the supervisor broke the protocol: {why}");
        let failure = AgentError::SupervisorFailed(why.into()).into();
        self.close(Down::Quit, Some(SupervisorEnd::Failed(failure))).await
    }

    async fn close(&mut self, frame: Down, cause: Option<SupervisorEnd>) -> Flow {
        if let State::Connected(connection, _) = std::mem::replace(&mut self.state, State::Closed) {
            hang_up(connection, frame).await;
        }
        Break(cause)
    }
}
