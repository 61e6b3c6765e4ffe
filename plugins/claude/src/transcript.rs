//! Reports a turn's messages, thoughts, tool calls and notices.

use rouse_sdk::provider::{Context, Lenient, Progress, Tool};
use serde_json::Value;

use crate::plan::Plan;
use crate::tools::{self, ToolUse};

#[derive(Default)]
pub struct Transcript {
    /// The id of the message that is being streamed. Its blocks come again whole.
    streaming: String,
    plan: Plan,
    warned_of_servers: bool,
}

impl Transcript {
    pub fn read(&mut self, line: &Value, cx: &mut Context) {
        // Of a subagent, only the tool calls are shown: its words go to the agent, not the user.
        let is_main = line["parent_tool_use_id"].is_null();
        let blocks = line["message"]["content"].list();
        match line["type"].text() {
            "stream_event" if is_main => self.stream(&line["event"], cx),
            // An error also arrives as an assistant message, and the `result` repeats it.
            "assistant" if line["error"].is_null() => {
                let id = line["message"]["id"].text();
                for block in blocks {
                    if block["type"] == "tool_use" {
                        on_tool_use(block, cx);
                    } else if is_main && id != self.streaming {
                        emit_text(id, block, cx);
                    }
                }
            }
            "user" => {
                for block in blocks.iter().filter(|block| block["type"] == "tool_result") {
                    on_tool_result(block, &line["tool_use_result"], cx);
                }
            }
            "system" => self.system(line, cx),
            _ => {}
        }
        if is_main {
            self.plan.read(blocks, &line["tool_use_result"], cx);
        }
    }

    fn stream(&mut self, event: &Value, cx: &mut Context) {
        match event["type"].text() {
            "message_start" => self.streaming = event["message"]["id"].text().into(),
            "content_block_delta" => emit_text(&self.streaming, &event["delta"], cx),
            _ => {}
        }
    }

    fn system(&mut self, line: &Value, cx: &mut Context) {
        match line["subtype"].text() {
            "api_retry" if line["attempt"] == 1 => {
                cx.notice(format!("Claude Code is retrying: {}", line["error"].text()));
            }
            "compact_boundary" => {
                cx.notice("Claude Code summarised the conversation to make room.")
            }
            "model_fallback" | "informational" => cx.notice(line["content"].text()),
            "init" if !std::mem::replace(&mut self.warned_of_servers, true) => {
                for server in
                    line["mcp_servers"].list().iter().filter(|it| it["status"] == "failed")
                {
                    cx.notice(format!("The MCP server `{}` did not start.", server["name"].text()));
                }
            }
            _ => {}
        }
    }
}

/// Emits the text or the thought in a content block, or in a delta of one.
fn emit_text(message: &str, block: &Value, cx: &mut Context) {
    match (block["text"].text(), block["thinking"].text()) {
        ("", "") => {}
        ("", thought) => cx.reasoning(format!("{message}/thought"), thought),
        (text, _) => cx.text(message, text),
    }
}

fn on_tool_use(block: &Value, cx: &mut Context) {
    let call = ToolUse { name: block["name"].text(), input: &block["input"] };
    cx.tool(Tool {
        title: Some(call.title()),
        progress: Some(Progress::Running),
        input: Some(
            call.command().or(call.plan()).map_or_else(|| call.input.to_string(), String::from),
        ),
        diff: call.diff(),
        ..Tool::new(block["id"].text())
    });
}

fn on_tool_result(block: &Value, details: &Value, cx: &mut Context) {
    let (id, content) = (block["tool_use_id"].text(), &block["content"]);
    let parts = content.list().iter().filter_map(|part| part["text"].as_str());
    let output: Vec<_> = content.as_str().into_iter().chain(parts).collect();
    if !output.is_empty() {
        cx.tool_output(id, output.join("\n"));
    }
    let progress = if block["is_error"] == true { Progress::Failed } else { Progress::Completed };
    cx.tool(Tool { progress: Some(progress), diff: tools::applied_diff(details), ..Tool::new(id) });
}
