//! What the extension sends through pi's dialogs: permission requests, and calls of Rouse's tools.

use std::collections::BTreeMap;

use rouse_sdk::provider::{
    Answer, Context, Decision, Lenient, Request, RequestKind, ToolResult, unified_diff,
};
use serde_json::{Value, json};

#[derive(Default)]
pub struct Dialogs {
    /// The dialog of each open call of Rouse's tools.
    calls: BTreeMap<u64, String>,
    last_call: u64,
}

impl Dialogs {
    pub fn open(&mut self, dialog: &Value, cx: &mut Context) {
        let id = dialog["id"].text();
        let message: Value = dialog["placeholder"].text().parse().unwrap_or_default();
        let input = &message["input"];
        match (dialog["method"].text(), dialog["title"].text(), message["call"].as_str()) {
            ("input", "rouse", Some(tool)) => {
                self.last_call += 1;
                self.calls.insert(self.last_call, id.into());
                cx.call_tool(self.last_call, tool, input);
            }
            ("input", "rouse", None) => cx.ask(request(id, message["ask"].text(), input)),
            // Another extension's dialog would wait for ever.
            ("input" | "select" | "confirm" | "editor", title, _) => {
                cx.notice(format!("An extension's dialog was cancelled: {title}"));
                cx.write_json(
                    &json!({"type": "extension_ui_response", "id": id, "cancelled": true}),
                );
            }
            _ => {}
        }
    }

    pub fn tool_result(&mut self, result: &ToolResult, cx: &mut Context) {
        if let Some(dialog) = self.calls.remove(&result.id) {
            reply(&dialog, !result.is_error, &result.json, cx);
        }
    }
}

pub fn answer(answer: &Answer, cx: &mut Context) {
    let is_accepted = matches!(answer.decision, Decision::Accept | Decision::AcceptForSession);
    let reason = answer.reason.as_deref().unwrap_or("the user did not allow it");
    reply(&answer.request, is_accepted, &format!("It was declined: {reason}."), cx);
}

fn reply(dialog: &str, ok: bool, text: &str, cx: &mut Context) {
    let value = json!({"ok": ok, "text": text}).to_string();
    cx.write_json(&json!({"type": "extension_ui_response", "id": dialog, "value": value}));
}

fn request(id: &str, tool: &str, input: &Value) -> Request {
    let new = |kind| Request::new(id, kind, title(tool, input));
    match tool {
        "bash" => {
            Request { command: Some(input["command"].text().into()), ..new(RequestKind::Command) }
        }
        "write" | "edit" => {
            let paths = vec![input["path"].text().into()];
            Request { paths, diff: diff(tool, input), ..new(RequestKind::Edit) }
        }
        _ => Request::new(id, RequestKind::Tool, format!("{tool} {input}")),
    }
}

pub fn title(tool: &str, input: &Value) -> String {
    match (input["command"].as_str(), input["path"].as_str()) {
        (Some(command), _) if tool == "bash" => command.into(),
        (_, Some(path)) => format!("{tool} {path}"),
        _ => tool.into(),
    }
}

pub fn diff(tool: &str, input: &Value) -> Option<String> {
    let path = input["path"].text();
    let edit = |it: &Value| unified_diff(path, Some(it["oldText"].text()), it["newText"].text());
    match tool {
        "write" => Some(unified_diff(path, None, input["content"].text())),
        "edit" => Some(input["edits"].list().iter().map(edit).collect()),
        _ => None,
    }
}
