//! The client's side of JSON-RPC over an agent's standard streams.
//!
//! ```
//! use rouse_sdk::provider::Context;
//! use rouse_sdk::provider::jsonrpc::{Message, Peer};
//! use serde_json::json;
//!
//! #[derive(Debug, PartialEq)]
//! enum Call { Initialize }
//!
//! let (mut peer, mut cx) = (Peer::new(), Context::default());
//! peer.request(&mut cx, Call::Initialize, "initialize", json!({}));
//! let reply = peer.receive(r#"{"id":1,"result":{"version":2}}"#);
//! let result = Ok(json!({"version": 2}));
//! assert_eq!(reply, Some(Message::Response { call: Call::Initialize, result }));
//! ```

use std::fmt;

use serde::Deserializer as _;
use serde::de::{IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value, json};

use super::Context;

/// Numbers requests and matches replies to them. A `C` says what a request was for.
#[derive(Debug)]
pub struct Peer<C> {
    last_id: u64,
    pending: Vec<(u64, C)>,
    versioned: bool,
}

/// What the agent sent. Absent `params` are null.
#[derive(Debug, Clone, PartialEq)]
pub enum Message<C> {
    /// A request, which needs a [`Peer::reply`] or a [`Peer::refuse_unknown`].
    Request {
        /// What the reply must carry.
        id: Value,
        /// What it asks for.
        method: String,
        /// Its arguments.
        params: Value,
    },
    /// A notification, which needs no reply.
    Notification {
        /// What it reports.
        method: String,
        /// Its arguments.
        params: Value,
    },
    /// The response to a [`Peer::request`].
    Response {
        /// What that request was for.
        call: C,
        /// The result, or the agent's error.
        result: Result<Value, Error>,
    },
}

/// A request's failure.
#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    /// The agent's code, or 0 if it gave none.
    pub code: i64,
    /// The agent's message.
    pub message: String,
    /// The details, or null.
    pub data: Value,
}

impl Error {
    /// The request was not valid.
    pub const INVALID_REQUEST: i64 = -32600;
    /// There is no such method.
    pub const METHOD_NOT_FOUND: i64 = -32601;
    /// The method's arguments were not valid.
    pub const INVALID_PARAMS: i64 = -32602;
    /// The agent's reply was too long to read. The SDK sets this code, not the agent.
    pub const OVERLONG: i64 = -32099;

    fn from_wire(error: &Value) -> Self {
        let message = error["message"].as_str().or(error.as_str());
        Self {
            code: error["code"].as_i64().unwrap_or(0),
            message: message.map_or_else(|| error.to_string(), String::from),
            data: error["data"].clone(),
        }
    }
}

impl<C> Default for Peer<C> {
    fn default() -> Self {
        Self::new()
    }
}

impl<C> Peer<C> {
    /// A peer that writes JSON-RPC 2.0. It never requires the `jsonrpc` field of the agent.
    pub fn new() -> Self {
        Self { last_id: 0, pending: Vec::new(), versioned: true }
    }

    /// A peer that leaves the `jsonrpc` field out of what it writes.
    pub fn unversioned() -> Self {
        Self { versioned: false, ..Self::new() }
    }

    /// Sends a request. Its [`Message::Response`] will carry `call`.
    pub fn request(&mut self, cx: &mut Context, call: C, method: &str, params: Value) {
        self.last_id += 1;
        self.pending.push((self.last_id, call));
        self.send(cx, [("id", self.last_id.into()), ("method", method.into()), ("params", params)]);
    }

    /// Sends a notification. Null `params` are left out.
    pub fn notify(&self, cx: &mut Context, method: &str, params: Value) {
        let params = (!params.is_null()).then_some(("params", params));
        self.send(cx, [("method", method.into())].into_iter().chain(params));
    }

    /// Answers the agent's request `id`.
    pub fn reply(&self, cx: &mut Context, id: Value, result: Value) {
        self.send(cx, [("id", id), ("result", result)]);
    }

    /// Fails the agent's request `id`.
    pub fn refuse(&self, cx: &mut Context, id: Value, code: i64, message: &str) {
        self.send(cx, [("id", id), ("error", json!({"code": code, "message": message}))]);
    }

    /// Fails a request that the provider does not know, so that the agent does not wait for ever.
    pub fn refuse_unknown(&self, cx: &mut Context, id: Value, method: &str) {
        self.refuse(cx, id, Error::METHOD_NOT_FOUND, &format!("Rouse does not offer {method}"));
    }

    /// Reads a line. One that is not JSON-RPC, or that answers no request, is logged and skipped.
    pub fn receive(&mut self, line: &str) -> Option<Message<C>> {
        let message = self.parse(line);
        if message.is_none() && !line.trim().is_empty() {
            let start = &line[..line.floor_char_boundary(200)];
            crate::log(&format!("skipped a line that is not protocol: {start}"));
        }
        message
    }

    /// Reads the start of a line that was too long. A request is refused, and a reply comes back
    /// as an [`Error::OVERLONG`], so that neither side waits for ever.
    pub fn receive_overlong(&mut self, cx: &mut Context, start: &str) -> Option<Message<C>> {
        let mut head = Head::default();
        // The text is truncated, so parsing always fails, after it has filled `head`.
        let _ = serde_json::Deserializer::from_str(start).deserialize_map(&mut head);
        let call = match head {
            Head { id: Some(id), is_call: true, .. } => {
                self.refuse(cx, id, Error::INVALID_REQUEST, "The request is too long to read");
                return None;
            }
            Head { is_reply: false, .. } => return None,
            Head { id: Some(id), .. } => self.take(&id)?,
            // The id comes after the long part. The latest request is the likeliest.
            Head { id: None, .. } => self.pending.pop()?.1,
        };
        let message = "The agent's reply was over 16 MiB".into();
        let result = Err(Error { code: Error::OVERLONG, message, data: Value::Null });
        Some(Message::Response { call, result })
    }

    fn parse(&mut self, line: &str) -> Option<Message<C>> {
        let Ok(Value::Object(mut fields)) = serde_json::from_str(line) else { return None };
        let id = fields.remove("id").filter(|id| !id.is_null());
        if let Some(Value::String(method)) = fields.remove("method") {
            let params = fields.remove("params").unwrap_or_default();
            return Some(match id {
                Some(id) => Message::Request { id, method, params },
                None => Message::Notification { method, params },
            });
        }
        let result = match fields.get("error").filter(|error| !error.is_null()) {
            Some(error) => Err(Error::from_wire(error)),
            None => Ok(fields.remove("result")?),
        };
        Some(Message::Response { call: self.take(&id?)?, result })
    }

    fn take(&mut self, id: &Value) -> Option<C> {
        let at = self.pending.iter().position(|(pending, _)| id == pending)?;
        Some(self.pending.remove(at).1)
    }

    fn send(&self, cx: &mut Context, fields: impl IntoIterator<Item = (&'static str, Value)>) {
        let mut message = Map::new();
        for (key, value) in
            self.versioned.then(|| ("jsonrpc", "2.0".into())).into_iter().chain(fields)
        {
            message.insert(key.into(), value);
        }
        cx.write_json(&Value::Object(message));
    }
}

/// What the first fields of a message say about it.
#[derive(Default)]
struct Head {
    id: Option<Value>,
    is_call: bool,
    is_reply: bool,
}

impl<'de> Visitor<'de> for &mut Head {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a JSON-RPC message")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key::<String>()? {
            self.is_call |= key == "method" || key == "params";
            self.is_reply |= key == "result" || key == "error";
            if key == "id" {
                self.id = map.next_value()?;
            } else {
                map.next_value::<IgnoredAny>()?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::Action;

    fn with_two_pending() -> Peer<&'static str> {
        let mut peer = Peer::new();
        for call in ["first", "second"] {
            peer.request(&mut Context::default(), call, call, json!({}));
        }
        peer
    }

    fn failed(message: Option<Message<&str>>) -> Option<(&str, i64)> {
        match message? {
            Message::Response { call, result } => Some((call, result.err()?.code)),
            _ => None,
        }
    }

    #[test]
    fn a_reply_counts_once_and_junk_never() {
        let mut peer = with_two_pending();
        for junk in ["", "[1]", "{", r#"{"id":1}"#, r#"{"id":9,"result":1}"#, r#"{"method":1}"#] {
            assert_eq!(peer.receive(junk), None, "{junk}");
        }
        let reply = r#"{"id":1,"error":{"code":401,"message":"no"}}"#;
        assert_eq!(failed(peer.receive(reply)), Some(("first", 401)));
        assert_eq!(peer.receive(reply), None);
    }

    #[test]
    fn an_overlong_reply_fails_its_request() {
        for (start, call) in [
            (r#"{"jsonrpc":"2.0","id":1,"result":{"history":["a"#, Some("first")),
            (r#"{"result":{"id":1,"history":["a"#, Some("second")),
            (r#"{"method":"update","params":{"id":1,"result":"a"#, None),
            ("aaaa", None),
        ] {
            let message = with_two_pending().receive_overlong(&mut Context::default(), start);
            assert_eq!(failed(message), call.map(|call| (call, Error::OVERLONG)), "{start}");
        }
    }

    #[test]
    fn an_overlong_request_is_refused() {
        let (mut peer, mut cx) = (Peer::<()>::unversioned(), Context::default());
        assert_eq!(peer.receive_overlong(&mut cx, r#"{"id":"a","method":"m","params":"x"#), None);
        let [Action::Write(line)] = &cx.into_actions()[..] else { panic!("no reply") };
        let error = json!({"code": -32600, "message": "The request is too long to read"});
        assert_eq!(
            serde_json::from_str::<Value>(line).unwrap(),
            json!({"id": "a", "error": error})
        );
    }
}
