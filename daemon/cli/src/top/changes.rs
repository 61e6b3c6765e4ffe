//! Showing and merging what a thread has changed.

use rouse_api::Command;
use rouse_api::method::Diff;

use super::app::{App, Mode};
use super::jobs::confirm_landing;
use super::message::{Action, Instruction};
use crate::exit::describe_error;
use crate::output::out::BAD;
use crate::output::styled::{Line, StyledText};
use crate::output::text::plural;

/// A diff as it was when the user asked for it.
pub struct ShownDiff {
    pub lines: Vec<Line>,
    pub note: String,
    /// How many lines are above the pane.
    pub scroll: usize,
}

impl App {
    pub(super) fn toggle_diff(&mut self) {
        let thread_id = self.thread().map(|summary| summary.thread.id.clone());
        if let (None, Some(thread_id)) = (self.diff.take(), thread_id) {
            self.diff = Some(ShownDiff { lines: Vec::new(), note: "reading".into(), scroll: 0 });
            self.submit(Instruction::ReadDiff(thread_id));
        }
    }

    pub(super) fn show_diff(&mut self, thread_id: &str, diff: anyhow::Result<Diff>) {
        if self.diff.is_none() || self.thread().is_none_or(|it| it.thread.id != thread_id) {
            return;
        }
        match diff {
            Ok(diff) => {
                let mut styled = StyledText::default();
                styled.diff("", &diff.patch);
                let note = plural(diff.files.len() as u64, "file");
                self.diff = Some(ShownDiff { lines: styled.into_lines(), note, scroll: 0 });
            }
            Err(error) => (self.diff, self.notice) = (None, Some((BAD, describe_error(&error)))),
        }
    }

    /// A job's work goes through its check, so it is landed rather than merged.
    pub(super) fn offer_merge(&mut self) {
        if let Some(job) = self.job_of_thread() {
            self.mode = confirm_landing(job);
        } else if let Some(thread) = self.thread().map(|summary| &summary.thread) {
            let (thread_id, name) = (thread.id.clone(), &thread.name);
            let merge = Action::new(Command::Merge { thread_id }, format!("Merged {name}."));
            let choices = vec![('y', "apply its changes where it came from, uncommitted", merge)];
            self.mode = Mode::Confirming(format!("Merge {name}?"), choices);
        }
    }
}
