//! The supervisor's end of its link: takes the daemon's streams, and gives up when none comes.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Duration;

use rouse_core::effect::Instruction;
use rouse_link::{Connection, Down, Hello, LinkError, PROTOCOL, Status, Up};
use rouse_os::home::{Home, private_dir};
use rouse_os::socket;
use tokio::net::{UnixListener, UnixStream};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::owner::Shared;
use super::{launch, log, tools};
use crate::actor::{ActorHandle, Message};
use crate::session::TOOL_SOCKET;

/// How long the agent goes on after a daemon has said that it restarts.
const RESTART_TIMEOUT: Duration = Duration::from_secs(120);
const HELLO_TIMEOUT: Duration = Duration::from_secs(60);
/// The most streams that have yet to say hello. Further ones wait.
const MAX_GREETINGS: usize = 16;

struct Supervisor {
    shared: Arc<Shared>,
    actor: ActorHandle,
    connection: Option<Connection<Down>>,
    /// When to give up, while there is no stream.
    deadline: Option<Instant>,
    /// What the current stream has been told.
    sent_status: Option<Status>,
    sent_done: bool,
    /// It takes no more instructions.
    is_closed: bool,
}

/// Returns when the agent has ended, and no daemon is to be told more.
pub async fn serve(
    home: &Home,
    id: &str,
    listener: std::os::unix::net::UnixListener,
) -> io::Result<()> {
    let dir = launch::agent_dir(home, id);
    private_dir(&dir)?;
    let tool_listener = asynchronous(socket::bind(&dir.join(TOOL_SOCKET))?)?;
    let listener = asynchronous(listener)?;
    let shared = Arc::new(Shared::new(home.clone(), dir));
    tokio::spawn(tools::accept(shared.clone(), tool_listener));
    let mut supervisor = Supervisor::new(shared.clone());
    // The first stream is from whoever started this process, which may no longer want it.
    if let Some((connection, Down::Hello(hello))) = greet(listener.accept().await?.0).await {
        log::start(shared, hello.settings.is_verbose);
        supervisor.run(connection, hello, &listener).await;
    }
    // A daemon that connects now waits until the agent is gone, so that two never work at once.
    supervisor.quit().await;
    launch::remove_files(home, id);
    drop(listener);
    Ok(())
}

fn asynchronous(listener: std::os::unix::net::UnixListener) -> io::Result<UnixListener> {
    listener.set_nonblocking(true)?;
    UnixListener::from_std(listener)
}

/// Returns the stream with the daemon's first frame.
async fn greet(stream: UnixStream) -> Option<(Connection<Down>, Down)> {
    let mut connection = Connection::new(Box::new(stream));
    connection.send(&Up::Greeting { protocol: PROTOCOL });
    let first = timeout(HELLO_TIMEOUT, connection.next()).await.ok()?.ok()?;
    Some((connection, first))
}

impl Supervisor {
    fn new(shared: Arc<Shared>) -> Self {
        let (actor, connection, deadline, sent_status, sent_done, is_closed) = Default::default();
        Self { shared, actor, connection, deadline, sent_status, sent_done, is_closed }
    }

    async fn run(&mut self, first: Connection<Down>, hello: Hello, listener: &UnixListener) {
        // Streams are numbered as they are accepted, since a slow one may say hello after a later.
        let (mut greetings, mut accepted_streams, mut current) = (JoinSet::new(), 0_u64, 0);
        let mut flow = self.on_stream(first, Down::Hello(hello));
        while flow.is_continue() {
            self.catch_up();
            let (connection, deadline) = (self.connection.as_mut(), self.deadline);
            let has_actor = self.actor.is_running();
            flow = Continue(());
            tokio::select! {
                biased;
                // The end of a stream goes first: with no time to wait, no later daemon may follow.
                Some(frame) = async { Some(connection?.next().await) } => match frame {
                    Ok(frame) => flow = self.on_frame(frame),
                    Err(LinkError::Closed) => flow = self.unlink(Duration::ZERO),
                    Err(error) => {
                        eprintln!("a supervisor gave up its daemon: {error}");
                        flow = Break(());
                    }
                },
                Some(()) = async { sleep_until(deadline?).await; Some(()) } => {
                    flow = Break(());
                }
                Some(greeted) = greetings.join_next() => {
                    if let Ok((number, Some((connection, frame)))) = greeted && number > current {
                        current = number;
                        flow = self.on_stream(connection, frame);
                    }
                }
                accepted = listener.accept(), if greetings.len() < MAX_GREETINGS => match accepted {
                    Ok((stream, _)) => {
                        accepted_streams += 1;
                        greetings.spawn(async move { (accepted_streams, greet(stream).await) });
                    }
                    Err(_) => sleep(Duration::from_millis(250)).await,
                },
                () = self.actor.join(), if has_actor => {}
                () = self.shared.has_news.notified() => {}
            }
        }
    }

    /// A new stream replaces the old one, whose end may not have been noticed.
    fn on_stream(&mut self, connection: Connection<Down>, first: Down) -> ControlFlow<()> {
        self.connection = Some(connection);
        let Down::Hello(hello) = first else { return Break(()) };
        let mut state = self.shared.state();
        if !state.reports.resume(hello.last_batch, hello.last_instruction) {
            return Break(());
        }
        (state.settings, state.is_linked) = (hello.settings, true);
        state.calls.values_mut().for_each(|call| call.is_sent = false);
        (self.deadline, self.sent_status, self.sent_done) = (None, None, false);
        self.actor.send(Message::Flush);
        self.shared.progress.notify_one();
        Continue(())
    }

    /// Drops the stream, and waits for another for `at_least`, or as long as the settings say.
    fn unlink(&mut self, at_least: Duration) -> ControlFlow<()> {
        let mut state = self.shared.state();
        let patience = Duration::from_millis(state.settings.keep_ms).max(at_least);
        (self.connection, state.is_linked) = (None, false);
        self.deadline = Instant::now().checked_add(patience);
        self.shared.progress.notify_one();
        if patience.is_zero() { Break(()) } else { Continue(()) }
    }

    fn on_frame(&mut self, frame: Down) -> ControlFlow<()> {
        match frame {
            Down::Settings(settings) => self.shared.state().settings = settings,
            Down::Instruction(number, instruction) => {
                if !self.is_closed
                    && self.shared.state().reports.take_instruction(number, &instruction)
                {
                    self.actor.instruct(&self.shared, instruction);
                }
            }
            Down::Committed(number) => {
                self.shared.state().reports.commit(number);
                self.shared.progress.notify_one();
            }
            Down::Reply(number, reply) => {
                if let Some(call) = self.shared.state().calls.remove(&number) {
                    let _ = call.reply.send(reply);
                }
            }
            Down::ToolCalled => self.actor.send(Message::ToolCalled),
            Down::Evict => self.actor.send(Message::Evict),
            Down::End => {
                self.is_closed = true;
                self.actor.send(Message::Instruction(Instruction::End));
            }
            Down::Detach => return self.unlink(RESTART_TIMEOUT),
            Down::Quit | Down::Hello(_) => return Break(()),
        }
        Continue(())
    }

    /// Queues all that the stream has yet to be told. A call follows the reports made before it.
    fn catch_up(&mut self) {
        let mut state = self.shared.state();
        if std::mem::take(&mut state.tool_called) {
            self.actor.send(Message::ToolCalled);
        }
        let Some(connection) = &mut self.connection else { return };
        if self.sent_status.replace(state.status) != Some(state.status) {
            connection.send(&Up::Status(state.status));
        }
        state.notes.drain(..).for_each(|frame| connection.send(&frame));
        while let Some(batch) = state.reports.next_to_send() {
            connection.send(&Up::Batch(batch));
        }
        for (&number, open) in state.calls.iter_mut().filter(|(_, open)| !open.is_sent) {
            connection.send(&Up::Call(number, open.call.clone()));
            open.is_sent = true;
        }
        let is_done = !self.actor.is_running()
            && state.reports.committed() == state.reports.last()
            && (self.is_closed || state.reports.has_had_instruction());
        if is_done && !self.sent_done {
            (self.is_closed, self.sent_done) = (true, true);
            connection.send(&Up::Done);
        }
    }

    /// Returns when the agent and all that it started are gone.
    async fn quit(&mut self) {
        self.shared.update(|state| {
            state.is_quitting = true;
            state.calls.clear();
        });
        self.shared.progress.notify_one();
        self.actor.end().await;
    }
}
