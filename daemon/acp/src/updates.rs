//! Turns a thread's transcript into the updates of a session.

use std::collections::HashSet;

use rouse_api::method::Projection;
use rouse_api::{Message, Node, NodeKind, NodeUpdate, Payload, Status, Task};
use rouse_client::transcript::{Entry, Transcript};
use serde_json::{Value, json};

use crate::content::fenced;

pub struct Updates {
    transcript: Transcript,
    /// The tool calls and tasks that the editor knows of, and that have not ended.
    open_calls: HashSet<String>,
    /// The ids of the editor's own prompts, which it shows itself.
    pub own_prompts: HashSet<String>,
}

impl Updates {
    /// Also returns the updates that replay `start`.
    pub fn new(start: &Projection) -> (Self, Vec<Value>) {
        let (open_calls, own_prompts) = Default::default();
        let mut this = Self { transcript: Transcript::new(start), open_calls, own_prompts };
        let mut history = this.take_entries(true);
        history.extend(start.tasks.iter().filter_map(|task| this.task_end(task)));
        let plans = start.nodes.iter().filter(|node| node.kind == NodeKind::Plan);
        history.extend(plans.max_by_key(|node| node.created_at).map(plan));
        (this, history)
    }

    /// The updates for the thread's next event.
    pub fn apply(&mut self, event: Payload) -> Vec<Value> {
        match &event {
            Payload::TaskUpdated(task) => Vec::from_iter(self.task_end(task)),
            // The transcript has only a plan's changes, and the editor needs all of it each time.
            Payload::NodeUpdated(NodeUpdate::Whole(node)) if node.kind == NodeKind::Plan => {
                vec![plan(node)]
            }
            _ => {
                self.transcript.apply(event);
                self.take_entries(false)
            }
        }
    }

    fn take_entries(&mut self, is_history: bool) -> Vec<Value> {
        let entries = self.transcript.take_entries();
        let update = |entry| match entry {
            Entry::Prompt(message) => self.prompt(message),
            Entry::Answer { id, text } => Some(chunk("agent_message_chunk", &id, &text)),
            Entry::Reasoning { id, text } => Some(chunk("agent_thought_chunk", &id, &text)),
            Entry::Notice(text) => Some(notice(&text)),
            Entry::PolicyFailed { id, reason } => {
                Some(notice(&format!("The policy {id} failed: {reason}")))
            }
            Entry::ToolCall { node, .. } => Some(self.tool_call(node)),
            Entry::Task(node) => self.task(node),
            // While a prompt is open, its error tells of the failure.
            Entry::TurnEnded(run) if is_history || self.own_prompts.is_empty() => {
                run.failure.map(|failure| notice(&format!("The turn failed: {}", failure.message)))
            }
            _ => None,
        };
        entries.into_iter().filter_map(update).collect()
    }

    fn prompt(&self, message: Message) -> Option<Value> {
        // A wake's results are shown on the tasks themselves.
        let is_shown =
            message.delegated_completion.is_some() || self.own_prompts.contains(&message.id);
        (!is_shown).then(|| chunk("user_message_chunk", &message.id, &message.text))
    }

    fn tool_call(&mut self, node: Node) -> Value {
        let is_known = match node.status.is_finished() {
            true => self.open_calls.remove(&node.id),
            false => !self.open_calls.insert(node.id.clone()),
        };
        let blocks = [("diff", &node.diff), ("", &node.output)];
        let content = blocks.into_iter().filter_map(|(language, text)| {
            Some(tool_content(&fenced(language, text.as_ref().filter(|text| !text.is_empty())?)))
        });
        let mut update = json!({
            "sessionUpdate": if is_known { "tool_call_update" } else { "tool_call" },
            "toolCallId": node.id,
            "title": node.title.as_deref().unwrap_or("Tool call"),
            "status": tool_status(node.status),
            "content": content.collect::<Value>(),
        });
        if node.diff.is_some() {
            update["kind"] = "edit".into();
        }
        if let Some(input) = node.input {
            update["rawInput"] = serde_json::from_str(&input).unwrap_or(Value::String(input));
        }
        update
    }

    /// A task is shown as a tool call that lasts until its result is in.
    fn task(&mut self, node: Node) -> Option<Value> {
        let id = node.task_id?;
        let is_new = self.open_calls.insert(id.clone());
        is_new.then(|| {
            json!({
                "sessionUpdate": "tool_call",
                "toolCallId": id,
                "title": format!("Task: {}", node.title.as_deref().unwrap_or(&id)),
                "kind": "think",
                "status": "in_progress",
            })
        })
    }

    fn task_end(&mut self, task: &Task) -> Option<Value> {
        (task.status.is_finished() && self.open_calls.remove(&task.id)).then(|| {
            json!({
                "sessionUpdate": "tool_call_update",
                "toolCallId": task.id,
                "status": tool_status(task.status),
                "content": task.result.as_deref().map(tool_content).into_iter().collect::<Value>(),
            })
        })
    }
}

/// A paragraph of Rouse's own among the agent's.
pub fn notice(text: &str) -> Value {
    let id = format!("notice-{:016x}", u64::from_le_bytes(rouse_os::random()));
    chunk("agent_message_chunk", &id, &format!("\n\n{}\n\n", fenced("", &format!("Rouse: {text}"))))
}

pub fn tool_content(markdown: &str) -> Value {
    json!({ "type": "content", "content": { "type": "text", "text": markdown } })
}

fn chunk(kind: &str, id: &str, text: &str) -> Value {
    json!({ "sessionUpdate": kind, "messageId": id, "content": { "type": "text", "text": text } })
}

fn tool_status(status: Status) -> &'static str {
    match status {
        Status::Completed => "completed",
        status if status.is_finished() => "failed",
        _ => "in_progress",
    }
}

/// A plan's text has a line for each step, as in `[x] Read the tests`.
fn plan(node: &Node) -> Value {
    let entry = |line: &str| {
        let (status, content) = match line.split_at_checked(4) {
            Some(("[x] ", step)) => ("completed", step),
            Some(("[>] ", step)) => ("in_progress", step),
            Some(("[ ] " | "[!] ", step)) => ("pending", step),
            _ => ("pending", line),
        };
        json!({ "content": content, "status": status, "priority": "medium" })
    };
    let entries: Value = node.text.iter().flat_map(|text| text.lines()).map(entry).collect();
    json!({ "sessionUpdate": "plan", "entries": entries })
}
