//! Claude Code has no plan, only tools that keep a list of tasks. This follows their calls.

use rouse_sdk::provider::{Context, Lenient, Progress, Step};
use serde_json::Value;

/// The steps, by their tasks' ids.
#[derive(Default)]
pub struct Plan(Vec<(String, Step)>);

impl Plan {
    /// Reads the `blocks` of a message, and the `details` of the tool's result in it.
    pub fn read(&mut self, blocks: &[Value], details: &Value, cx: &mut Context) {
        let before = self.0.clone();
        for block in blocks {
            match (block["name"].text(), &block["input"]) {
                ("TodoWrite", input) => self.0 = input["todos"].list().iter().map(task).collect(),
                ("TaskUpdate", input) => self.update(input["taskId"].text(), input),
                _ => {}
            }
        }
        // A new task's id is in the result of `TaskCreate`. `TaskList` also has those from before
        // a resume.
        let is_task = |value: &Value| value["subject"].is_string();
        if is_task(&details["task"]) && self.0.iter().all(|(id, _)| details["task"]["id"] != **id) {
            self.0.push(task(&details["task"]));
        } else if details["tasks"].list().iter().any(is_task) {
            self.0 = details["tasks"].list().iter().map(task).collect();
        }
        if self.0 != before {
            cx.plan(self.0.iter().map(|(_, step)| step.clone()).collect());
        }
    }

    fn update(&mut self, id: &str, change: &Value) {
        self.0.retain(|(known, _)| known != id || change["status"] != "deleted");
        let Some((_, step)) = self.0.iter_mut().find(|(known, _)| known == id) else { return };
        if let Some(subject) = change["subject"].as_str() {
            step.text = subject.into();
        }
        if let Some(status) = change["status"].as_str() {
            step.progress = progress(status);
        }
    }
}

fn task(task: &Value) -> (String, Step) {
    let text = task["subject"].as_str().unwrap_or(task["content"].text()).into();
    (task["id"].text().into(), Step { text, progress: progress(task["status"].text()) })
}

fn progress(status: &str) -> Progress {
    match status {
        "completed" => Progress::Completed,
        "in_progress" => Progress::Running,
        _ => Progress::Pending,
    }
}
