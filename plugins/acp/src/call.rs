//! A tool call. The agent resends whole fields as they change, so only new output is reported.

use rouse_sdk::provider::{Context, Lenient, Progress, Tool, unified_diff};
use serde_json::{Map, Value};

use crate::turn::text;

/// The fields that a permission request is built from, and that are compared for changes.
const KEPT_FIELDS: [&str; 7] =
    ["status", "title", "kind", "rawInput", "locations", "content", "_meta"];

#[derive(Clone, Default)]
pub struct OpenCall {
    pub id: String,
    fields: Map<String, Value>,
    /// The output that has been reported.
    output: String,
    is_reported: bool,
}

impl OpenCall {
    pub fn new(id: &str) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    pub fn merge(&mut self, change: &Value) {
        for field in KEPT_FIELDS {
            if !change[field].is_null() {
                self.fields.insert(field.into(), change[field].clone());
            }
        }
    }

    pub fn into_fields(self) -> Value {
        Value::Object(self.fields)
    }

    pub fn report(&mut self, update: &Value, cx: &mut Context) {
        let progress = progress(&update["status"]);
        let is_over = matches!(progress, Some(Progress::Completed | Progress::Failed));
        let changed =
            |field| Some(&update[field]).filter(|&new| self.fields.get(field) != Some(new));
        let change = Tool {
            title: changed("title").and_then(Value::as_str).map(String::from),
            progress: progress.filter(|_| !is_over && changed("status").is_some()),
            input: changed("rawInput").and_then(input),
            diff: changed("content").and_then(diff).or_else(|| opencode_diff(update)),
            ..Tool::new(&self.id)
        };
        if !std::mem::replace(&mut self.is_reported, true) || change != Tool::new(&self.id) {
            cx.tool(change);
        }
        // The text that comes with a new call describes it.
        if is_over || update["sessionUpdate"] == "tool_call_update" {
            self.report_output(output(update), cx);
        }
        if is_over {
            cx.tool(Tool { progress, ..Tool::new(&self.id) });
        } else {
            self.merge(update);
        }
    }

    fn report_output(&mut self, output: String, cx: &mut Context) {
        match output.strip_prefix(&self.output) {
            _ if output.is_empty() => return,
            Some("") => {}
            Some(more) => cx.tool_output(&self.id, more),
            None => cx.replace_tool_output(&self.id, &output),
        }
        self.output = output;
    }
}

pub fn progress(status: &Value) -> Option<Progress> {
    Some(match status.as_str()? {
        "pending" => Progress::Pending,
        "in_progress" => Progress::Running,
        "completed" => Progress::Completed,
        "failed" | "cancelled" => Progress::Failed,
        _ => return None,
    })
}

pub fn diffs(content: &Value) -> impl Iterator<Item = &Value> {
    content.list().iter().filter(|item| item["type"] == "diff")
}

pub fn diff(content: &Value) -> Option<String> {
    let file = |item: &Value| {
        let new = item["newText"].as_str().unwrap_or_default();
        Some(unified_diff(item["path"].as_str()?, item["oldText"].as_str(), new))
    };
    Some(diffs(content).filter_map(file).collect::<String>()).filter(|diff| !diff.is_empty())
}

/// opencode's patch tool gives its diff only in its metadata.
fn opencode_diff(update: &Value) -> Option<String> {
    update["rawOutput"]["metadata"]["diff"].as_str().map(String::from)
}

fn input(raw: &Value) -> Option<String> {
    match raw {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Object(fields) if fields.is_empty() => None,
        _ => Some(raw.to_string()),
    }
}

fn output(update: &Value) -> String {
    let content = update["content"].list();
    match &update["rawOutput"] {
        raw if content.is_empty() => input(raw).unwrap_or_default(),
        _ => {
            content.iter().filter_map(|item| text(&item["content"])).collect::<Vec<_>>().join("\n")
        }
    }
}
