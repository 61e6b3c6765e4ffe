//! A blocking client.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::method::{DispatchCommand, Method};
use crate::{Accepted, Command, EVENT_METHOD, Event, Refusal, RpcError};

#[derive(Debug, thiserror::Error)]
pub enum ClientError {
    /// The connection failed or timed out. A command that was under way may have been applied.
    #[error("can't talk to the daemon: {0}")]
    Io(#[from] io::Error),
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The daemon did not understand the request.
    #[error(transparent)]
    Rpc(RpcError),
    #[error("can't read the daemon's answer: {0}")]
    Json(#[from] serde_json::Error),
}

/// One connection to the daemon.
#[derive(Debug)]
pub struct Client {
    socket: BufReader<UnixStream>,
    /// The line being read. It is kept here so that a timeout in mid-line loses nothing.
    line: Vec<u8>,
    last_id: u64,
    /// Events that arrived while a call waited for its response.
    events: VecDeque<Event>,
}

#[derive(Serialize)]
struct Outgoing<'a, P> {
    jsonrpc: &'static str,
    id: u64,
    method: &'a str,
    params: &'a P,
}

#[derive(Deserialize)]
struct Incoming {
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<RpcError>,
    method: Option<String>,
    params: Option<Box<RawValue>>,
}

impl From<UnixStream> for Client {
    fn from(socket: UnixStream) -> Self {
        Self {
            socket: BufReader::new(socket),
            line: Vec::new(),
            last_id: 0,
            events: VecDeque::new(),
        }
    }
}

impl Client {
    pub fn connect(socket: impl AsRef<Path>) -> io::Result<Self> {
        UnixStream::connect(socket).map(Self::from)
    }

    /// Bounds each later wait for an answer or an event.
    pub fn set_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.socket.get_ref().set_read_timeout(timeout)
    }

    pub fn call<M: Method>(&mut self, params: &M) -> Result<M::Result, ClientError> {
        self.call_by_name(M::NAME, params)
    }

    /// Applies a command. After an `Io` error or `outcome_unknown`, repeat it under the same id.
    pub fn command(
        &mut self,
        id: impl Into<String>,
        command: Command,
    ) -> Result<Accepted, ClientError> {
        self.call(&DispatchCommand { command_id: id.into(), env: None, command })
    }

    /// Calls any method, with params and a result of the caller's own types.
    pub fn call_by_name<R: DeserializeOwned>(
        &mut self,
        method: &str,
        params: &impl Serialize,
    ) -> Result<R, ClientError> {
        self.last_id += 1;
        let mut line =
            serde_json::to_vec(&Outgoing { jsonrpc: "2.0", id: self.last_id, method, params })?;
        line.push(b'\n');
        self.socket.get_mut().write_all(&line)?;
        loop {
            let incoming = self.receive()?;
            // An error with no id is about a line that the daemon could not read: this one.
            if incoming.id.is_some_and(|id| id != self.last_id) {
                continue;
            }
            if let Some(error) = incoming.error {
                return Err(error
                    .into_refusal()
                    .map_or_else(ClientError::Rpc, ClientError::Refused));
            }
            if let Some(result) = incoming.result {
                return Ok(serde_json::from_str(result.get())?);
            }
        }
    }

    /// Waits for the next event of this connection's subscriptions.
    pub fn next_event(&mut self) -> Result<Event, ClientError> {
        loop {
            if let Some(event) = self.events.pop_front() {
                return Ok(event);
            }
            // A subscription that fell behind the pruned log ends with an error.
            if let Incoming { id: None, error: Some(error), .. } = self.receive()? {
                return Err(error
                    .into_refusal()
                    .map_or_else(ClientError::Rpc, ClientError::Refused));
            }
        }
    }

    /// Whether [`Client::next_event`] has a whole line to look at without waiting.
    pub fn has_event(&self) -> bool {
        !self.events.is_empty() || self.socket.buffer().contains(&b'\n')
    }

    fn receive(&mut self) -> Result<Incoming, ClientError> {
        self.socket.read_until(b'\n', &mut self.line)?;
        if !self.line.ends_with(b"\n") {
            return Err(
                io::Error::new(io::ErrorKind::UnexpectedEof, "it closed the connection").into()
            );
        }
        let incoming: Incoming = serde_json::from_slice(&std::mem::take(&mut self.line))?;
        if let (Some(EVENT_METHOD), Some(params)) = (incoming.method.as_deref(), &incoming.params) {
            self.events.push_back(serde_json::from_str(params.get())?);
        }
        Ok(incoming)
    }
}
