//! Retention: removes old events and finished work, a bounded amount in each step.

use rouse_api::method::Pruned;

use crate::effect::Effect;
use crate::model::{Item, LEDGER_PERIOD_MS, Purge, Run};
use crate::rows::Direction;
use crate::rows::key::{self, Owned};
use crate::{JobNo, Step, ThreadNo};

/// A command can be repeated for at least this long, whatever the retention.
const RECEIPT_MS: u64 = 7 * 24 * 3_600_000;
/// Spend is kept for this long, whatever the retention.
const LEDGER_MS: u64 = 400 * 24 * 3_600_000;
/// The most log rows, or runs, that one step prunes.
const ITEMS_PER_STEP: usize = 128;

/// The progress of one prune.
#[derive(Debug, Clone)]
pub struct Sweep {
    before: u64,
    stage: Stage,
    pub removed: Pruned,
}

#[derive(Debug, Clone, PartialEq)]
enum Stage {
    Ledger,
    Events,
    Receipts,
    /// Threads are visited in descending order, so that children are removed before their parents.
    Threads {
        at: u32,
        from_run: u32,
    },
    /// Jobs come last, since one is kept as long as its thread.
    Jobs {
        before: JobNo,
    },
    Done,
}

impl Sweep {
    /// Begins a prune of what ended before the time `before`.
    pub fn new(before: u64) -> Self {
        Self { before, stage: Stage::Ledger, removed: Pruned::default() }
    }

    pub fn is_done(&self) -> bool {
        self.stage == Stage::Done
    }
}

impl Step<'_> {
    /// Does the next bounded part of the sweep.
    pub(crate) fn prune(&mut self, mut sweep: Sweep) -> Sweep {
        sweep.stage = match sweep.stage.clone() {
            Stage::Ledger => self.prune_ledger(),
            Stage::Events => self.prune_events(&mut sweep),
            Stage::Receipts => self.prune_receipts(&mut sweep),
            Stage::Threads { at, from_run } => self.prune_thread(&mut sweep, at, from_run),
            Stage::Jobs { before } => match self.prune_jobs(before, sweep.before, ITEMS_PER_STEP) {
                Some(before) => Stage::Jobs { before },
                None => Stage::Done,
            },
            Stage::Done => Stage::Done,
        };
        if sweep.is_done() {
            self.globals_mut().pruned_at = self.env.now;
        }
        sweep
    }

    fn prune_ledger(&mut self) -> Stage {
        let first_kept = self.env.now.saturating_sub(LEDGER_MS) / LEDGER_PERIOD_MS;
        let old = vec![key::LEDGER]..key::numbered(key::LEDGER, &[first_kept as u32]);
        let old = Vec::from_iter(self.tables().scan(old).take(ITEMS_PER_STEP));
        let next = if old.is_empty() { Stage::Events } else { Stage::Ledger };
        old.into_iter().for_each(|(key, _)| self.batch.remove(key));
        next
    }

    fn prune_events(&mut self, sweep: &mut Sweep) -> Stage {
        let pruned = self.core.globals.pruned_through;
        let chunks = self.tables().log_after(pruned).take(ITEMS_PER_STEP);
        let old = chunks.take_while(|chunk| chunk.time().is_some_and(|at| at < sweep.before));
        let old: Vec<u64> = old.map(|chunk| chunk.last).collect();
        old.iter().for_each(|&last| self.batch.remove(key::events(last)));
        let Some(&last) = old.last() else { return Stage::Receipts };
        sweep.removed.events += last - pruned;
        self.globals_mut().pruned_through = last;
        Stage::Events
    }

    fn prune_receipts(&mut self, sweep: &mut Sweep) -> Stage {
        let before = sweep.before.min(self.env.now.saturating_sub(RECEIPT_MS));
        let old = self.tables().scan(key::receipts_before(before)).take(8 * ITEMS_PER_STEP);
        let old = Vec::from_iter(old.map(|(key, _)| key));
        if old.is_empty() {
            return Stage::Threads { at: self.core.globals.threads_made, from_run: 0 };
        }
        sweep.removed.receipts += old.len() as u64;
        for receipt in old {
            self.batch.remove(key::time_of(&receipt));
            self.batch.remove(receipt);
        }
        Stage::Receipts
    }

    fn prune_thread(&mut self, sweep: &mut Sweep, at: u32, from_run: u32) -> Stage {
        let up_to = key::all_of(ThreadNo(0))..key::under(key::all_of(ThreadNo(at))).end;
        let Some((last, _)) = self.tables().scan_back(up_to).next() else {
            return Stage::Jobs { before: JobNo(u32::MAX) };
        };
        let no = ThreadNo(key::number(&last[..5], 0));
        // These rows wait for a purge.
        if !self.exists(no) {
            return Stage::Threads { at: no.0 - 1, from_run: 0 };
        }
        let runs =
            self.tables().all(no, Owned::FinishedRun, from_run..u32::MAX, Direction::Forwards);
        let old = runs.take(ITEMS_PER_STEP).take_while(|run: &Run| run.created_at < sweep.before);
        let old: Vec<Run> = old.collect();

        let mut checkpointed = Vec::new();
        for run in &old {
            let loaded = self.loaded(no);
            // The last run is kept for its answer, and as the cohort of a child's next task.
            let is_needed = loaded.thread.last_ended == Some(run.no)
                || loaded.tasks.values().any(|task| task.run == run.no);
            if !is_needed && run.completed_at.is_some_and(|at| at < sweep.before) {
                self.erase_run(no, run, &mut sweep.removed);
                checkpointed.extend(run.checkpointed.then_some(run.no));
            }
        }
        if !checkpointed.is_empty() {
            let location = self.thread(no).location();
            self.batch.push_effect(Effect::DropCheckpoints { location, runs: Some(checkpointed) });
        }
        if let Some(last) = old.last().filter(|_| old.len() == ITEMS_PER_STEP) {
            return Stage::Threads { at: no.0, from_run: last.no + 1 };
        }
        if self.is_expired(no, sweep.before) {
            let thread = self.thread(no).clone();
            sweep.removed.runs += self.tables().every::<Run>(no, Owned::FinishedRun).count() as u64;
            sweep.removed.threads += 1;
            self.erase(&thread);
            self.begin_purge(Purge::new(vec![no]));
            self.batch
                .push_effect(Effect::DropCheckpoints { location: thread.location(), runs: None });
        }
        Stage::Threads { at: no.0 - 1, from_run: 0 }
    }

    fn erase_run(&mut self, no: ThreadNo, run: &Run, removed: &mut Pruned) {
        let mut message_ids = Vec::from_iter(run.origin.id.clone());
        for (_, item, _) in self.tables().items(no, &[run.no]) {
            match item {
                Item::Message(message) => {
                    self.erase_attachments(no, &message.extras);
                    message_ids.extend(message.origin.id);
                }
                Item::Task(task) => {
                    self.batch.remove(key::owned(no, Owned::ClosedTask, &[task]));
                    self.batch.remove(key::owned(no, Owned::ResultTail, &[task]));
                    removed.tasks += 1;
                }
                Item::Node(_) | Item::Request(_) => {}
            }
        }
        self.erase_attachments(no, &run.extras);
        message_ids.iter().for_each(|id| self.batch.remove(key::message_id(no, id)));
        self.batch.remove_all(self.env.rows, key::under(key::owned(no, Owned::Item, &[run.no])));
        self.batch.remove(key::owned(no, Owned::PromptTail, &[run.no]));
        self.batch.remove(key::owned(no, Owned::FinishedRun, &[run.no]));
        removed.runs += 1;
    }

    /// Whether the whole thread can be removed: it was archived, or is a child that ended, before
    /// the time `before`.
    fn is_expired(&mut self, no: ThreadNo, before: u64) -> bool {
        let loaded = self.loaded(no);
        if loaded.listed || loaded.locked {
            return false;
        }
        let thread = loaded.thread.clone();
        let is_old = match thread.archived_at {
            Some(at) => at < before,
            // A worktree may hold work that was never merged.
            None if thread.parent().is_none() || thread.worktree.is_some() => false,
            None => {
                let last = thread.last_ended.and_then(|run| self.run(no, run).completed_at);
                last.unwrap_or(thread.created_at) < before
            }
        };
        let is_owed = |parent| self.loaded(parent).tasks.values().any(|task| task.child == no);
        is_old
            && !thread.parent().is_some_and(is_owed)
            && self.tables().children(no).next().is_none()
    }
}
