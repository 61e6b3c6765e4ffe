//! One HTTP request to an agent, and its response or its stream of events.

use std::io::{self, ErrorKind};
use std::net::Ipv4Addr;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use hyper::http::uri::PathAndQuery;
use hyper_util::rt::TokioIo;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::TcpStream;
use tokio::sync::mpsc::Sender;
use tokio::time::{Instant, sleep, timeout_at};

use super::events::{Event, EventParser};

/// The most in a request's body, a response's body or one event.
pub const MAX_BYTES: usize = 16 << 20;
const MAX_TIMEOUT_MS: u64 = 3_600_000;
const METHODS: [&str; 6] = ["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"];
/// How often to try the port of an agent that is still starting.
const CONNECT_INTERVAL: Duration = Duration::from_millis(50);

/// As the plugin wrote it. It has no host or port, so it can't name any but the agent's.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub id: u64,
    method: String,
    path: String,
    #[serde(default)]
    headers: Vec<(String, String)>,
    #[serde(default)]
    body: String,
    /// The user and the password.
    basic_auth: Option<(String, String)>,
    timeout_ms: u64,
}

#[derive(Debug, thiserror::Error)]
pub enum HttpError {
    #[error("the agent is not running on a port: reserve one, then launch it")]
    NoAgent,
    #[error("{0} requests are already open")]
    TooManyRequests(usize),
    #[error("the method must be one of {}", METHODS.join(", "))]
    Method,
    #[error("the path must start with `/`")]
    Path,
    #[error("a body or an event is over {} MiB", MAX_BYTES >> 20)]
    TooLarge,
    #[error("the agent did not answer within {0} ms")]
    TimedOut(u64),
    #[error("the request is malformed: {0}")]
    Malformed(#[from] hyper::http::Error),
    #[error("can't connect: {0}")]
    Connect(#[from] io::Error),
    #[error("{0}")]
    Protocol(#[from] hyper::Error),
}

/// Sends any events, and returns the last reply. A redirect is a response like any other.
pub async fn run(port: u16, request: Request, events: &Sender<Value>) -> Result<Value, HttpError> {
    let (id, ms) = (request.id, request.timeout_ms.min(MAX_TIMEOUT_MS));
    let deadline = Instant::now() + Duration::from_millis(ms);
    let timed_out = |_| HttpError::TimedOut(ms);
    let request = build(port, request)?;
    let stream = timeout_at(deadline, connect(port)).await.map_err(timed_out)??;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    let exchange = async {
        let response = timeout_at(deadline, sender.send_request(request)).await;
        let (head, body) = response.map_err(timed_out)??.into_parts();
        let media_type = head.headers.get(CONTENT_TYPE).map_or(&[][..], |it| it.as_bytes());
        if head.status.is_success() && media_type.starts_with(b"text/event-stream") {
            return relay_events(id, body, events).await;
        }
        let body = timeout_at(deadline, Limited::new(body, MAX_BYTES).collect()).await;
        let body = body.map_err(timed_out)?.map_err(|cause| {
            cause.downcast().map_or(HttpError::TooLarge, |cause| HttpError::Protocol(*cause))
        })?;
        let body = String::from_utf8_lossy(&body.to_bytes()).into_owned();
        Ok(json!({"id": id, "type": "response", "status": head.status.as_u16(), "body": body}))
    };
    // A connection that fails also fails the exchange, which has the better error.
    let drive = async {
        let _ = connection.await;
        std::future::pending().await
    };
    tokio::select! {
        result = exchange => result,
        never = drive => never,
    }
}

fn build(port: u16, request: Request) -> Result<hyper::Request<Full<Bytes>>, HttpError> {
    let Request { method, path, headers, body, basic_auth, .. } = request;
    if !METHODS.contains(&method.as_str()) {
        return Err(HttpError::Method);
    } else if !path.starts_with('/') {
        return Err(HttpError::Path);
    } else if body.len() > MAX_BYTES {
        return Err(HttpError::TooLarge);
    }
    let path: PathAndQuery = path.parse().map_err(hyper::http::Error::from)?;
    let mut builder = hyper::Request::builder().method(method.as_str()).uri(path);
    builder = builder.header(HOST, format!("{}:{port}", Ipv4Addr::LOCALHOST));
    if let Some((user, password)) = basic_auth {
        let credentials = BASE64_STANDARD.encode(format!("{user}:{password}"));
        builder = builder.header(AUTHORIZATION, format!("Basic {credentials}"));
    }
    let builder = headers.into_iter().fold(builder, |it, (name, value)| it.header(name, value));
    Ok(builder.body(Full::from(body))?)
}

async fn connect(port: u16) -> io::Result<TcpStream> {
    loop {
        match TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await {
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => {
                sleep(CONNECT_INTERVAL).await;
            }
            result => return result,
        }
    }
}

async fn relay_events(
    id: u64,
    mut body: Incoming,
    events: &Sender<Value>,
) -> Result<Value, HttpError> {
    let mut parser = EventParser::default();
    while let Some(frame) = body.frame().await {
        for Event { name, data } in parser.push(&frame?.into_data().unwrap_or_default()) {
            let event = json!({"id": id, "type": "event", "name": name, "data": data});
            let _ = events.send(event).await;
        }
        if parser.pending_bytes() > MAX_BYTES {
            return Err(HttpError::TooLarge);
        }
    }
    Ok(json!({"id": id, "type": "closed"}))
}
