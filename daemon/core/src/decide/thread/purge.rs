//! Removes the history of deleted threads, a bounded amount in each step.

use crate::effect::Effect;
use crate::model::Purge;
use crate::rows::{Key, key};
use crate::{Step, ThreadNo};

/// One step reads about this much of the log, or removes this many rows.
const LOG_BYTES_PER_STEP: usize = 512 << 10;
const ROWS_PER_STEP: usize = 2048;

impl Step<'_> {
    /// Begins a purge of threads that have been erased. A short history is gone in this very step.
    pub(crate) fn begin_purge(&mut self, purge: Purge) {
        if let Some(rest) = self.advance_purge(purge) {
            self.globals_mut().purges.push(rest);
            self.batch.push_effect(Effect::Purge);
        }
    }

    /// Does the next part of the oldest purge. Returns whether any is left.
    pub(crate) fn purge(&mut self) -> bool {
        if !self.core.globals.purges.is_empty() {
            let oldest = self.globals_mut().purges.remove(0);
            let rest = self.advance_purge(oldest);
            self.globals_mut().purges.splice(0..0, rest);
        }
        !self.core.globals.purges.is_empty()
    }

    fn advance_purge(&mut self, mut purge: Purge) -> Option<Purge> {
        if purge.log_after < purge.log_through {
            let (rows, after) = (self.env.rows, purge.log_after);
            let reached = self.batch.scrub_log(rows, &purge.threads, after, LOG_BYTES_PER_STEP);
            purge.log_after = reached.unwrap_or(purge.log_through);
            if purge.log_after < purge.log_through {
                return Some(purge);
            }
        }
        let mut room = ROWS_PER_STEP;
        while let Some(&no) = purge.threads.last() {
            let keys = self.owned_keys(no, room);
            room -= keys.len();
            keys.into_iter().for_each(|key| self.batch.remove(key));
            if room == 0 {
                return Some(purge);
            }
            purge.threads.pop();
        }
        None
    }

    fn owned_keys(&self, no: ThreadNo, limit: usize) -> Vec<Key> {
        self.tables().scan(key::under(key::all_of(no))).take(limit).map(|(key, _)| key).collect()
    }
}
