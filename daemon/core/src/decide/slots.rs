//! The limits on active runs, and the queue of threads that wait for a slot.

use std::sync::Arc;

use crate::read::{SlotUse, Slots};
use crate::{Core, Step, ThreadNo};

impl Step<'_> {
    /// Keeps a thread in the ready queue exactly while only a slot keeps it from starting a run.
    pub(crate) fn update_ready_queue(&mut self, no: ThreadNo) {
        let cleanups = &self.core.globals.cleanups;
        let is_cleaning = cleanups.iter().flat_map(|job| &job.locations).any(|it| it.thread == no);
        let next_seq = self.core.next_ready_seq;
        let loaded = self.loaded(no);
        let has_next =
            loaded.is_parked() || (loaded.thread.active.is_none() && !loaded.queue.is_empty());
        let is_ready = has_next && loaded.hold.is_none() && !loaded.locked && !is_cleaning;
        if is_ready && loaded.ready_seq.is_none() {
            loaded.ready_seq = Some(next_seq);
            self.core.next_ready_seq += 1;
            self.core.ready_queue.insert(next_seq, no);
            self.core.slots.take();
        } else if let Some(ready_seq) = loaded.ready_seq.take_if(|_| !is_ready) {
            self.core.ready_queue.remove(&ready_seq);
            self.core.slots.take();
        }
    }

    /// The first thread in the ready queue for which there is a slot.
    pub(crate) fn next_ready(&mut self) -> Option<ThreadNo> {
        let mut ready_queue = self.core.ready_queue.range(self.first_untried_seq..);
        let found = ready_queue.find(|&(_, &no)| self.core.has_slot_for(no));
        self.first_untried_seq =
            found.map_or(self.core.next_ready_seq, |(&ready_seq, _)| ready_seq);
        found.map(|(_, &no)| no)
    }

    pub(crate) fn take_slot(&mut self, no: ThreadNo) {
        self.core.running.insert(no);
        self.core.slots.take();
        self.needs_reconcile.insert(no);
        if !self.loaded(no).tasks.is_empty() {
            // One of its children may now start even if no slot is free.
            self.first_untried_seq = 0;
        }
    }

    pub(crate) fn free_slot(&mut self, no: ThreadNo) {
        self.core.running.remove(&no);
        self.core.slots.take();
        self.first_untried_seq = 0;
    }
}

impl Core {
    /// The use of slots, for [`Reader::with_slots`](crate::read::Reader::with_slots).
    pub fn slots(&self) -> Arc<Slots> {
        let of_provider = |(provider, &limit): (&String, &u32)| {
            let running = self.running.iter().map(|no| &self.threads[no].thread);
            let active = running.filter(|thread| thread.provider == *provider).count();
            (provider.clone(), SlotUse { active, limit: limit as usize })
        };
        let limit = self.config.limits.max_running as usize;
        let compute = || Slots {
            total: SlotUse { active: self.running.len(), limit },
            by_provider: self.config.max_running.iter().map(of_provider).collect(),
            waiting: self.ready_queue.values().copied().collect(),
        };
        self.slots.get_or_init(|| Arc::new(compute())).clone()
    }

    pub(crate) fn has_slot_for(&self, no: ThreadNo) -> bool {
        let thread = &self.threads[&no].thread;
        let running = || self.running.iter().map(|no| &self.threads[no].thread);
        let provider_has_room = |&limit: &u32| {
            running().filter(|other| other.provider == thread.provider).count() < limit as usize
        };
        let has_room = self.running.len() < self.config.limits.max_running as usize
            && self.config.max_running.get(&thread.provider).is_none_or(provider_has_room);
        // A running parent may always have one running child, or a parent that waits for its task
        // in a tool call could deadlock.
        let is_owed_one = |parent| {
            self.running.contains(&parent) && running().all(|other| other.parent() != Some(parent))
        };
        has_room || thread.parent().is_some_and(is_owed_one)
    }
}
