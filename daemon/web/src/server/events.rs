//! `/api/events`: a line of JSON for each change, which tells the page what to fetch again.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use http_body_util::BodyExt;
use hyper::StatusCode;
use hyper::body::{Body, Bytes, Frame};
use rouse_api::method::Subscribe;
use rouse_client::{Connection, Home};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::json;
use tokio::sync::{OwnedSemaphorePermit, mpsc};

use super::response::{self, Rejection, Response};
use crate::{Device, Devices};

/// How often a quiet stream looks for a revocation, a closed page or the daemon's return.
const TICK: Duration = Duration::from_millis(250);
const HEARTBEAT: Duration = Duration::from_secs(10);
/// The most events that are merged into one write.
const MAX_BURST: usize = 256;
/// A browser that is this many writes behind loses its stream, and starts afresh.
const MAX_BACKLOG: usize = 1_024;

pub fn open(
    home: &Home,
    device: Device,
    permit: OwnedSemaphorePermit,
) -> Result<Response, Rejection> {
    let (sender, receiver) = mpsc::channel(MAX_BACKLOG);
    let stream = Stream { home: home.clone(), device, sender, sent_at: Instant::now() };
    let follow = move || {
        let _permit = permit;
        let Err(Ended) = stream.run();
    };
    std::thread::Builder::new().name("events".into()).spawn(follow).map_err(|_| Rejection::Busy)?;
    let body = Lines(receiver).boxed();
    let mut response = response::streamed(StatusCode::OK, "application/x-ndjson", body);
    // nginx would otherwise hold the lines back.
    response.headers_mut().insert("x-accel-buffering", response::value("no".into()));
    Ok(response)
}

/// The browser has gone, has fallen behind, or has been revoked.
struct Ended;

struct Stream {
    home: Home,
    device: Device,
    sender: mpsc::Sender<Bytes>,
    sent_at: Instant,
}

impl Stream {
    fn run(mut self) -> Result<Infallible, Ended> {
        let mut said_down = false;
        loop {
            if let Some(mut daemon) = self.subscribe() {
                self.send(signal("daemon.up"))?;
                said_down = false;
                while let Ok(lines) = next_burst(&mut daemon) {
                    self.send(lines)?;
                }
            }
            let is_news = !std::mem::replace(&mut said_down, true);
            self.send(if is_news { signal("daemon.down") } else { String::new() })?;
            std::thread::sleep(TICK);
        }
    }

    fn subscribe(&self) -> Option<Connection> {
        let deadline = Some(Instant::now() + HEARTBEAT);
        let mut daemon = Connection::attach(&self.home, deadline).ok()??;
        daemon.call_once(&Subscribe::default()).ok()?;
        Some(daemon)
    }

    /// With no lines, sends a heartbeat if one is due.
    fn send(&mut self, mut lines: String) -> Result<(), Ended> {
        let paired = Devices::of(&self.home).list().unwrap_or_default();
        if self.sender.is_closed() || paired.iter().all(|device| device.id != self.device.id) {
            return Err(Ended);
        }
        if lines.is_empty() {
            if self.sent_at.elapsed() < HEARTBEAT {
                return Ok(());
            }
            lines = signal("heartbeat");
        }
        self.sent_at = Instant::now();
        self.sender.try_send(lines.into()).map_err(|_| Ended)
    }
}

fn signal(kind: &str) -> String {
    format!("{}\n", json!({ "type": kind }))
}

/// The events that have arrived, without repeats. It is empty if none came within a tick.
fn next_burst(daemon: &mut Connection) -> rouse_client::Result<String> {
    let mut lines = Vec::new();
    let mut is_ready = daemon.has_event() || becomes_readable(daemon);
    // Half an event must not keep the stream from seeing a revocation.
    daemon.set_deadline(Some(Instant::now() + HEARTBEAT));
    for _ in 0..MAX_BURST {
        if !is_ready {
            break;
        }
        let event = daemon.next_event()?;
        let line = format!("{}\n", json!({ "type": event.r#type, "threadId": event.thread_id }));
        if !lines.contains(&line) {
            lines.push(line);
        }
        is_ready = daemon.has_event();
    }
    Ok(lines.concat())
}

fn becomes_readable(daemon: &Connection) -> bool {
    let tick = Timespec::try_from(TICK).ok();
    poll(&mut [PollFd::new(daemon, PollFlags::IN)], tick.as_ref()).is_ok_and(|ready| ready > 0)
}

struct Lines(mpsc::Receiver<Bytes>);

impl Body for Lines {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        self.0.poll_recv(cx).map(|lines| lines.map(|lines| Ok(Frame::data(lines))))
    }
}
