//! Getting results to the parent: cohorts, wakes and steers.
//!
//! A cohort is named by the run that spawned it.

use std::collections::BTreeSet;

use rouse_api::{Disposition, PluginKind, Role};

use crate::model::{Cohort, CohortDelivery, Message, Origin, ResultState, Task, Wake};
use crate::policy::{self, CohortFate, Context, Deliver, OnCancel, Timing};
use crate::rows::Direction;
use crate::rows::key::Owned;
use crate::{Step, ThreadNo};

/// The most bytes of results that one wake includes. Further results are only referred to.
pub(crate) const WAKE_BYTES: usize = 16_000;
/// Each change of a queued wake is emitted up to this many results. Since such an event lists them
/// all, a larger wake is emitted only when it has doubled or halved, and when it leaves the queue.
const ALWAYS_EMITTED: usize = 32;
/// The shortest wait, so that a policy can't make the core call it in a busy loop.
const MIN_WAIT_MS: u64 = 50;

impl Step<'_> {
    /// Starts or extends a delivery for each cohort that has a pending result.
    pub(crate) fn deliver_results(&mut self, no: ThreadNo) {
        let now = self.env.now;
        let loaded = self.loaded(no);
        loaded.awaited.retain(|_, until| *until > now);
        loaded.waits.retain(|_, until| *until > now);
        let pending =
            loaded.tasks.values().filter(|task| task.delivery == Some(ResultState::Pending));
        let due = pending.filter(|task| !loaded.waits.contains_key(&task.run));
        for cohort in due.map(|task| task.run).collect::<BTreeSet<u32>>() {
            if self.cohort(no, cohort).delivery.is_some() {
                self.queue_wake(no, cohort);
            } else if !self.pending(no, cohort).is_empty() && !self.awaits_policy(no) {
                self.apply_delivery_policy(no, cohort);
            }
        }
    }

    fn apply_delivery_policy(&mut self, no: ThreadNo, cohort: u32) {
        let now = self.env.now;
        let (context, seen) = self.delivery_input(no, cohort);
        let first = seen.finished.iter().map(|task| task.finished_at).fold(now, u64::min);
        let deadline = first.saturating_add(self.core.config.limits.max_wake_delay_ms);
        let (verdict, fault) = self.env.policies.decide(&context, &Deliver { cohort: seen });
        self.report_policy_fault(no, PluginKind::Delivery, context, fault);
        if matches!(verdict.answer, Timing::Wait(ms) if now.saturating_add(ms) > deadline) {
            let limit = self.core.config.limits.max_wake_delay_ms;
            let why = format!("no result waits longer than max_wake_delay_ms ({limit})");
            self.overrule(no, PluginKind::Delivery, &why);
        }
        match verdict.answer {
            Timing::Wait(ms) if now < deadline => {
                let until = now.saturating_add(ms.max(MIN_WAIT_MS)).min(deadline);
                self.loaded(no).waits.insert(cohort, until);
            }
            Timing::Steer => self.steer_wake(no, cohort),
            Timing::Wake | Timing::Wait(_) => self.queue_wake(no, cohort),
        }
    }

    fn delivery_input(&mut self, no: ThreadNo, cohort: u32) -> (Context, policy::Cohort) {
        let pending = self.pending(no, cohort);
        let loaded = &self.core.threads[&no];
        let finished = pending.iter().filter_map(|task| {
            let task = &loaded.tasks[task];
            Some(policy::FinishedTask {
                id: no.task_id(task.no),
                title: task.title.clone(),
                status: task.status(),
                finished_at: task.finish.as_ref()?.time(),
            })
        });
        let expected =
            loaded.tasks.values().filter(|task| task.run == cohort && task.is_expected());
        let seen =
            policy::Cohort { finished: finished.collect(), unfinished: expected.count() as u32 };
        (
            loaded.policy_context(
                &loaded.thread.policies.delivery,
                &self.core.config.delivery,
                self.env.now,
            ),
            seen,
        )
    }

    /// The results that a new delivery would carry, oldest first.
    fn pending(&mut self, no: ThreadNo, cohort: u32) -> Vec<u32> {
        let loaded = self.loaded(no);
        let mut tasks: Vec<&Task> = (loaded.tasks.values())
            .filter(|task| task.run == cohort && task.delivery == Some(ResultState::Pending))
            .filter(|task| !loaded.awaited.contains_key(&task.no))
            .collect();
        tasks.sort_by_key(|task| task.finish.as_ref().map(|finish| finish.time()));
        tasks.iter().map(|task| task.no).collect()
    }

    /// Puts the pending results in the cohort's queued wake, or in a new one if it has no delivery.
    fn queue_wake(&mut self, no: ThreadNo, cohort: u32) {
        let pending = self.pending(no, cohort);
        if pending.is_empty() {
            return;
        }
        if let Some(wake) = self.queued_wake(no, cohort) {
            self.rebuild_wake(no, cohort, [wake.tasks, pending.clone()].concat());
            self.claim(no, &pending, wake.run);
        } else if self.cohort(no, cohort).delivery.is_none() {
            let message = self.wake_message(no, cohort, &pending);
            let run = self.enqueue(no, message, None);
            self.start_delivery(no, cohort, run, 0, pending);
        }
    }

    fn steer_wake(&mut self, no: ThreadNo, cohort: u32) {
        let is_free = self.current_hold(no).is_none();
        match self.steerable(no).filter(|_| is_free && self.may_wake(no)) {
            None => self.queue_wake(no, cohort),
            Some(run) => {
                let pending = self.pending(no, cohort);
                let message = self.wake_message(no, cohort, &pending);
                let item = self.steer(no, run, message, self.core.sequence);
                self.start_delivery(no, cohort, run, item, pending);
            }
        }
    }

    pub(crate) fn steered_wake_ended(&mut self, no: ThreadNo, run: u32, wake: &Wake, taken: bool) {
        self.set_cohort_delivery(no, wake.cohort, None);
        if taken {
            return self.count_wake(no);
        }
        for &task in &wake.tasks {
            if self.task(no, task).delivery == Some(ResultState::Claimed(run)) {
                self.owe_again(no, task);
            }
        }
        self.queue_wake(no, wake.cohort);
    }

    /// Once `run` has ended, marks the results that it carried or read as delivered, or as pending
    /// again if the agent may not have seen them.
    pub(crate) fn release_results(&mut self, no: ThreadNo, run: u32, results_seen: bool) {
        let mut cohorts = BTreeSet::new();
        if let Some(cohort) = self.run(no, run).wake.as_ref().map(|wake| wake.cohort) {
            self.set_cohort_delivery(no, cohort, None);
            cohorts.insert(cohort);
        }
        for task in self.results_with(no, run) {
            match self.task(no, task).delivery {
                _ if !results_seen => {
                    cohorts.insert(self.task(no, task).run);
                    self.owe_again(no, task);
                }
                Some(ResultState::Read(_)) => {
                    self.set_delivery(no, task, ResultState::Acknowledged(run))
                }
                _ => self.set_delivery(no, task, ResultState::Delivered),
            }
        }
        cohorts.into_iter().for_each(|cohort| self.queue_wake(no, cohort));
    }

    /// The tasks whose results `run` carries or has read.
    pub(crate) fn results_with(&self, no: ThreadNo, run: u32) -> Vec<u32> {
        let states = [Some(ResultState::Claimed(run)), Some(ResultState::Read(run))];
        let tasks = self.core.threads[&no].tasks.values();
        tasks.filter(|task| states.contains(&task.delivery)).map(|task| task.no).collect()
    }

    fn owe_again(&mut self, no: ThreadNo, number: u32) {
        let task = self.task(no, number);
        if task.withheld {
            return self.set_delivery(no, number, ResultState::Disposed);
        }
        let cohort = task.run;
        self.set_disposition(no, cohort, Disposition::Open);
        self.set_delivery(no, number, ResultState::Pending);
    }

    /// Withholds an open task's result from the parent.
    pub(crate) fn withhold(&mut self, no: ThreadNo, task: u32) {
        let active = self.thread(no).active;
        match self.task(no, task).delivery {
            // What a live turn has can't be taken back.
            Some(ResultState::Claimed(run) | ResultState::Read(run)) if Some(run) == active => {
                self.task_mut(no, task).withheld = true;
            }
            None | Some(ResultState::Pending | ResultState::Claimed(_)) => {
                self.leave_queued_wake(no, task);
                self.set_delivery(no, task, ResultState::Disposed);
            }
            _ => {}
        }
    }

    /// Takes a task out of the queued wake that has it. A wake that is left empty is cancelled.
    pub(crate) fn leave_queued_wake(&mut self, no: ThreadNo, task: u32) {
        let cohort = self.task(no, task).run;
        let Some(mut wake) = self.queued_wake(no, cohort) else { return };
        if wake.tasks == [task] {
            self.cancel_run(no, wake.run);
            self.set_cohort_delivery(no, cohort, None);
        } else if wake.tasks.extract_if(.., |other| *other == task).count() > 0 {
            self.rebuild_wake(no, cohort, wake.tasks);
        }
    }

    /// Cancels the cohort's queued wake. The delivery policy decides about the siblings.
    pub(crate) fn cancel_wake(&mut self, no: ThreadNo, cohort: u32) {
        self.drop_queued_wake(no, cohort);
        let (context, siblings) = self.delivery_input(no, cohort);
        let (verdict, fault) = self.env.policies.decide(&context, &OnCancel { siblings });
        self.report_policy_fault(no, PluginKind::Delivery, context, fault);
        let mut tasks = self.loaded(no).tasks.values().filter(|task| task.run == cohort);
        if verdict.answer == CohortFate::CloseCohort {
            self.close_cohort(no, cohort, Disposition::Disposed);
        } else if !tasks.any(|task| task.is_expected() || task.is_owed()) {
            self.set_disposition(no, cohort, Disposition::Disposed);
        }
    }

    fn drop_queued_wake(&mut self, no: ThreadNo, cohort: u32) {
        let Some(wake) = self.queued_wake(no, cohort) else { return };
        self.cancel_run(no, wake.run);
        self.set_cohort_delivery(no, cohort, None);
        wake.tasks.into_iter().for_each(|task| self.set_delivery(no, task, ResultState::Disposed));
    }

    fn close_cohort(&mut self, no: ThreadNo, cohort: u32, disposition: Disposition) {
        self.drop_queued_wake(no, cohort);
        let tasks = self.loaded(no).tasks.values().filter(|task| task.run == cohort);
        for task in tasks.map(|task| task.no).collect::<Vec<_>>() {
            self.withhold(no, task);
        }
        self.set_disposition(no, cohort, disposition);
    }

    pub(crate) fn close_cohorts(&mut self, no: ThreadNo, disposition: Disposition) {
        let thread = self.thread_mut(no);
        if thread.closed_as.replace(disposition) != Some(disposition) {
            thread.tasks_closed = 0;
        }
        // Only a task that was added since the last time can have opened a cohort.
        let since = std::mem::replace(&mut thread.tasks_closed, thread.tasks_made) + 1..u32::MAX;
        let done = self.tables().all::<Task>(no, Owned::ClosedTask, since, Direction::Forwards);
        let mut cohorts: BTreeSet<u32> = done.map(|task| task.run).collect();
        cohorts.extend(self.loaded(no).tasks.values().map(|task| task.run));
        cohorts.into_iter().for_each(|cohort| self.close_cohort(no, cohort, disposition));
    }

    fn cohort(&mut self, no: ThreadNo, cohort: u32) -> &Cohort {
        self.run(no, cohort).cohort.as_ref().expect("a run with tasks has a cohort")
    }

    fn cohort_mut(&mut self, no: ThreadNo, cohort: u32) -> &mut Cohort {
        self.needs_reconcile.insert(no);
        self.run_mut(no, cohort).cohort.as_mut().expect("a run with tasks has a cohort")
    }

    fn queued_wake(&mut self, no: ThreadNo, cohort: u32) -> Option<CohortDelivery> {
        let delivery = self.cohort(no, cohort).delivery.clone()?;
        self.run(no, delivery.run).position.map(|_| delivery)
    }

    pub(crate) fn set_disposition(&mut self, no: ThreadNo, cohort: u32, disposition: Disposition) {
        if self.cohort(no, cohort).disposition != disposition {
            self.cohort_mut(no, cohort).disposition = disposition;
            self.emit_run(no, cohort);
        }
    }

    fn set_cohort_delivery(&mut self, no: ThreadNo, cohort: u32, delivery: Option<CohortDelivery>) {
        self.cohort_mut(no, cohort).delivery = delivery;
        self.emit_run(no, cohort);
    }

    /// Makes the message `item` of `run` the cohort's next delivery.
    fn start_delivery(&mut self, no: ThreadNo, cohort: u32, run: u32, item: u32, tasks: Vec<u32>) {
        let next = &mut self.cohort_mut(no, cohort).next_generation;
        let generation = std::mem::replace(next, *next + 1);
        self.claim(no, &tasks, run);
        self.set_cohort_delivery(no, cohort, Some(CohortDelivery { run, item, generation, tasks }));
    }

    fn claim(&mut self, no: ThreadNo, tasks: &[u32], run: u32) {
        tasks.iter().for_each(|&task| self.set_delivery(no, task, ResultState::Claimed(run)));
    }

    /// Rebuilds the cohort's queued wake for `tasks`.
    fn rebuild_wake(&mut self, no: ThreadNo, cohort: u32, tasks: Vec<u32>) {
        let wake = self.queued_wake(no, cohort).expect("the cohort has a queued wake");
        let text = self.wake_text(no, &tasks);
        self.run_mut(no, wake.run).wake =
            Some(Wake { cohort, generation: wake.generation, tasks: tasks.clone() });
        let (run, before, now) = (wake.run, wake.tasks.len(), tasks.len());
        self.set_text(no, run, &text);
        self.cohort_mut(no, cohort).delivery = Some(CohortDelivery { tasks, ..wake });
        if now <= ALWAYS_EMITTED || now.ilog2() != before.ilog2() {
            self.emit_prompt(no, run, text);
            self.emit_run(no, cohort);
        }
    }

    /// Emits the final form of a wake that is about to leave the queue, if that may be news.
    pub(crate) fn emit_large_wake(&mut self, no: ThreadNo, run: u32) {
        let wake = self.run(no, run).wake.as_ref().filter(|it| it.tasks.len() > ALWAYS_EMITTED);
        if let Some(cohort) = wake.map(|wake| wake.cohort) {
            let text = self.tables().message_text(no, &self.core.threads[&no].runs[&run], 0);
            self.emit_prompt(no, run, text);
            self.emit_run(no, cohort);
        }
    }

    fn wake_message(&mut self, no: ThreadNo, cohort: u32, tasks: &[u32]) -> Message {
        let generation = self.cohort(no, cohort).next_generation;
        Message {
            origin: Origin::agent("server"),
            wake: Some(Wake { cohort, generation, tasks: tasks.into() }),
            ..Message::new(Role::User, self.wake_text(no, tasks), self.env.now)
        }
    }

    pub(crate) fn wake_text(&self, no: ThreadNo, tasks: &[u32]) -> String {
        let mut room = WAKE_BYTES;
        let blocks = tasks.iter().map(|task| {
            let task = &self.core.threads[&no].tasks[task];
            let finish = task.finish.as_ref().expect("only a finished task is delivered");
            let id = no.task_id(task.no);
            let title = task.title.as_ref().map(|title| title.replace(char::is_control, " "));
            let title = title.map_or(String::new(), |title| format!(" ({title})"));
            let header = format!("Delegated task {id}{title} [{}]:\n", finish.status);
            let size = header.len() + finish.result.head.len() + finish.result.tail_bytes;
            let block = if size <= room {
                room = room.saturating_sub(size + "\n\n".len());
                header + &self.tables().result(no, task).unwrap_or_default()
            } else {
                format!(
                    "Delegated task {id} reached a terminal state. Use task_status with taskId \
                     {id} to read the result."
                )
            };
            finish.footer.iter().fold(block, |block, footer| format!("{block}\n{footer}"))
        });
        blocks.collect::<Vec<_>>().join("\n\n")
    }
}
