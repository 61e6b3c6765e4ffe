//! How each API streams a reply and words a refusal.

use serde_json::{Value, json};

use super::script::Block;
use super::{CACHED_TOKENS, Header, INPUT_TOKENS, OUTPUT_TOKENS};

#[derive(Clone, Copy, PartialEq)]
pub enum Api {
    Responses,
    Messages,
    Chat,
    Gemini,
}

#[derive(Clone, Copy)]
pub enum Refusal {
    Login,
    Overload,
    Length,
    /// A subscription's limit. `reset` is in Unix seconds, and `wait` seconds from now.
    UsageLimit {
        reset: i64,
        wait: i64,
    },
}

impl Api {
    pub fn at(target: &str) -> Option<Self> {
        let path = target.strip_prefix('/')?.split('?').next()?;
        match path.rsplit(['/', ':']).next()? {
            "responses" => Some(Self::Responses),
            "messages" => Some(Self::Messages),
            "completions" => Some(Self::Chat),
            "streamGenerateContent" => Some(Self::Gemini),
            _ => None,
        }
    }

    pub fn reply(self) -> Reply {
        Reply {
            api: self,
            id: format!("{:012x}", fastrand::u64(..1 << 48)),
            blocks: 0,
            calls: false,
        }
    }

    pub fn refuse(self, refusal: Refusal) -> (u16, Vec<Header>, Value) {
        let (status, kind, code, message) = match refusal {
            Refusal::Login => (401, "authentication_error", "invalid_api_key", "Invalid API key"),
            Refusal::Overload => {
                let status = if self == Self::Messages { 529 } else { 503 };
                (status, "overloaded_error", "server_is_overloaded", "The model is overloaded")
            }
            Refusal::Length => {
                let message = "prompt is too long: the input exceeds the context window";
                (400, "invalid_request_error", "context_length_exceeded", message)
            }
            Refusal::UsageLimit { .. } => (429, "rate_limit_error", "rate_limit", "Limit reached"),
        };
        let mut error = json!({"type": kind, "code": code, "message": message});
        if self == Self::Gemini {
            error["code"] = status.into();
        }
        let headers = match refusal {
            Refusal::UsageLimit { reset, wait } => self.announce_reset(reset, wait, &mut error),
            _ => Vec::new(),
        };
        (status, headers, json!({"type": "error", "error": error}))
    }

    fn announce_reset(self, reset: i64, wait: i64, error: &mut Value) -> Vec<Header> {
        match self {
            Self::Responses => {
                error["type"] = "usage_limit_reached".into();
                error["resets_at"] = reset.into();
                vec![
                    ("x-codex-primary-used-percent", "100".into()),
                    ("x-codex-primary-reset-at", reset.to_string()),
                ]
            }
            Self::Messages => vec![
                ("anthropic-ratelimit-unified-status", "rejected".into()),
                ("anthropic-ratelimit-unified-representative-claim", "five_hour".into()),
                ("anthropic-ratelimit-unified-reset", reset.to_string()),
                ("retry-after", wait.to_string()),
            ],
            Self::Chat => vec![("retry-after", wait.to_string())],
            Self::Gemini => {
                let kind = "type.googleapis.com/google.rpc.RetryInfo";
                error["details"] = json!([{"@type": kind, "retryDelay": format!("{wait}s")}]);
                Vec::new()
            }
        }
    }
}

/// One streamed reply. Each method gives the server-sent events to write next.
pub struct Reply {
    api: Api,
    id: String,
    blocks: usize,
    calls: bool,
}

impl Reply {
    pub fn begin(&self) -> String {
        let id = format!("reply_{}", self.id);
        let usage = json!({
            "input_tokens": INPUT_TOKENS - CACHED_TOKENS,
            "cache_read_input_tokens": CACHED_TOKENS,
            "output_tokens": 0,
        });
        frame(&match self.api {
            Api::Responses => vec![json!({"type": "response.created", "response": {"id": id}})],
            Api::Messages => vec![json!({"type": "message_start", "message": {
                "id": id, "type": "message", "role": "assistant", "model": "mock",
                "content": [], "usage": usage,
            }})],
            Api::Chat | Api::Gemini => Vec::new(),
        })
    }

    pub fn block(&mut self, block: &Block) -> String {
        let (id, index) = (format!("block_{}_{}", self.id, self.blocks), self.blocks);
        self.blocks += 1;
        self.calls |= matches!(block, Block::Call(..));
        frame(&match self.api {
            Api::Responses => responses_item(block, &id),
            Api::Messages => messages_block(block, &id, index),
            Api::Chat => chat_chunks(block, &id),
            Api::Gemini => gemini_chunks(block),
        })
    }

    pub fn end(&self) -> String {
        let (total, cached) =
            (INPUT_TOKENS + OUTPUT_TOKENS, json!({"cached_tokens": CACHED_TOKENS}));
        let reason = |calls, done| if self.calls { calls } else { done };
        match self.api {
            Api::Responses => frame(&[json!({"type": "response.completed", "response": {
                "id": format!("reply_{}", self.id),
                "usage": {
                    "input_tokens": INPUT_TOKENS, "input_tokens_details": cached,
                    "output_tokens": OUTPUT_TOKENS, "total_tokens": total,
                },
            }})]),
            Api::Messages => frame(&[
                json!({
                    "type": "message_delta",
                    "delta": {"stop_reason": reason("tool_use", "end_turn")},
                    "usage": {"output_tokens": OUTPUT_TOKENS},
                }),
                json!({"type": "message_stop"}),
            ]),
            Api::Chat => {
                let last = json!({
                    "choices": [{"index": 0, "delta": {}, "finish_reason": reason("tool_calls", "stop")}],
                    "usage": {
                        "prompt_tokens": INPUT_TOKENS, "prompt_tokens_details": cached,
                        "completion_tokens": OUTPUT_TOKENS, "total_tokens": total,
                    },
                });
                frame(&[last]) + "data: [DONE]\n\n"
            }
            Api::Gemini => frame(&[json!({
                "candidates": [{"content": {"role": "model", "parts": []}, "finishReason": "STOP"}],
                "usageMetadata": {
                    "promptTokenCount": INPUT_TOKENS, "cachedContentTokenCount": CACHED_TOKENS,
                    "candidatesTokenCount": OUTPUT_TOKENS, "totalTokenCount": total,
                },
            })]),
        }
    }
}

fn frame(events: &[Value]) -> String {
    let framed = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    events.iter().map(framed).collect()
}

/// Streams `text` a word at a time.
fn words(text: &str, event: impl Fn(&str) -> Value) -> Vec<Value> {
    text.split_inclusive(' ').map(event).collect()
}

fn responses_item(block: &Block, id: &str) -> Vec<Value> {
    let (empty, deltas, whole) = match block {
        Block::Text(text) => {
            let item =
                |parts| json!({"type": "message", "id": id, "role": "assistant", "content": parts});
            let kind = "response.output_text.delta";
            let deltas = words(text, |word| json!({"type": kind, "item_id": id, "delta": word}));
            (item(json!([])), deltas, item(json!([{"type": "output_text", "text": text}])))
        }
        Block::Thought(text) => {
            let item = |parts| json!({"type": "reasoning", "id": id, "summary": parts});
            let kind = "response.reasoning_summary_text.delta";
            let delta = |word: &str| json!({"type": kind, "item_id": id, "summary_index": 0, "delta": word});
            (
                item(json!([])),
                words(text, delta),
                item(json!([{"type": "summary_text", "text": text}])),
            )
        }
        Block::Call(tool, arguments) => {
            let item = json!({
                "type": "function_call", "id": id, "call_id": id, "namespace": tool.namespace,
                "name": tool.name, "arguments": arguments.to_string(),
            });
            (item.clone(), Vec::new(), item)
        }
    };
    let added = json!({"type": "response.output_item.added", "item": empty});
    let done = json!({"type": "response.output_item.done", "item": whole});
    [vec![added], deltas, vec![done]].concat()
}

fn messages_block(block: &Block, id: &str, index: usize) -> Vec<Value> {
    let (start, deltas) = match block {
        Block::Text(text) => (
            json!({"type": "text", "text": ""}),
            words(text, |word| json!({"type": "text_delta", "text": word})),
        ),
        Block::Thought(text) => {
            let mut deltas =
                words(text, |word| json!({"type": "thinking_delta", "thinking": word}));
            deltas.push(json!({"type": "signature_delta", "signature": "unsigned"}));
            (json!({"type": "thinking", "thinking": ""}), deltas)
        }
        Block::Call(tool, arguments) => (
            json!({"type": "tool_use", "id": id, "name": tool.name, "input": {}}),
            vec![json!({"type": "input_json_delta", "partial_json": arguments.to_string()})],
        ),
    };
    let mut events =
        vec![json!({"type": "content_block_start", "index": index, "content_block": start})];
    let delta = |delta| json!({"type": "content_block_delta", "index": index, "delta": delta});
    events.extend(deltas.into_iter().map(delta));
    events.push(json!({"type": "content_block_stop", "index": index}));
    events
}

fn chat_chunks(block: &Block, id: &str) -> Vec<Value> {
    let chunk = |delta: Value| json!({"choices": [{"index": 0, "delta": delta}]});
    match block {
        Block::Text(text) => words(text, |word| chunk(json!({"content": word}))),
        Block::Thought(text) => words(text, |word| chunk(json!({"reasoning_content": word}))),
        Block::Call(tool, arguments) => vec![chunk(json!({"tool_calls": [{
            "index": 0, "id": id, "type": "function",
            "function": {"name": tool.name, "arguments": arguments.to_string()},
        }]}))],
    }
}

fn gemini_chunks(block: &Block) -> Vec<Value> {
    let chunk =
        |part: Value| json!({"candidates": [{"content": {"role": "model", "parts": [part]}}]});
    match block {
        Block::Text(text) => words(text, |word| chunk(json!({"text": word}))),
        Block::Thought(text) => vec![chunk(json!({"text": text, "thought": true}))],
        Block::Call(tool, arguments) => {
            vec![chunk(json!({"functionCall": {"name": tool.name, "args": arguments}}))]
        }
    }
}
