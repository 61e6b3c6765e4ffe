//! The queue: adding to it, and the commands that change an entry.

use rouse_api::{PluginKind, Refusal, RefusalCode, Status};

use crate::decide::{Result, check_text};
use crate::model::Message;
use crate::policy::{CheckMove, Context, Entry, MoveRuling, VISIBLE_MESSAGES};
use crate::{Step, ThreadNo};

impl Step<'_> {
    /// Adds a run at the end. A message that `arrived` earlier goes before those that came since.
    pub(crate) fn enqueue(&mut self, no: ThreadNo, message: Message, arrived: Option<u64>) -> u32 {
        let loaded = self.loaded(no);
        let mut position = loaded.queue.next_position();
        let messages = loaded.queue.messages.iter().rev().map(|(&position, &run)| (position, run));
        let overtaken: Vec<(u32, u32)> = messages
            .take_while(|(_, run)| arrived.is_some_and(|at| loaded.runs[run].arrived > at))
            .collect();
        for (freed, run) in overtaken {
            self.move_run(no, run, position);
            position = freed;
        }
        self.create_run(no, message, Some(position), arrived.unwrap_or(self.core.sequence))
    }

    fn move_run(&mut self, no: ThreadNo, run: u32, position: u32) {
        if self.run(no, run).position != Some(position) {
            self.set_position(no, run, Some(position));
            self.emit_run(no, run);
        }
    }

    fn queued_run(&mut self, no: ThreadNo, id: &str) -> Result<u32> {
        let run = self.run_no(no, id)?;
        match self.run(no, run).status {
            Status::Queued => Ok(run),
            status => {
                let message = format!("Run {id} is {status}, not queued.");
                Err(Refusal::new(RefusalCode::RunNotQueued, message)
                    .hint(format!("`rouse queue {}` lists what is queued", self.thread(no).name)))
            }
        }
    }

    pub(crate) fn queued_message(&mut self, no: ThreadNo, id: &str) -> Result<u32> {
        let run = self.queued_run(no, id)?;
        if self.run(no, run).wake.is_none() {
            return Ok(run);
        }
        let message = format!("Run {id} is a wake: it carries the results of delegated tasks.");
        Err(Refusal::new(RefusalCode::RunIsWake, message).hint("a wake can only be cancelled"))
    }

    pub(crate) fn cancel_queued(&mut self, no: ThreadNo, id: &str) -> Result {
        let run = self.queued_run(no, id)?;
        match self.run(no, run).wake.as_ref().map(|wake| wake.cohort) {
            Some(cohort) => self.cancel_wake(no, cohort),
            None => self.cancel_run(no, run),
        }
        Ok(())
    }

    pub(crate) fn edit_queued(&mut self, no: ThreadNo, id: &str, text: &str) -> Result {
        let run = self.queued_message(no, id)?;
        check_text("message", text)?;
        if self.tables().message_text(no, &self.core.threads[&no].runs[&run], 0) != text {
            self.rewrite(no, run, text.into());
        }
        Ok(())
    }

    pub(crate) fn reorder(&mut self, no: ThreadNo, id: &str, before: Option<&str>) -> Result {
        let moved = self.queued_message(no, id)?;
        let before = before.map(|id| self.queued_run(no, id)).transpose()?;
        if before == Some(moved) {
            return Ok(());
        }
        let context = self.ordering_context(no);
        let (order, fault) = self.core.threads[&no].delivery_order(self.env.policies, &context);
        let mut order: Vec<u32> = order.filter(|&run| run != moved).collect();
        let index = order.iter().position(|&run| Some(run) == before).unwrap_or(order.len());
        order.insert(index, moved);

        let hook = CheckMove { proposed: self.proposal(no, &order, moved), moved: id.into() };
        let (verdict, move_fault) = self.env.policies.decide(&context, &hook);
        if verdict.answer == MoveRuling::Refuse {
            return Err(Refusal::new(RefusalCode::PolicyRefused, verdict.reason)
                .hint(format!("that is the rule of the ordering policy `{}`", context.policy)));
        }
        self.report_policy_fault(no, PluginKind::Ordering, context, fault.or(move_fault));
        if self.thread(no).pinned.is_some_and(|pinned| pinned != order[0]) {
            self.thread_mut(no).pinned = None;
        }
        for (run, position) in order.into_iter().zip(1..) {
            self.move_run(no, run, position);
        }
        Ok(())
    }

    /// The part of `order` that the policy is shown.
    fn proposal(&mut self, no: ThreadNo, order: &[u32], moved: u32) -> Vec<Entry> {
        let loaded = &*self.loaded(no);
        let mut messages = 0;
        let visible = order.iter().zip(1..).filter(|&(run, _)| {
            let is_wake = loaded.runs[run].wake.is_some();
            messages += usize::from(!is_wake);
            is_wake || *run == moved || messages <= VISIBLE_MESSAGES
        });
        visible.map(|(&run, position)| loaded.entry(run, position)).collect()
    }

    /// The run to start next. The queue must not be empty.
    pub(crate) fn next_run(&mut self, no: ThreadNo) -> u32 {
        let context = self.ordering_context(no);
        let (mut order, fault) = self.core.threads[&no].delivery_order(self.env.policies, &context);
        let next = order.next().expect("the queue is not empty");
        drop(order);
        self.report_policy_fault(no, PluginKind::Ordering, context, fault);
        next
    }

    fn ordering_context(&mut self, no: ThreadNo) -> Context {
        self.loaded(no);
        let loaded = &self.core.threads[&no];
        loaded.policy_context(
            &loaded.thread.policies.ordering,
            &self.core.config.ordering,
            self.env.now,
        )
    }
}
