//! Keeps deadlines true when the wall clock is set back.
//!
//! A jump forward needs nothing: it can't be told from a sleep, after which what is due should run.

use crate::Step;

impl Step<'_> {
    /// Moves every deadline `by_ms` earlier, so that each has as long to go as it had.
    pub(crate) fn clock_set_back(&mut self, by_ms: u64) {
        let earlier = |at: &mut u64| *at = at.saturating_sub(by_ms);
        let sequence = self.core.sequence;
        let globals = self.globals_mut();
        globals.clock_set_after = sequence;
        globals.limits.values_mut().filter_map(|limit| limit.until.as_mut()).for_each(earlier);
        self.correct_schedules();
        for no in Vec::from_iter(self.core.threads.keys().copied()) {
            if self.thread(no).retry_at.is_some() {
                self.thread_mut(no).retry_at.iter_mut().for_each(earlier);
            }
            let loaded = self.loaded(no);
            loaded.waits.values_mut().chain(loaded.awaited.values_mut()).for_each(earlier);
            for &item in loaded.transcript.requests.keys() {
                *loaded.transcript.clock_set_back.entry(item).or_default() += by_ms;
            }
            for task in loaded.tasks.values_mut() {
                if let Some(finish) = &mut task.finish {
                    finish.clock_set_back += by_ms;
                    loaded.dirty.tasks.insert(task.no);
                }
            }
            if let Some(mut place) = loaded.place.take() {
                self.core.line.remove(no, &place);
                earlier(&mut place.rank.since);
                self.core.line.insert(no, &place);
                self.loaded(no).place = Some(place);
            }
            self.needs_reconcile.insert(no);
        }
        // The scheduling policy is asked again, since it may go by the time of day.
        self.core.line.deferral = None;
        self.slots_changed();
    }

    /// Notices a clock that was set back while no daemon ran, from an event that lies in the future.
    pub(crate) fn check_clock(&mut self) {
        let sequence = self.core.sequence;
        if sequence > self.core.globals.clock_set_after {
            let last = self.tables().log_after(sequence - 1).next().and_then(|chunk| chunk.time());
            if let Some(last) = last.filter(|&last| last > self.env.now) {
                self.clock_set_back(last - self.env.now);
            }
        }
    }
}
