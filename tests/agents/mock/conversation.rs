//! Reads a request to any of the four APIs into one shape.

use serde_json::Value;

#[derive(Default)]
pub struct Conversation {
    /// Everything before the newest message, the system prompt included.
    pub earlier: String,
    /// The newest message from the user. A steer is one too.
    pub message: String,
    /// The results of the tools that were called since that message.
    pub results: Vec<String>,
    pub tools: Vec<Tool>,
}

#[derive(Clone)]
pub struct Tool {
    pub namespace: Option<String>,
    pub name: String,
    /// The tools that Codex offers to scripts, under headings in this one's description.
    pub inner: Vec<String>,
}

/// Blocks that agents add to the user's side by themselves.
const ASIDES: [&str; 4] =
    ["system-reminder", "environment_context", "session_context", "turn_aborted"];
const REMARKS: [&str; 3] = ["[Request interrupted", "# AGENTS.md", "Tool loaded."];

impl Conversation {
    pub fn read(body: &Value) -> Self {
        let mut this = Self::default();
        for key in ["instructions", "system", "systemInstruction"] {
            this.earlier += &text_of(&body[key]);
        }
        this.add_tools(&body["tools"], None);
        for item in ["input", "messages", "contents"].iter().flat_map(|key| list(&body[key])) {
            this.add_tools(&item["tools"], None);
            this.add_item(item);
        }
        this
    }

    fn add_tools(&mut self, tools: &Value, namespace: Option<&str>) {
        for tool in list(tools) {
            let name = tool["name"].as_str().or(tool["function"]["name"].as_str());
            // A tool that the vendor runs has only a type.
            let name = name.or(tool["type"].as_str());
            self.add_tools(&tool["functionDeclarations"], None);
            self.add_tools(&tool["tools"], name);
            if let Some(name) = name.filter(|_| tool["tools"].is_null()) {
                let namespace = namespace.map(str::to_owned);
                let lines = tool["description"].as_str().unwrap_or_default().lines();
                let inner = lines.filter_map(|line| between(line, "### `", "`")).map(Into::into);
                self.tools.push(Tool { namespace, name: name.to_owned(), inner: inner.collect() });
            }
        }
    }

    fn add_item(&mut self, item: &Value) {
        let content = item.get("content").unwrap_or(&item["parts"]);
        if item["type"] == "function_call_output" {
            self.add_result(text_of(&item["output"]));
        } else if item["role"] == "tool" {
            self.add_result(text_of(content));
        } else if content.is_string() {
            self.add_text(&item["role"], &text_of(content));
        }
        for part in list(content).iter().filter(|_| item["role"] != "tool") {
            if part["type"] == "tool_result" {
                self.add_result(text_of(part));
            } else if let Some(call) = part.get("functionResponse") {
                self.add_result(call["response"].to_string());
            } else {
                self.add_text(&item["role"], &text_of(part));
            }
        }
    }

    fn add_result(&mut self, text: String) {
        self.results.push(without_asides(&text));
        self.add_relayed(&text);
    }

    fn add_text(&mut self, role: &Value, text: &str) {
        let said = without_asides(text);
        let is_remark = said.is_empty() || REMARKS.iter().any(|start| said.starts_with(start));
        if role == "user" && !is_remark {
            self.add_message(&said);
        } else if role != "assistant" && role != "model" {
            self.earlier += text;
        }
        self.add_relayed(text);
    }

    /// Claude Code passes on a steer, and the end of a background task, inside a note of its own.
    fn add_relayed(&mut self, text: &str) {
        let steer = between(text, "while you were working:\n", "\n\nThis is how");
        let task = text.split_once("<task-notification>\n<task-id>");
        let task = task.and_then(|(_, rest)| between(rest, "<summary>", "</summary>"));
        if let Some(message) = steer.or(task) {
            self.add_message(message);
        }
    }

    fn add_message(&mut self, text: &str) {
        self.earlier += &std::mem::replace(&mut self.message, text.to_owned());
        self.earlier.push('\n');
        self.results.clear();
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text_of(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(parts) => parts.iter().map(text_of).collect(),
        Value::Object(_) => ["text", "content", "parts"].map(|key| text_of(&value[key])).concat(),
        _ => String::new(),
    }
}

fn between<'a>(text: &'a str, open: &str, close: &str) -> Option<&'a str> {
    Some(text.split_once(open)?.1.split_once(close)?.0)
}

fn without_asides(text: &str) -> String {
    let mut text = text.to_owned();
    for tag in ASIDES {
        let (open, close) = (format!("<{tag}>"), format!("</{tag}>"));
        while let Some(inside) = between(&text, &open, &close) {
            text = text.replacen(&format!("{open}{inside}{close}"), "", 1);
        }
    }
    text.trim().to_owned()
}
