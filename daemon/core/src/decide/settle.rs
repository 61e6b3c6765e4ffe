//! Draws the consequences of a step: results are delivered, tasks finish, holds change and runs
//! start, until nothing more follows. This is why a child's end, its result, the wake and the
//! parent's next turn are one commit.

use std::collections::BTreeSet;

use rouse_protocol::{AttemptReason, Status};

use crate::effect::{Effect, Notification, Occasion};
use crate::read::excerpt;
use crate::{CoreConfig, Step, ThreadNo};

impl Step<'_> {
    pub fn barrier(&mut self) {}

    pub fn tick(&mut self) {
        let due = self.core.timers.iter().take_while(|&&(at, _)| at <= self.world.now);
        self.stirred.extend(due.map(|&(_, no)| no));
    }

    /// The config or a policy has changed, so every waiting result is asked about again.
    pub fn reconfigure(&mut self, rules: CoreConfig) {
        self.core.rules = rules;
        self.core.threads.values_mut().for_each(|open| open.waits.clear());
        self.stir_all(|_| true);
        self.untried_from = 0;
    }

    pub(crate) fn settle(&mut self) {
        let mut roots = BTreeSet::new();
        loop {
            // A child has a higher number than its parent, and goes first.
            while let Some(no) = self.stirred.pop_last() {
                self.deliver_results(no);
                self.refresh_hold(no);
                self.report_to_parent(no);
                self.line_up(no);
                self.set_timer(no);
                roots.insert(self.thread(no).root());
            }
            if let Some(no) = self.next_in_line() {
                self.start(no);
            } else if let Some(root) = roots.pop_first() {
                self.tell_if_idle(root);
            } else {
                return;
            }
        }
    }

    fn line_up(&mut self, no: ThreadNo) {
        let cleanups = &self.core.globals.cleanups;
        let is_cleaning = cleanups.iter().flat_map(|job| &job.places).any(|p| p.thread == no);
        let next_ticket = self.core.tickets_given;
        let open = self.open(no);
        let has_next = open.is_parked() || (open.thread.active.is_none() && !open.queue.is_empty());
        let is_ready = has_next && open.hold.is_none() && !open.locked && !is_cleaning;
        if is_ready && open.ticket.is_none() {
            open.ticket = Some(next_ticket);
            self.core.tickets_given += 1;
            self.core.line.insert(next_ticket, no);
        } else if let Some(ticket) = open.ticket.take_if(|_| !is_ready) {
            self.core.line.remove(&ticket);
        }
    }

    fn next_in_line(&mut self) -> Option<ThreadNo> {
        let mut line = self.core.line.range(self.untried_from..);
        let found = line.find(|&(_, &no)| self.core.has_slot_for(no));
        self.untried_from = found.map_or(self.core.tickets_given, |(&ticket, _)| ticket);
        found.map(|(_, &no)| no)
    }

    fn start(&mut self, no: ThreadNo) {
        if self.open(no).is_parked() {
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

    pub(super) fn take_slot(&mut self, no: ThreadNo) {
        self.core.running.insert(no);
        self.stirred.insert(no);
        if !self.open(no).tasks.is_empty() {
            // One of its children may now start in any case.
            self.untried_from = 0;
        }
    }

    pub(super) fn free_slot(&mut self, no: ThreadNo) {
        self.core.running.remove(&no);
        self.untried_from = 0;
    }

    fn set_timer(&mut self, no: ThreadNo) {
        let open = self.open(no);
        let lifts = open.hold.and_then(|hold| hold.until).filter(|_| open.has_work());
        let times = open.waits.values().chain(open.awaited.values()).copied();
        let timer = times.chain(lifts.map(|until| until.0)).min();
        if let Some(before) = std::mem::replace(&mut open.timer, timer) {
            self.core.timers.remove(&(before, no));
        }
        self.core.timers.extend(timer.map(|at| (at, no)));
    }

    fn tell_if_idle(&mut self, root: ThreadNo) {
        let open = self.open(root);
        if !open.thread.at_work || open.has_work() {
            return;
        }
        // A child that failed has reported, though its own children may work on.
        let mut running = self.core.running.iter().map(|no| &self.core.threads[no].thread);
        if running.any(|thread| thread.root() == root) {
            return;
        }
        let thread = self.thread_mut(root);
        thread.at_work = false;
        let Some(run) = thread.last_ended.filter(|_| thread.archived_at.is_none()) else { return };
        let name = thread.name.clone();
        let run = self.run(root, run).clone();
        let (event, summary) = match (run.status, &run.failure, run.answer) {
            (_, Some(why), _) => (Occasion::Failed, format!("failed: {}", excerpt(&why.message))),
            (Status::Completed, _, Some(item)) => {
                let answer = self.tables().message_text(root, &run, item);
                (Occasion::Finished, format!("finished: {}", excerpt(&answer)))
            }
            (Status::Completed, ..) => (Occasion::Finished, "finished.".into()),
            _ => (Occasion::Finished, "was interrupted.".into()),
        };
        self.notify(root, event, format!("{name} {summary}"));
    }

    pub(super) fn notify(&mut self, no: ThreadNo, event: Occasion, summary: String) {
        let thread = self.thread(no);
        let (thread_id, name) = (thread.id.clone(), thread.name.clone());
        self.batch.then(Effect::Notify(Notification { event, thread_id, name, summary }));
    }
}

impl crate::Core {
    pub(crate) fn has_slot_for(&self, no: ThreadNo) -> bool {
        let thread = &self.threads[&no].thread;
        let running = || self.running.iter().map(|no| &self.threads[no].thread);
        let provider_has_room = |&limit: &u32| {
            running().filter(|other| other.provider == thread.provider).count() < limit as usize
        };
        let has_room = self.running.len() < self.rules.limits.max_running as usize
            && self.rules.max_running.get(&thread.provider).is_none_or(provider_has_room);
        // A lead that waits in its turn must not starve its own tasks.
        let is_owed_one = |parent| {
            self.running.contains(&parent) && running().all(|other| other.parent() != Some(parent))
        };
        has_room || thread.parent().is_some_and(is_owed_one)
    }
}
