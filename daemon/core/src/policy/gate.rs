//! Gate policies decide whether a job that has passed its check and its review may land.

use serde::{Deserialize, Serialize};

use super::hook::{Hook, InputSize, Verdict};

/// What a job would change on its target.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Change {
    pub name: String,
    pub title: String,
    /// The project's folder.
    pub project: String,
    pub target: String,
    /// Every path that is added, changed or deleted, from the repository's root. A renamed file is
    /// here under both names.
    pub files: Vec<String>,
    /// Those of `files` that no longer exist.
    pub deleted: Vec<String>,
    /// Those that have fewer lines than before, or no longer exist.
    pub shortened: Vec<String>,
    pub insertions: u64,
    pub deletions: u64,
    /// How often the job has been sent back.
    pub fixes: u32,
    /// The program and the arguments of the job's check. Empty if it has none.
    pub check: Vec<String>,
    pub publish: Vec<String>,
}

/// Asks whether a change may land.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Gate {
    pub change: Change,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum GateRuling {
    /// Go on as the job's `land` setting says.
    Land,
    /// A person must decide.
    Ask,
    /// The agent gets the reason, as a fix.
    SendBack,
}

impl Hook for Gate {
    type Answer = GateRuling;

    fn fallback(&self) -> Verdict<GateRuling> {
        Verdict::new(GateRuling::Ask, "the gate policy failed")
    }

    fn size(&self) -> InputSize {
        let Change { title, files, deleted, shortened, check, publish, .. } = &self.change;
        let texts =
            [files, deleted, shortened, check, publish].into_iter().flatten().chain([title]);
        InputSize { items: files.len(), text_bytes: texts.map(String::len).sum() }
    }
}
