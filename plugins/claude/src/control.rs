//! Control requests and their replies, in both directions.

use rouse_sdk::provider::Context;
use serde_json::{Value, json};

/// What a request to Claude Code was for.
#[derive(Clone, Copy, PartialEq)]
pub enum RequestTag {
    Initialize,
    ListRules,
    Restrict,
    Effort,
    /// An interrupt, or the end of a background task.
    Stop,
}

#[derive(Default)]
pub struct Control {
    sent: u64,
    pending: Vec<(String, RequestTag)>,
}

impl Control {
    pub fn request(&mut self, cx: &mut Context, call: RequestTag, request: Value) {
        self.sent += 1;
        let id = format!("rouse-{}", self.sent);
        cx.write_json(&json!({"type": "control_request", "request_id": id, "request": request}));
        self.pending.push((id, call));
    }

    /// Changes settings for the life of this process.
    pub fn apply_settings(&mut self, cx: &mut Context, call: RequestTag, settings: Value) {
        self.request(cx, call, json!({"subtype": "apply_flag_settings", "settings": settings}));
    }

    /// The request that `reply` answers.
    pub fn take(&mut self, reply: &Value) -> Option<RequestTag> {
        let at = self.pending.iter().position(|(id, _)| reply["request_id"] == **id)?;
        Some(self.pending.remove(at).1)
    }

    pub fn is_pending(&self, call: RequestTag) -> bool {
        self.pending.iter().any(|&(_, pending)| pending == call)
    }
}

pub fn reply(cx: &mut Context, id: &str, response: Value) {
    let response = json!({"subtype": "success", "request_id": id, "response": response});
    cx.write_json(&json!({"type": "control_response", "response": response}));
}

pub fn refuse(cx: &mut Context, id: &str, error: &str) {
    let response = json!({"subtype": "error", "request_id": id, "error": error});
    cx.write_json(&json!({"type": "control_response", "response": response}));
}

/// Builds a substitute for a request or a reply that was too long, so that neither side hangs.
pub fn overlong(start: &str) -> Option<Value> {
    let kind = start.strip_prefix(r#"{"type":""#)?.split_once('"')?.0;
    let id = start.split_once(r#""request_id":""#)?.1.split_once('"')?.0;
    let response =
        json!({"subtype": "error", "request_id": id, "error": "its reply was over 16 MiB"});
    let request = json!({"subtype": "a request over 16 MiB"});
    matches!(kind, "control_request" | "control_response")
        .then(|| json!({"type": kind, "request_id": id, "request": request, "response": response}))
}
