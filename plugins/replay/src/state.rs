//! The state that a thread keeps between turns and across a restart: the tasks that it delegated.

use serde::{Deserialize, Serialize};

use crate::script::Trigger;

const RESULT_PREFIX: &str = "Delegated task ";

/// A saved session is written whole, so a report keeps only its start.
const MAX_REPORT_BYTES: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// The tasks delegated since the last ordinary message.
    tasks: Vec<Task>,
}

#[derive(Serialize, Deserialize)]
struct Task {
    id: String,
    title: String,
    report: Option<String>,
}

impl State {
    pub fn record_task(&mut self, id: &str, title: Option<&str>) {
        self.tasks.push(Task { id: id.into(), title: title.unwrap_or(id).into(), report: None });
    }

    /// Stores the results in a prompt. They may follow a notice, as they do after a restart.
    pub fn record_prompt(&mut self, prompt: &str) -> Trigger {
        let prompt = format!("\n{prompt}");
        let separator = format!("\n{RESULT_PREFIX}");
        let mut blocks = prompt.split(&separator).skip(1).peekable();
        if blocks.peek().is_none() {
            self.tasks.clear();
            return Trigger::Message;
        }
        for block in blocks {
            let id = block.split(' ').next().unwrap_or_default();
            let Some(task) = self.tasks.iter_mut().find(|task| task.id == id) else { continue };
            let report = block.split_once("]:\n").map_or("too long to show", |(_, result)| result);
            task.report =
                Some(report[..report.floor_char_boundary(MAX_REPORT_BYTES)].trim_end().into());
        }
        if self.tasks.iter().all(|task| task.report.is_some()) {
            Trigger::LastWake
        } else {
            Trigger::Wake
        }
    }

    /// One list item for each task that has reported.
    pub fn reports(&self) -> String {
        let line = |task: &Task| Some(format!("- {}: {}", task.title, task.report.as_ref()?));
        self.tasks.iter().filter_map(line).collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_report_is_found_whatever_it_holds() {
        let mut rng = fastrand::Rng::with_seed(3);
        let pieces = ["a", "é", "\n", "\n\n", " ", "]:\n", "t1", "Delegated", "[failed]"];
        for _ in 0..500 {
            let mut state = State::default();
            let (mut blocks, mut lines) = (Vec::new(), Vec::new());
            for id in ["t1", "t10", "t2"] {
                state.record_task(id, None);
                let result: String =
                    (0..rng.usize(..9)).filter_map(|_| rng.choice(pieces)).collect();
                blocks.push(format!("{RESULT_PREFIX}{id} (a title) [completed]:\n{result}"));
                lines.push(format!("- {id}: {}", result.trim_end()));
            }
            rng.shuffle(&mut blocks);
            assert_eq!(state.record_prompt(&blocks[0]), Trigger::Wake);
            assert_eq!(state.record_prompt(&blocks[1..].join("\n\n")), Trigger::LastWake);
            assert_eq!(state.reports(), lines.join("\n"));
        }
    }
}
