//! A live turn: the agent's updates, as Rouse's events.

use rouse_sdk::provider::{Context, Event, Lenient, Outcome, Progress, Step, Tool, Turn};
use serde_json::Value;

use crate::call::{OpenCall, diff, progress};
use crate::known::Agent;

/// Past this, the oldest call that the agent never finished is forgotten.
const MAX_OPEN_CALLS: usize = 128;

pub struct LiveTurn {
    pub asked: Turn,
    /// Its prompt waits for the agent's list of commands.
    pub awaits_commands: bool,
    /// Set once the agent has been told to stop, or has answered the prompt.
    pub outcome: Option<Outcome>,
    /// The agent has begun to work on it.
    pub has_output: bool,
    /// How many updates have followed that answer.
    pub trailing_updates: u32,
    agent: Agent,
    /// These count messages and thoughts, since few agents give them ids. A tool call ends a
    /// message, and any other update ends a thought.
    messages: u64,
    thoughts: u64,
    calls: Vec<OpenCall>,
}

impl LiveTurn {
    pub fn new(agent: Agent, asked: Turn, awaits_commands: bool) -> Self {
        Self {
            asked,
            awaits_commands,
            has_output: false,
            trailing_updates: 0,
            outcome: None,
            agent,
            messages: 0,
            thoughts: 0,
            calls: Vec::new(),
        }
    }

    pub fn is_completed(&self) -> bool {
        self.outcome == Some(Outcome::Completed)
    }

    pub fn update(&mut self, update: &Value, cx: &mut Context) {
        self.has_output = true;
        match update["sessionUpdate"].as_str().unwrap_or_default() {
            "agent_message_chunk" => self.message(update, cx),
            "agent_thought_chunk" => self.thought(update, cx),
            "tool_call" => {
                self.messages += 1;
                self.thoughts += 1;
                self.tool_call(update, cx);
            }
            "tool_call_update" => self.tool_call(update, cx),
            "plan" => cx.plan(plan(&update["entries"])),
            "user_message_chunk" => cx.emit(Event::PromptTaken),
            _ => {}
        }
    }

    /// A permission request may give only what has changed about its call.
    pub fn call_to_approve(&self, change: &Value, cx: &mut Context) -> Value {
        let known = self.calls.iter().find(|call| change["toolCallId"] == call.id);
        // It can be the only place where an edit's diff is shown.
        if let Some((call, diff)) = known.zip(diff(&change["content"])) {
            cx.tool(Tool { diff: Some(diff), ..Tool::new(&call.id) });
        }
        let mut call = known.cloned().unwrap_or_default();
        call.merge(change);
        call.into_fields()
    }

    fn message(&mut self, update: &Value, cx: &mut Context) {
        let Some(text) = text(&update["content"]) else { return };
        if self.agent == Agent::Gemini {
            if text.starts_with("[MODE_UPDATE] ") {
                return;
            }
            // It starts a reply over when the model's stream broke.
            self.messages += u64::from(update["_meta"]["reset"] == true);
        }
        self.thoughts += 1;
        cx.text(chunk_id("message", self.messages, update), text);
    }

    fn thought(&mut self, update: &Value, cx: &mut Context) {
        let Some(mut text) = text(&update["content"]) else { return };
        if self.agent == Agent::Gemini {
            // Each chunk is a whole thought, under a heading in bold that may be empty.
            self.thoughts += 1;
            text = text.strip_prefix("****\n").unwrap_or(text);
        }
        cx.reasoning(chunk_id("thought", self.thoughts, update), text);
    }

    fn tool_call(&mut self, update: &Value, cx: &mut Context) {
        let Some(id) = update["toolCallId"].as_str() else { return };
        let mut call = match self.calls.iter().position(|call| call.id == id) {
            Some(at) => self.calls.remove(at),
            None => OpenCall::new(id),
        };
        call.report(update, cx);
        match progress(&update["status"]) {
            Some(Progress::Completed) if self.agent == Agent::Opencode => {
                // Its plan is a call of its to-do tool.
                if let Some(todos) = update["rawOutput"]["metadata"].get("todos") {
                    cx.plan(plan(todos));
                }
            }
            Some(Progress::Completed | Progress::Failed) => {}
            _ => {
                if self.calls.len() == MAX_OPEN_CALLS {
                    self.calls.remove(0);
                }
                self.calls.push(call);
            }
        }
    }
}

/// The text of a content block, or where to find what is not text.
pub fn text(block: &Value) -> Option<&str> {
    let resource = &block["resource"];
    let fields = [&block["text"], &resource["text"], &block["uri"], &resource["uri"]];
    fields.into_iter().find_map(Value::as_str).filter(|text| !text.is_empty())
}

fn chunk_id(kind: &str, count: u64, update: &Value) -> String {
    match update["messageId"].as_str() {
        Some(id) => format!("{kind}-{id}"),
        None => format!("{kind}-{count}"),
    }
}

fn plan(entries: &Value) -> Vec<Step> {
    let step = |entry: &Value| {
        let progress = progress(&entry["status"]).unwrap_or(Progress::Pending);
        Some(Step { text: entry["content"].as_str()?.into(), progress })
    };
    entries.list().iter().filter_map(step).collect()
}
