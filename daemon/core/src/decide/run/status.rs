//! Making runs and changing their status, with the events that go with each change.

use rouse_api::{AttemptReason, MessageUpdate, NodeUpdate, Payload, Status};

use crate::decide::Result;
use crate::model::{Attempt, Message, Phase, Run};
use crate::refusals::run_not_found;
use crate::rows::key::{self, Owned};
use crate::{Step, ThreadNo, ids};

impl Step<'_> {
    pub(crate) fn run_no(&mut self, no: ThreadNo, id: &str) -> Result<u32> {
        match ids::parse_run(id) {
            Some((thread, run)) if thread == no && self.find_run(no, run).is_some() => Ok(run),
            _ => Err(run_not_found(&self.thread(no).name, id)),
        }
    }

    /// Makes a run for `message`. Without a position it must be started in the same step.
    pub(crate) fn create_run(
        &mut self,
        no: ThreadNo,
        message: Message,
        position: Option<u32>,
        arrived: u64,
    ) -> u32 {
        let now = self.env.now;
        // `thread_mut` would write the thread's row. Loading recovers the count from the open runs.
        let made = &mut self.loaded(no).thread.runs_made;
        *made += 1;
        let number = *made;
        let text = self.store_text(&message.text, key::owned(no, Owned::PromptTail, &[number]));
        let status = if position.is_some() { Status::Queued } else { Status::Starting };
        let attempt = Attempt::new(AttemptReason::Initial, status, now);
        let run = Run {
            origin: message.origin.clone(),
            wake: message.wake.clone(),
            extras: message.extras.clone(),
            arrived,
            position,
            ..Run::new(number, status, text, vec![attempt], now)
        };
        let events = [
            Payload::RunCreated(run.view(no, self.loaded(no).hold.is_some())),
            Payload::MessageUpdated(MessageUpdate::Whole(message.view(no, number, 0))),
            Payload::AttemptCreated(run.attempt_view(no, 1)),
            Payload::NodeUpdated(NodeUpdate::Whole(run.root_node(no))),
        ];
        let loaded = self.loaded(no);
        loaded.queue.insert(&run);
        loaded.runs.insert(number, run);
        loaded.dirty.runs.insert(number);
        self.needs_reconcile.insert(no);
        events.iter().for_each(|event| self.emit(no, event));
        number
    }

    /// Replaces a queued run's text.
    pub(crate) fn rewrite(&mut self, no: ThreadNo, run: u32, text: String) {
        self.set_text(no, run, &text);
        self.emit_prompt(no, run, text);
    }

    pub(crate) fn set_text(&mut self, no: ThreadNo, run: u32, text: &str) {
        let tail = key::owned(no, Owned::PromptTail, &[run]);
        self.batch.remove(tail.clone());
        self.run_mut(no, run).text = self.store_text(text, tail);
    }

    pub(crate) fn emit_prompt(&mut self, no: ThreadNo, run: u32, text: String) {
        let message = self.run(no, run).message(text).view(no, run, 0);
        self.emit(no, &Payload::MessageUpdated(MessageUpdate::Whole(message)));
    }

    pub(crate) fn set_position(&mut self, no: ThreadNo, run: u32, position: Option<u32>) {
        self.run_mut(no, run);
        let loaded = self.loaded(no);
        let run = loaded.runs.get_mut(&run).expect("it was just loaded");
        loaded.queue.remove(run);
        run.position = position;
        loaded.queue.insert(run);
        if position.is_none() && loaded.thread.pinned == Some(run.no) {
            self.thread_mut(no).pinned = None;
        }
    }

    /// Sets a run's status, and with it that of its attempt and its root node.
    pub(crate) fn set_status(&mut self, no: ThreadNo, number: u32, status: Status) {
        let now = self.env.now;
        if self.run(no, number).position.is_some() {
            self.emit_large_wake(no, number);
        }
        self.set_position(no, number, None);
        let run = self.run_mut(no, number);
        let node_changes = !(run.status.is_active() && status.is_active());
        run.status = status;
        if status.is_finished() {
            run.phase = Phase::Finished { stopped: run.phase.is_stopped() };
        }
        run.completed_at = status.is_finished().then_some(now);
        self.emit_run(no, number);
        if status != Status::Waiting {
            self.set_attempt_status(no, number, status);
        }
        if node_changes {
            let node = self.run(no, number).root_node(no);
            self.emit(no, &Payload::NodeUpdated(NodeUpdate::Whole(node)));
        }
        if status.is_finished() {
            // This saves `runs_made`, which loading can't recover from a finished run.
            self.thread_mut(no);
        }
    }

    /// Sets the status of the latest attempt, unless that has ended.
    pub(crate) fn set_attempt_status(&mut self, no: ThreadNo, run: u32, status: Status) {
        let run = self.run_mut(no, run);
        let changes = |last: &&mut Attempt| last.status != status && !last.status.is_finished();
        if let Some(attempt) = run.attempts.last_mut().filter(changes) {
            attempt.status = status;
            let attempt = run.attempt_view(no, run.attempts.len());
            self.emit(no, &Payload::AttemptUpdated(attempt));
        }
    }

    pub(crate) fn emit_run(&mut self, no: ThreadNo, run: u32) {
        let held = self.loaded(no).hold.is_some();
        let run = self.run(no, run).view(no, held);
        self.emit(no, &Payload::RunUpdated(run));
    }

    pub(crate) fn cancel_run(&mut self, no: ThreadNo, run: u32) {
        self.set_status(no, run, Status::Cancelled);
    }
}
