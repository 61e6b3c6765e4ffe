//! Reconciles after an input: results are delivered, tasks finish, holds change and runs start,
//! until nothing more changes. This is why a child's end, its result, the wake and the parent's
//! next turn are one commit.

use std::collections::BTreeSet;

use rouse_api::Status;

use super::scheduling::Waiter;
use crate::effect::{Effect, Notification, NotificationKind};
use crate::model::Thread;
use crate::summary::excerpt;
use crate::{CoreConfig, Step, ThreadNo};

impl Step<'_> {
    pub(crate) fn barrier(&mut self) {}

    pub(crate) fn tick(&mut self) {
        let due = self.core.timers.iter().take_while(|&&(at, _)| at <= self.env.now);
        self.needs_reconcile.extend(due.map(|&(_, no)| no));
        if self.core.line.deferral.is_some() {
            self.slots_changed();
        }
        self.fire_due_schedules();
    }

    pub(crate) fn reconfigure(&mut self, config: CoreConfig) {
        self.core.config = config;
        self.core.line.deferral = None;
        self.slots_changed();
        self.core.threads.values_mut().for_each(|loaded| loaded.waits.clear());
        self.reconcile_where(|_| true);
        self.reconfigure_jobs();
    }

    pub(crate) fn reconcile(&mut self) {
        let (mut roots, mut of_jobs) = (BTreeSet::new(), BTreeSet::new());
        // The thread of the job that was last given a slot.
        let mut admitted = None;
        loop {
            // A child has a higher number than its parent, and goes first.
            while let Some(no) = self.needs_reconcile.pop_last() {
                self.decline_unanswered(no);
                self.deliver_results(no);
                self.choose_agent(no);
                self.refresh_hold(no);
                self.report_to_parent(no);
                self.update_line(no);
                self.set_timer(no);
                let root = self.thread(no).root();
                roots.insert(root);
                let Thread { job, reviews, .. } = *self.thread(root);
                of_jobs.extend(job.or(reviews).map(|_| root));
            }
            if let Some(no) = admitted.take().filter(|&no| self.may_start(no)) {
                self.start(no);
            } else if let Some(root) = of_jobs.pop_first() {
                self.follow_tree(root);
            } else if let Some(project) = self.core.jobs.needs_advance.pop_first() {
                self.advance_queue(&project);
            } else if let Some(next) = self.next_to_start() {
                match next {
                    Waiter::Thread(no) => self.start(no),
                    Waiter::Job(no) => admitted = Some(self.start_job(no)),
                }
            } else if let Some(root) = roots.pop_first() {
                self.notify_if_idle(root);
            } else {
                return self.notify_of_finished_backlogs();
            }
        }
    }

    fn start(&mut self, no: ThreadNo) {
        // A host has usage limits of its own, so a thread that has moved may now be held.
        if self.place(no) && self.current_hold(no).is_some() {
            return;
        }
        if self.loaded(no).is_parked() {
            return self.unpark(no);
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

    fn set_timer(&mut self, no: ThreadNo) {
        let declines_at = self.first_unanswered(no).map(|(at, ..)| at);
        let loaded = self.loaded(no);
        let hold_ends = loaded.hold.and_then(|hold| hold.until).filter(|_| loaded.has_work());
        let times =
            loaded.waits.values().chain(loaded.awaited.values()).copied().chain(declines_at);
        let timer = times.chain(hold_ends.map(|until| until.0)).min();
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
        if self.serves_a_job(root) {
            return;
        }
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
        self.notify_about(no, event, summary, None);
    }

    pub(crate) fn notify_about(
        &mut self,
        no: ThreadNo,
        event: NotificationKind,
        summary: String,
        request_id: Option<String>,
    ) {
        let thread = self.thread(no);
        let (thread_id, name) = (thread.id.clone(), thread.name.clone());
        self.batch.push_effect(Effect::Notify(Notification {
            event,
            thread_id,
            name,
            summary,
            request_id,
        }));
    }
}
