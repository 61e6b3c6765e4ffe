//! HTTP and server-sent events, for an agent that is a server.
//!
//! Call [`Context::reserve_port`], and launch the agent on the port that
//! [`Provider::port`](super::Provider::port) gets. [`Context::http`] then reaches that process on
//! `127.0.0.1`, and nothing else. A request waits for the agent to begin listening, and is dropped
//! with no reply when the process ends. No redirect is followed.
//!
//! At most 32 requests are open at once. A body or an event has at most 16 MiB.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Context;
use super::extension::{HTTP, PORT};

/// A request to the agent.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Request {
    /// `GET`, `HEAD`, `POST`, `PUT`, `PATCH` or `DELETE`.
    pub method: String,
    /// It starts with `/`, and may have a query.
    pub path: String,
    /// Names and values. Rouse sets `Host` and `Content-Length`.
    pub headers: Vec<(String, String)>,
    /// Empty for none.
    pub body: String,
    /// The user and the password.
    pub basic_auth: Option<(String, String)>,
    /// For the whole response, or for the start of a stream. A minute by default; at most an hour.
    pub timeout_ms: u64,
}

impl Request {
    /// A request with no body.
    pub fn new(method: &str, path: impl Into<String>) -> Self {
        let (headers, body, basic_auth) = Default::default();
        Self {
            method: method.into(),
            path: path.into(),
            headers,
            body,
            basic_auth,
            timeout_ms: 60_000,
        }
    }

    /// A `POST` of JSON.
    pub fn post(path: impl Into<String>, body: &Value) -> Self {
        let headers = vec![("content-type".into(), "application/json".into())];
        Self { headers, body: body.to_string(), ..Self::new("POST", path) }
    }
}

/// What comes of a request: a response, or any number of events and then `Closed`. `Failed` may
/// take the place of the last.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reply {
    /// A whole response, of any status.
    Response {
        /// Such as 200.
        status: u16,
        /// As text.
        body: String,
    },
    /// An event of a response whose type is `text/event-stream`.
    Event {
        /// Empty if it has none.
        name: String,
        /// Its lines of data, joined.
        data: String,
    },
    /// The agent ended the stream.
    Closed,
    /// The request was malformed, broke a limit, or lost its connection.
    Failed {
        /// The cause.
        message: String,
    },
}

/// A reply, with its request's id.
#[derive(Deserialize)]
pub(super) struct Addressed {
    pub id: u64,
    #[serde(flatten)]
    pub reply: Reply,
}

impl Context {
    /// Asks for a free loopback port for the next process that is launched.
    pub fn reserve_port(&mut self) {
        self.send_extension(PORT, &Value::Null);
    }

    /// Sends a request. [`Provider::http`](super::Provider::http) gets its replies, with `id`.
    pub fn http(&mut self, id: u64, request: &Request) {
        let mut request = json!(request);
        request["id"] = id.into();
        self.send_extension(HTTP, &request);
    }
}
