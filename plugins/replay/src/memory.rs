//! What a thread remembers between turns, and across a restart: the tasks that it delegated.

use serde::{Deserialize, Serialize};

use crate::script::Cue;

const BLOCK: &str = "Delegated task ";

/// A saved session is written whole, so a report keeps only its start.
const MAX_REPORT: usize = 1000;

#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    /// Since the last ordinary message.
    tasks: Vec<Task>,
}

#[derive(Serialize, Deserialize)]
struct Task {
    id: String,
    title: String,
    report: Option<String>,
}

impl Memory {
    pub fn delegated(&mut self, id: &str, title: Option<&str>) {
        self.tasks.push(Task { id: id.into(), title: title.unwrap_or(id).into(), report: None });
    }

    /// Takes in a prompt. A wake's blocks may follow a notice, as they do after a restart.
    pub fn hear(&mut self, prompt: &str) -> Cue {
        let prompt = format!("\n{prompt}");
        let separator = format!("\n{BLOCK}");
        let mut blocks = prompt.split(&separator).skip(1).peekable();
        if blocks.peek().is_none() {
            self.tasks.clear();
            return Cue::Message;
        }
        for block in blocks {
            let id = block.split(' ').next().unwrap_or_default();
            let Some(task) = self.tasks.iter_mut().find(|task| task.id == id) else { continue };
            let report = block.split_once("]:\n").map_or("too long to show", |(_, result)| result);
            task.report = Some(report[..report.floor_char_boundary(MAX_REPORT)].trim_end().into());
        }
        if self.tasks.iter().all(|task| task.report.is_some()) { Cue::LastWake } else { Cue::Wake }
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
            let mut memory = Memory::default();
            let (mut blocks, mut lines) = (Vec::new(), Vec::new());
            for id in ["t1", "t10", "t2"] {
                memory.delegated(id, None);
                let result: String =
                    (0..rng.usize(..9)).filter_map(|_| rng.choice(pieces)).collect();
                blocks.push(format!("{BLOCK}{id} (a title) [completed]:\n{result}"));
                lines.push(format!("- {id}: {}", result.trim_end()));
            }
            rng.shuffle(&mut blocks);
            assert_eq!(memory.hear(&blocks[0]), Cue::Wake);
            assert_eq!(memory.hear(&blocks[1..].join("\n\n")), Cue::LastWake);
            assert_eq!(memory.reports(), lines.join("\n"));
        }
    }
}
