//! JSON-RPC with the editor, one message a line.

use std::io::{self, Write};

use rouse_api::{RefusalCode, RpcError};
use rouse_os::lines::Line;
use serde_json::{Value, json};

use crate::inbox::MAX_LINE_BYTES;

pub const INTERNAL_ERROR: i32 = -32603;
const NOT_FOUND: i32 = -32002;

pub type Result<T, E = RpcError> = std::result::Result<T, E>;

pub enum Message {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// `result` is null if the editor answered with an error.
    Response {
        id: Value,
        result: Value,
    },
}

impl Message {
    pub fn parse(line: Line) -> Result<Self> {
        let Line::Whole(line) = line else {
            let message = format!("That message is over {} MiB.", MAX_LINE_BYTES >> 20);
            return Err(RpcError::new(RpcError::INVALID_REQUEST, message));
        };
        let value = serde_json::from_slice(&line).map_err(|cause| {
            RpcError::new(RpcError::PARSE, format!("That line is not JSON: {cause}."))
        })?;
        let mut fields = match value {
            Value::Object(fields) => fields,
            _ => Default::default(),
        };
        let params = fields.remove("params").unwrap_or_else(|| json!({}));
        match (fields.remove("id"), fields.remove("method")) {
            (Some(id), Some(Value::String(method))) => Ok(Self::Request { id, method, params }),
            (None, Some(Value::String(method))) => Ok(Self::Notification { method, params }),
            (Some(id), None) => {
                Ok(Self::Response { id, result: fields.remove("result").unwrap_or_default() })
            }
            _ => Err(RpcError::new(
                RpcError::INVALID_REQUEST,
                "A message must be an object with a method or an id.",
            )),
        }
    }
}

#[derive(Default)]
pub struct Editor {
    /// What it calls itself.
    pub name: Option<String>,
    /// Whether it can show a form.
    pub has_forms: bool,
    /// It has stopped reading.
    pub is_gone: bool,
    last_id: u64,
}

impl Editor {
    pub fn respond(&mut self, id: &Value, result: Result<Value>) {
        self.send(match result {
            Ok(result) => json!({ "id": id, "result": result }),
            Err(error) => json!({ "id": id, "error": error }),
        });
    }

    /// Returns the id that the response will have.
    pub fn request(&mut self, method: &str, params: Value) -> u64 {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    pub fn update(&mut self, session_id: &str, update: Value) {
        self.notify("session/update", json!({ "sessionId": session_id, "update": update }));
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.is_gone |= io::stdout().write_all(format!("{message}\n").as_bytes()).is_err();
    }
}

pub fn invalid(message: impl Into<String>) -> RpcError {
    RpcError::new(RpcError::INVALID_PARAMS, message)
}

/// The daemon's own code for a refusal means "log in" in this protocol, so it is never passed on.
pub fn failure(error: rouse_client::Error) -> RpcError {
    let rouse_client::Error::Refused(refusal) = error else {
        return RpcError::new(
            INTERNAL_ERROR,
            format!("{error}. `rouse doctor` looks for the cause."),
        );
    };
    let code = match refusal.code {
        RefusalCode::ThreadNotFound => NOT_FOUND,
        RefusalCode::InvalidValue | RefusalCode::DirectoryNotFound => RpcError::INVALID_PARAMS,
        _ => INTERNAL_ERROR,
    };
    RpcError::new(code, with_hint(refusal.message, refusal.hint))
}

pub fn with_hint(message: String, hint: Option<String>) -> String {
    hint.into_iter().fold(message, |message, hint| format!("{message} To go on: {hint}"))
}
