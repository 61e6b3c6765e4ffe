//! Reports a turn's messages, thoughts, plans and tool calls.

use rouse_sdk::provider::{Context, Lenient, Progress, Step, Tool, unified_diff};
use serde_json::Value;

/// How much of a command's output is kept in case its turn ends before it does.
const MAX_BUFFERED_OUTPUT: usize = 64 * 1024;

/// The items that have started and not completed.
#[derive(Default)]
pub struct Items {
    /// Messages and thoughts that came as deltas, and must not be repeated whole.
    streamed: Vec<String>,
    /// Each command's output deltas. They lack its first output, so they are only a fallback.
    output: Vec<(String, String)>,
    /// The open edits, kept because a request to edit has only its item's id.
    edits: Vec<(String, Edit)>,
}

#[derive(Clone, Default)]
pub struct Edit {
    pub paths: Vec<String>,
    pub diff: String,
}

impl Items {
    pub fn on_text_event(&mut self, method: &str, params: &Value, cx: &mut Context) {
        let (id, delta, item) = (params["itemId"].text(), params["delta"].text(), &params["item"]);
        match method {
            "item/agentMessage/delta" | "item/plan/delta" => cx.text(id, delta),
            "item/reasoning/summaryTextDelta" | "item/reasoning/textDelta" => {
                cx.reasoning(id, delta)
            }
            "item/reasoning/summaryPartAdded" if params["summaryIndex"] != 0 => {
                cx.reasoning(id, "\n\n");
            }
            "item/completed" => return self.on_text_completed(item, cx),
            _ => return,
        }
        if !self.streamed.iter().any(|known| known == id) {
            self.streamed.push(id.into());
        }
    }

    fn on_text_completed(&mut self, item: &Value, cx: &mut Context) {
        let id = item["id"].text();
        if self.streamed.extract_if(.., |known| known == id).count() > 0 {
            return;
        }
        match item["type"].text() {
            "agentMessage" | "plan" if item["text"] != "" => cx.text(id, item["text"].text()),
            "reasoning" if !item["summary"].list().is_empty() => {
                let parts: Vec<_> = item["summary"].list().iter().map(Value::text).collect();
                cx.reasoning(id, parts.join("\n\n"));
            }
            "contextCompaction" => cx.notice("Codex summarised the conversation to make room."),
            _ => {}
        }
    }

    pub fn on_tool_event(&mut self, method: &str, params: &Value, cx: &mut Context) {
        match method {
            "item/started" => self.report(&params["item"], Progress::Running, cx),
            "item/completed" => self.complete(&params["item"], cx),
            "item/commandExecution/outputDelta" => {
                let buffered = self.output.iter_mut().find(|(id, _)| params["itemId"] == **id);
                if let Some((_, buffered)) =
                    buffered.filter(|(_, buffered)| buffered.len() < MAX_BUFFERED_OUTPUT)
                {
                    buffered.push_str(params["delta"].text());
                }
            }
            _ => {}
        }
    }

    pub fn edit(&self, id: &Value) -> Option<&Edit> {
        self.edits.iter().rfind(|(known, _)| id == known).map(|(_, edit)| edit)
    }

    /// At the end of a run, reports what unfinished commands have printed.
    pub fn flush(&mut self, cx: &mut Context) {
        self.streamed.clear();
        for (id, buffered) in self.output.drain(..).filter(|(_, buffered)| !buffered.is_empty()) {
            cx.tool_output(id, buffered);
        }
    }

    fn report(&mut self, item: &Value, progress: Progress, cx: &mut Context) {
        let id = item["id"].text();
        let (mut input, mut diff) = (None, None);
        let title = match item["type"].text() {
            "commandExecution" => {
                self.output.push((id.into(), String::new()));
                input.insert(unwrap_shell(item["command"].text())).clone()
            }
            "fileChange" => {
                let edit = Edit::read(&item["changes"]);
                diff = Some(edit.diff.clone());
                let title = edit.title();
                self.edits.push((id.into(), edit));
                title
            }
            "mcpToolCall" | "dynamicToolCall" => {
                input = Some(item["arguments"].to_string());
                let server = item["server"].as_str().map(|server| format!("{server}: "));
                server.unwrap_or_default() + item["tool"].text()
            }
            "collabAgentToolCall" => {
                input = item["prompt"].as_str().map(Into::into);
                format!("Subagents: {}", item["tool"].text())
            }
            "subAgentActivity" => {
                format!("Subagent {} {}", item["agentPath"].text(), item["kind"].text())
            }
            "webSearch" => format!("Search the web: {}", item["query"].text()),
            "imageView" => format!("View {}", item["path"].text()),
            "imageGeneration" => "Generate an image".into(),
            "sleep" => format!("Sleep for {} s", item["durationMs"].count() / 1000),
            _ => return,
        };
        cx.tool(Tool {
            title: Some(title),
            progress: Some(progress),
            input,
            diff,
            ..Tool::new(id)
        });
    }

    fn complete(&mut self, item: &Value, cx: &mut Context) {
        let id = item["id"].text();
        let texts =
            item["result"]["content"].list().iter().filter_map(|part| part["text"].as_str());
        let output: Vec<_> = texts
            .chain(item["aggregatedOutput"].as_str())
            .chain(item["error"]["message"].as_str())
            .collect();
        if !output.is_empty() {
            cx.tool_output(id, output.join("\n"));
        }
        let succeeded = item["status"].as_str().is_none_or(|status| status == "completed");
        self.report(item, if succeeded { Progress::Completed } else { Progress::Failed }, cx);
        self.output.retain(|(known, _)| known != id);
        self.edits.retain(|(known, _)| known != id);
    }
}

impl Edit {
    fn read(changes: &Value) -> Self {
        let mut edit = Self::default();
        for change in changes.list() {
            // For an added or deleted file, `diff` is its content.
            let (path, diff) = (change["path"].text(), change["diff"].text());
            let moved = change["kind"]["move_path"].as_str();
            edit.paths.extend([path].into_iter().chain(moved).map(String::from));
            edit.diff += &match change["kind"]["type"].text() {
                "add" => unified_diff(path, None, diff),
                "delete" => unified_diff(path, Some(diff), ""),
                _ => format!(
                    "--- {path}\n+++ {}\n{}\n",
                    moved.unwrap_or(path),
                    diff.trim_end_matches('\n')
                ),
            };
        }
        edit
    }

    pub fn title(&self) -> String {
        format!("Edit {}", self.paths.join(", "))
    }
}

/// The command as the model wrote it, which is what rules match. Codex shows it inside the shell
/// that will run it, as in `/bin/bash -lc 'cargo test'`.
pub fn unwrap_shell(command: &str) -> String {
    let is_shell = |path: &str| matches!(path.rsplit('/').next(), Some("bash" | "sh" | "zsh"));
    match shlex::split(command).as_deref() {
        Some([shell, flag, script]) if is_shell(shell) && (flag == "-lc" || flag == "-c") => {
            script.clone()
        }
        _ => command.into(),
    }
}

pub fn plan(steps: &Value) -> Vec<Step> {
    let step = |step: &Value| Step {
        text: step["step"].text().into(),
        progress: match step["status"].text() {
            "completed" => Progress::Completed,
            "inProgress" => Progress::Running,
            _ => Progress::Pending,
        },
    };
    steps.list().iter().map(step).collect()
}

/// The threads of the subagents that this item started. Their turns may begin after ours has ended.
pub fn spawned(item: &Value) -> impl Iterator<Item = &str> {
    let spawned = (item["tool"] == "spawnAgent").then(|| item["receiverThreadIds"].list());
    let started = item["agentThreadId"].as_str().filter(|_| item["kind"] == "started");
    spawned.into_iter().flatten().map(Value::text).chain(started)
}
