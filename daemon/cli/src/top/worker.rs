//! The thread that talks to the daemon.
//!
//! Streamed text is passed on as it comes. Any other event only says what to read again, so the
//! view repeats none of the daemon's rules, and reconnecting needs no special case.
//!
//! Reads are not retried, since a retry would start a daemon that the user has just stopped.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context as _, anyhow};
use rouse_api::method::{
    GetDiff, GetReport, ListProviders, ListRuntimeRequests, ListThreads, Subscribe,
};
use rouse_api::{
    Accepted, Command, DispatchMessage, Event, MessageUpdate, NodeUpdate, Payload, RefusalCode,
};
use rouse_client::{Connection, Home};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::message::{Action, Input, Instruction, Update};
use crate::exit::describe_error;
use crate::input;

/// How many finished turns of a transcript are read.
const TURNS: u32 = 20;
const MIN_REFRESH_INTERVAL: Duration = Duration::from_millis(100);
const RETRY_INTERVAL: Duration = Duration::from_secs(1);

pub struct Handle {
    instructions: SyncSender<Instruction>,
    wake_pipe: UnixStream,
}

impl Handle {
    /// Never blocks. Returns the instruction if the queue is full.
    pub fn try_send(&self, instruction: Instruction) -> Result<(), Instruction> {
        self.instructions.try_send(instruction).map_err(|error| match error {
            TrySendError::Full(instruction) | TrySendError::Disconnected(instruction) => {
                instruction
            }
        })?;
        // If the pipe is full, the worker will wake anyway.
        let _ = (&self.wake_pipe).write(&[0]);
        Ok(())
    }
}

pub fn start(daemon: Connection, home: Home, inputs: SyncSender<Input>) -> io::Result<Handle> {
    let (sender, instructions) = sync_channel(64);
    let (wake_sender, wake_pipe) = UnixStream::pair()?;
    wake_sender.set_nonblocking(true)?;
    let worker = Worker {
        daemon,
        home,
        inputs,
        instructions,
        wake_pipe,
        watched: None,
        read_up_to: 0,
        stale: Stale::ALL,
        next_refresh: Instant::now(),
    };
    thread::Builder::new().spawn(move || worker.run())?;
    Ok(Handle { instructions: sender, wake_pipe: wake_sender })
}

#[derive(Clone, Copy, Default)]
struct Stale {
    listing: bool,
    watched: bool,
}

impl Stale {
    const ALL: Self = Self { listing: true, watched: true };

    fn any(self) -> bool {
        self.listing || self.watched
    }
}

struct Worker {
    daemon: Connection,
    home: Home,
    inputs: SyncSender<Input>,
    instructions: Receiver<Instruction>,
    /// Readable when there are instructions.
    wake_pipe: UnixStream,
    watched: Option<String>,
    /// The last event that the watched thread's projection included.
    read_up_to: u64,
    stale: Stale,
    next_refresh: Instant,
}

impl Worker {
    /// Runs until the main loop has ended.
    fn run(mut self) -> anyhow::Result<()> {
        loop {
            let Err(error) = self.follow();
            if let Some(rouse_client::Error::Disconnected { .. }) = error.downcast_ref() {
                self.send(Update::Offline(
                    "The daemon went away. Waiting for it to come back.".into(),
                ))?;
            } else {
                self.send(Update::Offline(describe_error(&error)))?;
                thread::sleep(RETRY_INTERVAL);
            }
            if let Err(error) = self.daemon.await_restart() {
                self.send(Update::Offline(describe_error(&error.into())))?;
                self.daemon = loop {
                    thread::sleep(RETRY_INTERVAL);
                    if let Ok(Some(daemon)) = Connection::attach(&self.home, None) {
                        break daemon;
                    }
                };
            }
        }
    }

    fn follow(&mut self) -> anyhow::Result<std::convert::Infallible> {
        self.daemon.call_once(&Subscribe::default())?;
        let providers = self.daemon.call_once(&ListProviders { path: input::path() })?;
        self.send(Update::Agents(input::installed_agents(providers)))?;
        self.stale = Stale::ALL;
        loop {
            while let Ok(instruction) = self.instructions.try_recv() {
                self.run_instruction(instruction)?;
            }
            if self.stale.any() && Instant::now() >= self.next_refresh {
                self.refresh()?;
            }
            if self.daemon.has_event() || self.wait()? {
                let event = self.daemon.next_event()?;
                self.handle_event(&event)?;
            }
        }
    }

    /// Sleeps until there is an instruction, an event or a refresh to do. Returns true for an event.
    fn wait(&mut self) -> anyhow::Result<bool> {
        let rest = self.next_refresh.saturating_duration_since(Instant::now());
        let timeout = self.stale.any().then(|| Timespec::try_from(rest)).transpose()?;
        let mut fds =
            [PollFd::new(&self.daemon, PollFlags::IN), PollFd::new(&self.wake_pipe, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut fds, timeout.as_ref()))?;
        let [event, instruction] = fds.map(|fd| !fd.revents().is_empty());
        if instruction && self.wake_pipe.read(&mut [0; 64])? == 0 {
            return Err(closed());
        }
        Ok(event)
    }

    fn run_instruction(&mut self, instruction: Instruction) -> anyhow::Result<()> {
        match instruction {
            Instruction::Watch(thread_id) => self.watched = Some(thread_id),
            Instruction::ReadDiff(thread_id) => {
                let whole = GetDiff { thread_id: thread_id.clone(), ..GetDiff::default() };
                let diff = self.daemon.call_once(&whole).map_err(Into::into);
                self.send(Update::Diff { thread_id, diff })?;
            }
            Instruction::Act(action) => {
                let result = self.send_command(&action);
                self.send(Update::Finished(action, result))?;
            }
        }
        // The user is waiting for the result, so the refresh is not delayed.
        (self.stale.watched, self.next_refresh) = (true, Instant::now());
        Ok(())
    }

    /// Uses a separate connection, since reconnecting for a retry would end the subscription.
    fn send_command(&self, action: &Action) -> anyhow::Result<Accepted> {
        let mut daemon =
            Connection::attach(&self.home, None)?.context("the daemon is not running")?;
        let (Command::CreateThread(thread), Some(draft)) = (&action.command, &action.draft) else {
            return Ok(daemon.command(action.command.clone())?);
        };
        let create = |thread| Command::CreateThread(Box::new(thread));
        let created = input::with_an_agent(&mut daemon, *thread.clone(), create)?;
        let (thread_id, text) =
            (created.thread_id.clone().unwrap_or_default(), draft.input.value());
        let first = DispatchMessage { thread_id, text: text.into(), ..DispatchMessage::default() };
        daemon.command(Command::Dispatch(first))?;
        Ok(created)
    }

    fn handle_event(&mut self, event: &Event) -> anyhow::Result<()> {
        let is_watched = self.watched.is_some() && event.thread_id == self.watched;
        let is_new = is_watched && event.sequence > self.read_up_to;
        match event.parse() {
            Some(
                Payload::MessageUpdated(MessageUpdate::Append { id, append, .. })
                | Payload::NodeUpdated(NodeUpdate::Append { id, append, .. }),
            ) => {
                if is_new && !self.stale.watched {
                    self.send(Update::Streamed { id, text: append })?;
                }
            }
            payload => {
                self.stale.listing |= !matches!(payload, Some(Payload::NodeUpdated(_)));
                self.stale.watched |= is_new;
            }
        }
        Ok(())
    }

    fn refresh(&mut self) -> anyhow::Result<()> {
        let (stale, began) = (std::mem::take(&mut self.stale), Instant::now());
        if stale.listing {
            let threads = self.daemon.threads_once(ListThreads::default())?.threads;
            let requests = self.daemon.call_once(&ListRuntimeRequests {})?.runtime_requests;
            self.send(Update::Listing(threads, requests))?;
            match self.daemon.call_once(&GetReport::default()) {
                // An older daemon has no jobs.
                Err(rouse_client::Error::Rpc(_)) => {}
                report => self.send(Update::Jobs(report?.jobs))?,
            }
        }
        if let Some(thread_id) = self.watched.clone().filter(|_| stale.watched) {
            let query = self.daemon.projection_query(&thread_id, TURNS);
            match self.daemon.call_once(&query) {
                // The thread was deleted, and the next listing says so.
                Err(error) if error.is_refusal(RefusalCode::ThreadNotFound) => {}
                projection => {
                    let projection = projection?;
                    self.read_up_to = projection.sequence;
                    self.send(Update::Watched(projection.into()))?;
                }
            }
        }
        // The pause grows with the cost of a refresh, so `top` takes at most a fifth of the time.
        self.next_refresh = Instant::now() + MIN_REFRESH_INTERVAL.max(4 * began.elapsed());
        Ok(())
    }

    fn send(&self, update: Update) -> anyhow::Result<()> {
        self.inputs.send(Input::Daemon(update)).map_err(|_| closed())
    }
}

fn closed() -> anyhow::Error {
    anyhow!("the view has closed")
}
