//! Reconciles after an input: results are delivered, tasks finish, holds change and runs start,
//! until nothing more changes. This is why a child's end, its result, the wake and the parent's
//! next turn are one commit.

use std::collections::BTreeSet;
use std::sync::Arc;

use rouse_protocol::{AttemptReason, Status};

use crate::effect::{Effect, Notification, NotificationKind};
use crate::read::{SlotUse, Slots};
use crate::summary::excerpt;
use crate::{CoreConfig, Step, ThreadNo};

impl Step<'_> {
    pub fn barrier(&mut self) {}

    pub fn tick(&mut self) {
        let due = self.core.timers.iter().take_while(|&&(at, _)| at <= self.env.now);
        self.needs_reconcile.extend(due.map(|&(_, no)| no));
    }

    pub fn reconfigure(&mut self, config: CoreConfig) {
        self.core.config = config;
        self.core.slots.take();
        self.core.threads.values_mut().for_each(|loaded| loaded.waits.clear());
        self.reconcile_where(|_| true);
        self.first_untried_seq = 0;
    }

    pub(crate) fn reconcile(&mut self) {
        let mut roots = BTreeSet::new();
        loop {
            // A child has a higher number than its parent, and goes first.
            while let Some(no) = self.needs_reconcile.pop_last() {
                self.deliver_results(no);
                self.refresh_hold(no);
                self.report_to_parent(no);
                self.update_ready_queue(no);
                self.set_timer(no);
                roots.insert(self.thread(no).root());
            }
            if let Some(no) = self.next_ready() {
                self.start(no);
            } else if let Some(root) = roots.pop_first() {
                self.notify_if_idle(root);
            } else {
                return;
            }
        }
    }

    fn update_ready_queue(&mut self, no: ThreadNo) {
        let cleanups = &self.core.globals.cleanups;
        let is_cleaning = cleanups.iter().flat_map(|job| &job.locations).any(|p| p.thread == no);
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

    fn next_ready(&mut self) -> Option<ThreadNo> {
        let mut ready_queue = self.core.ready_queue.range(self.first_untried_seq..);
        let found = ready_queue.find(|&(_, &no)| self.core.has_slot_for(no));
        self.first_untried_seq =
            found.map_or(self.core.next_ready_seq, |(&ready_seq, _)| ready_seq);
        found.map(|(_, &no)| no)
    }

    fn start(&mut self, no: ThreadNo) {
        if self.loaded(no).is_parked() {
            return self.attempt_again(no, AttemptReason::UsageLimit);
        }
        let run = self.next_run(no);
        if self.run(no, run).wake.is_some() {
            if !self.may_wake(no) {
                return self.run_out_of_wakes(no);
            }
            self.count_wake(no);
        }
        self.activate(no, run);
        self.set_status(no, run, Status::Starting);
        self.launch(no);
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

    fn set_timer(&mut self, no: ThreadNo) {
        let loaded = self.loaded(no);
        let lifts = loaded.hold.and_then(|hold| hold.until).filter(|_| loaded.has_work());
        let times = loaded.waits.values().chain(loaded.awaited.values()).copied();
        let timer = times.chain(lifts.map(|until| until.0)).min();
        if let Some(before) = std::mem::replace(&mut loaded.timer, timer) {
            self.core.timers.remove(&(before, no));
        }
        self.core.timers.extend(timer.map(|at| (at, no)));
    }

    fn notify_if_idle(&mut self, root: ThreadNo) {
        let loaded = self.loaded(root);
        if !loaded.thread.notify_when_idle || loaded.has_work() {
            return;
        }
        // A child that failed has reported, though its own children may work on.
        let mut running = self.core.running.iter().map(|no| &self.core.threads[no].thread);
        if running.any(|thread| thread.root() == root) {
            return;
        }
        let thread = self.thread_mut(root);
        thread.notify_when_idle = false;
        let Some(run) = thread.last_ended.filter(|_| thread.archived_at.is_none()) else { return };
        let name = thread.name.clone();
        let run = self.run(root, run).clone();
        let (event, summary) = match (run.status, &run.failure, run.answer) {
            (_, Some(why), _) => {
                (NotificationKind::Failed, format!("failed: {}", excerpt(&why.message)))
            }
            (Status::Completed, _, Some(item)) => {
                let answer = self.tables().message_text(root, &run, item);
                (NotificationKind::Finished, format!("finished: {}", excerpt(&answer)))
            }
            (Status::Completed, ..) => (NotificationKind::Finished, "finished.".into()),
            _ => (NotificationKind::Finished, "was interrupted.".into()),
        };
        self.notify(root, event, format!("{name} {summary}"));
    }

    pub(crate) fn notify(&mut self, no: ThreadNo, event: NotificationKind, summary: String) {
        let thread = self.thread(no);
        let (thread_id, name) = (thread.id.clone(), thread.name.clone());
        self.batch.push_effect(Effect::Notify(Notification { event, thread_id, name, summary }));
    }
}

impl crate::Core {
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
