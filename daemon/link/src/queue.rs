//! A supervisor's reports, from when its agent makes them until the daemon has committed them.

use std::collections::VecDeque;

use rouse_core::effect::{Instruction, Turn};
use rouse_core::model::head;
use rouse_core::report::{Activity, Report, ReportBatch};

use crate::bounds::TEXT_BYTES;

/// A batch takes no further report once it has this much JSON. That also limits its values.
const BATCH_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct ReportQueue {
    /// The batches after `committed`, each with its size.
    batches: VecDeque<(ReportBatch, usize)>,
    bytes: usize,
    committed: u64,
    /// The last batch that has been sent on the current stream.
    sent: u64,
    /// The last batch that has ever been sent. Only later ones may still grow.
    sealed: u64,
    last_instruction: u32,
    /// The `Start` whose turn has neither begun nor ended. The daemon has to keep it until then.
    starting: Option<(u32, Turn)>,
}

impl ReportQueue {
    /// Returns whether the instruction is the next one, and so is to be obeyed.
    pub fn take_instruction(&mut self, number: u32, instruction: &Instruction) -> bool {
        if number.checked_sub(1) != Some(self.last_instruction) {
            return false;
        }
        self.last_instruction = number;
        if let Instruction::Start(start) = instruction {
            self.starting = Some((number, start.turn));
        }
        true
    }

    pub fn push(&mut self, report: Report) {
        match report {
            Report::During(turn, Activity::Text { stream, id, text })
                if text.len() > TEXT_BYTES =>
            {
                let mut rest = text.as_str();
                while !rest.is_empty() {
                    let text = head(rest, TEXT_BYTES).to_owned();
                    rest = &rest[text.len()..];
                    self.push(Report::During(
                        turn,
                        Activity::Text { stream, id: id.clone(), text },
                    ));
                }
            }
            report => self.push_whole(report),
        }
    }

    fn push_whole(&mut self, report: Report) {
        if let Report::Began { turn, .. } | Report::Ended(turn, _) = report {
            self.starting.take_if(|(_, starting)| *starting == turn);
        }
        let acknowledged = self.starting.map_or(self.last_instruction, |(number, _)| number - 1);
        let is_open = |(batch, bytes): &(ReportBatch, usize)| {
            batch.number > self.sealed && *bytes < BATCH_BYTES
        };
        if !self.batches.back().is_some_and(is_open) {
            let batch = ReportBatch { number: self.last() + 1, acknowledged, reports: Vec::new() };
            self.batches.push_back((batch, 0));
        }
        let size = rouse_os::jsonrpc::to_json(&report).len();
        let (batch, bytes) = self.batches.back_mut().expect("there is an open batch");
        batch.acknowledged = acknowledged;
        batch.reports.push(report);
        *bytes += size;
        self.bytes += size;
    }

    /// The next batch for the current stream.
    pub fn next_to_send(&mut self) -> Option<ReportBatch> {
        let (batch, _) = self.batches.get((self.sent - self.committed) as usize)?;
        (self.sent, self.sealed) = (batch.number, self.sealed.max(batch.number));
        Some(batch.clone())
    }

    /// Drops the batches that the daemon has on disk.
    pub fn commit(&mut self, number: u64) {
        while self.committed < number.min(self.sealed)
            && let Some((_, bytes)) = self.batches.pop_front()
        {
            (self.committed, self.bytes) = (self.committed + 1, self.bytes - bytes);
        }
        self.sent = self.sent.max(self.committed);
    }

    /// Begins a new stream. Returns false if the daemon's numbers don't fit this supervisor's, as
    /// when its store came from a backup.
    pub fn resume(&mut self, last_batch: u64, last_instruction: u32) -> bool {
        let fits = (self.committed..=self.sealed).contains(&last_batch)
            && last_instruction >= self.last_instruction;
        if fits {
            self.commit(last_batch);
            self.sent = last_batch;
        }
        fits
    }

    /// The number of the newest batch.
    pub fn last(&self) -> u64 {
        self.committed + self.batches.len() as u64
    }

    pub fn committed(&self) -> u64 {
        self.committed
    }

    /// The size of the uncommitted reports.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn has_had_instruction(&self) -> bool {
        self.last_instruction > 0
    }
}
