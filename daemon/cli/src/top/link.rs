//! The thread that talks to the daemon.
//!
//! Streamed text is passed on as it comes. Any other event only says what to read again, so the
//! view repeats none of the daemon's rules, and a reconnection is nothing special.

use std::io::{self, Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::mpsc::{Receiver, SyncSender, TrySendError, sync_channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use rouse_protocol::method::{
    GetThreadProjection, ListRuntimeRequests, ListThreads, Method, Projection, Subscribe,
    ThreadSummary,
};
use rouse_protocol::{
    Accepted, Command, Event, MessageUpdate, NodeUpdate, Payload, RefusalCode, RuntimeRequest,
};
use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::Input;
use super::draft::Draft;
use crate::Connection;
use crate::connection::Lost;
use crate::exit::{classify, is_refusal};
use rouse_os::home::Home;

/// How many finished turns of a transcript are read.
const TURNS: u32 = 20;
const SHORTEST_REST: Duration = Duration::from_millis(100);
const RETRY: Duration = Duration::from_secs(1);

pub enum Order {
    Watch(String),
    Run(Box<Errand>),
}

pub struct Errand {
    pub command: Command,
    /// What to say if it is accepted.
    pub done: String,
    /// What the user typed, to give back if it is not.
    pub draft: Option<Draft>,
}

pub enum News {
    Listing(Vec<ThreadSummary>, Vec<RuntimeRequest>),
    Watched(Box<Projection>),
    /// More text for a message or a node of the watched thread.
    Streamed {
        id: String,
        text: String,
    },
    Answered(Box<Errand>, Result<Accepted, String>),
    /// Why there is no news. The next listing ends it.
    Away(String),
}

pub struct Handle {
    orders: SyncSender<Order>,
    bell: UnixStream,
}

impl Handle {
    /// Never waits: an order that there is no room for comes back.
    pub fn give(&self, order: Order) -> Result<(), Order> {
        self.orders.try_send(order).map_err(|error| match error {
            TrySendError::Full(order) | TrySendError::Disconnected(order) => order,
        })?;
        // A bell that is full is ringing already.
        let _ = (&self.bell).write(&[0]);
        Ok(())
    }
}

pub fn start(daemon: Connection, home: Home, inputs: SyncSender<Input>) -> io::Result<Handle> {
    let (sender, orders) = sync_channel(64);
    let (ringer, bell) = UnixStream::pair()?;
    ringer.set_nonblocking(true)?;
    let link = Link {
        daemon,
        home,
        inputs,
        orders,
        bell,
        watched: None,
        read_up_to: 0,
        stale: Stale::ALL,
        rest_until: Instant::now(),
    };
    thread::Builder::new().spawn(move || link.run())?;
    Ok(Handle { orders: sender, bell: ringer })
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

struct Link {
    daemon: Connection,
    home: Home,
    inputs: SyncSender<Input>,
    orders: Receiver<Order>,
    /// Readable when there are orders.
    bell: UnixStream,
    watched: Option<String>,
    /// The last event that the watched thread's projection included.
    read_up_to: u64,
    stale: Stale,
    rest_until: Instant,
}

impl Link {
    /// Ends when nobody listens any more.
    fn run(mut self) -> anyhow::Result<()> {
        loop {
            let Err(error) = self.follow();
            if error.is::<Lost>() {
                self.tell(News::Away("The daemon went away. Waiting for it to come back.".into()))?;
            } else {
                self.tell(News::Away(in_words(&error)))?;
                thread::sleep(RETRY);
            }
            if let Err(error) = self.daemon.ride_out() {
                self.tell(News::Away(in_words(&error)))?;
                self.daemon = loop {
                    thread::sleep(RETRY);
                    if let Ok(Some(daemon)) = Connection::attach(&self.home, None) {
                        break daemon;
                    }
                };
            }
        }
    }

    fn follow(&mut self) -> anyhow::Result<std::convert::Infallible> {
        self.read(&Subscribe::default())?;
        self.stale = Stale::ALL;
        loop {
            while let Ok(order) = self.orders.try_recv() {
                self.obey(order)?;
            }
            if self.stale.any() && Instant::now() >= self.rest_until {
                self.refresh()?;
            }
            if self.daemon.has_event() || self.wait()? {
                let event = self.daemon.next_event()?;
                self.note(&event)?;
            }
        }
    }

    /// Sleeps until there is an order, an event or a refresh to do. True means an event.
    fn wait(&mut self) -> anyhow::Result<bool> {
        let rest = self.rest_until.saturating_duration_since(Instant::now());
        let timeout = self.stale.any().then(|| Timespec::try_from(rest)).transpose()?;
        let mut fds =
            [PollFd::new(&self.daemon, PollFlags::IN), PollFd::new(&self.bell, PollFlags::IN)];
        rustix::io::retry_on_intr(|| poll(&mut fds, timeout.as_ref()))?;
        let [event, order] = fds.map(|fd| !fd.revents().is_empty());
        if order && self.bell.read(&mut [0; 64])? == 0 {
            return Err(closed());
        }
        Ok(event)
    }

    fn obey(&mut self, order: Order) -> anyhow::Result<()> {
        match order {
            Order::Watch(thread_id) => self.watched = Some(thread_id),
            Order::Run(errand) => {
                // A command reconnects by itself, which would silently end the subscription.
                let answer = Connection::attach(&self.home, None)
                    .and_then(|daemon| daemon.context("the daemon is not running"))
                    .and_then(|mut daemon| daemon.command(errand.command.clone()));
                self.tell(News::Answered(errand, answer.map_err(|error| in_words(&error))))?;
            }
        }
        // The user is waiting to see this.
        (self.stale.watched, self.rest_until) = (true, Instant::now());
        Ok(())
    }

    fn note(&mut self, event: &Event) -> anyhow::Result<()> {
        let is_watched = self.watched.is_some() && event.thread_id == self.watched;
        let is_new = is_watched && event.sequence > self.read_up_to;
        match event.parse() {
            Some(
                Payload::MessageUpdated(MessageUpdate::Append { id, append, .. })
                | Payload::NodeUpdated(NodeUpdate::Append { id, append, .. }),
            ) => {
                if is_new && !self.stale.watched {
                    self.tell(News::Streamed { id, text: append })?;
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
            let threads = self.threads()?;
            let requests = self.read(&ListRuntimeRequests {})?.runtime_requests;
            self.tell(News::Listing(threads, requests))?;
        }
        if let Some(thread_id) = self.watched.clone().filter(|_| stale.watched) {
            match self.read(&GetThreadProjection { thread_id, limit: Some(TURNS), cursor: None }) {
                // It was deleted, and the next listing says so.
                Err(error) if is_refusal(&error, RefusalCode::ThreadNotFound) => {}
                projection => {
                    let projection = projection?;
                    self.read_up_to = projection.sequence;
                    self.tell(News::Watched(projection.into()))?;
                }
            }
        }
        // However much there is to read, a view takes a small share of a busy daemon's time.
        self.rest_until = Instant::now() + SHORTEST_REST.max(4 * began.elapsed());
        Ok(())
    }

    fn threads(&mut self) -> anyhow::Result<Vec<ThreadSummary>> {
        let (mut threads, mut cursor) = (Vec::new(), None);
        loop {
            let page = self.read(&ListThreads { cursor, ..ListThreads::default() })?;
            threads.extend(page.threads);
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(threads);
            }
        }
    }

    /// Unlike [`Connection::call`], this never starts a daemon that the user has just stopped.
    fn read<M: Method>(&mut self, params: &M) -> anyhow::Result<M::Result> {
        self.daemon.call_once(M::NAME, params)
    }

    fn tell(&self, news: News) -> anyhow::Result<()> {
        self.inputs.send(Input::Daemon(news)).map_err(|_| closed())
    }
}

fn closed() -> anyhow::Error {
    anyhow!("the view has closed")
}

fn in_words(error: &anyhow::Error) -> String {
    match classify(error) {
        (_, Some(hint)) => format!("{error:#} ({hint})"),
        (_, None) => format!("{error:#}"),
    }
}
