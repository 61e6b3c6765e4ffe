//! One turn: its transcript, and how its end is found.
//!
//! pi has no event for the end. After `agent_end` it may retry or compact and go on, and it says so
//! before it reads another command. So the turn is over if pi is still at rest when it has answered
//! one more command.

use rouse_sdk::provider::{
    Context, Failure, FailureClass, Lenient, Outcome, Progress, Tool, Usage,
};
use serde_json::{Value, json};

use crate::dialogs::{diff, title};

#[derive(Default)]
pub struct LiveTurn {
    now: u64,
    /// pi is running the model or a tool, or is about to again. Only then does an abort work.
    is_working: bool,
    is_interrupted: bool,
    /// The commands that were sent to see whether pi is at rest, and are not yet answered.
    probes: u32,
    messages: u32,
    /// Why the latest reply of the model failed.
    error: Option<String>,
}

pub const PROBE: &str = "probe";

impl LiveTurn {
    pub fn new(now: u64) -> Self {
        Self { now, ..Self::default() }
    }

    pub fn interrupt(&mut self, cx: &mut Context) {
        self.is_interrupted = true;
        if self.is_working {
            cx.write_json(&json!({"type": "abort"}));
        }
    }

    /// Takes the answer to a probe, and returns the outcome if the turn is over.
    pub fn probed(&mut self) -> Option<Outcome> {
        self.probes = self.probes.checked_sub(1)?;
        (self.probes == 0 && !self.is_working).then(|| match &self.error {
            _ if self.is_interrupted => Outcome::Interrupted,
            Some(cause) => Outcome::Failed(self.failure(cause)),
            None => Outcome::Completed,
        })
    }

    pub fn failure(&self, cause: &str) -> Failure {
        // pi puts the HTTP status first.
        let status = cause.split(' ').next().and_then(|word| word.parse().ok());
        let class = match cause.contains("/login") {
            true => FailureClass::NotLoggedIn,
            false => FailureClass::of(status, cause, self.now),
        };
        Failure::explained(class, cause, "pi")
    }

    pub fn event(&mut self, event: &Value, cx: &mut Context) {
        let (call, tool) = (event["toolCallId"].text(), event["toolName"].text());
        match event["type"].text() {
            "agent_start" | "auto_retry_start" | "compaction_start" => {
                self.is_working = true;
                if self.is_interrupted {
                    self.interrupt(cx);
                }
            }
            "auto_retry_end" if event["success"] == true => {}
            "compaction_end" if event["willRetry"] == true => {}
            "agent_end" | "auto_retry_end" | "compaction_end" => {
                (self.is_working, self.probes) = (false, self.probes + 1);
                cx.write_json(&json!({"type": "get_state", "id": PROBE}));
            }
            "message_update" => {
                let update = &event["assistantMessageEvent"];
                let id = format!("{}.{}", self.messages, update["contentIndex"]);
                match update["type"].text() {
                    "text_delta" => cx.text(id, update["delta"].text()),
                    "thinking_delta" => cx.reasoning(id, update["delta"].text()),
                    _ => {}
                }
            }
            "message_end" if event["message"]["role"] == "assistant" => {
                self.message_ended(&event["message"], cx);
            }
            "tool_execution_start" => cx.tool(Tool {
                title: Some(title(tool, &event["args"])),
                progress: Some(Progress::Running),
                input: Some(event["args"].to_string()),
                diff: diff(tool, &event["args"]),
                ..Tool::new(call)
            }),
            "tool_execution_update" => cx.replace_tool_output(call, &text(&event["partialResult"])),
            "tool_execution_end" => {
                cx.replace_tool_output(call, &text(&event["result"]));
                let has_failed = event["isError"] == true;
                let progress = if has_failed { Progress::Failed } else { Progress::Completed };
                cx.tool(Tool { progress: Some(progress), ..Tool::new(call) });
            }
            "extension_error" => {
                cx.notice(format!("An extension failed: {}", event["error"].text()))
            }
            _ => {}
        }
    }

    fn message_ended(&mut self, message: &Value, cx: &mut Context) {
        self.messages += 1;
        let has_failed = message["stopReason"] == "error";
        self.error = has_failed.then(|| message["errorMessage"].text().into());
        let usage = &message["usage"];
        let input = usage["input"].count().saturating_add(usage["cacheWrite"].count());
        let spent = Usage::new(input, usage["output"].count())
            .with_cached_tokens(usage["cacheRead"].count())
            .with_cost_usd(usage["cost"]["total"].as_f64().filter(|&cost| cost > 0.0))
            .with_model(message["model"].as_str());
        cx.spend(spent);
    }
}

fn text(result: &Value) -> String {
    result["content"].list().iter().map(|block| block["text"].text()).collect()
}
