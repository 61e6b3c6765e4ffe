//! The active run: its attempts, and every way in which they end.

use rouse_api::{
    AttemptReason, Failure, FailureClass, HoldReason, Payload, Refusal, RefusalCode, Role, Status,
};

use crate::decide::Result;
use crate::effect::{Effect, Instruction, Start, Turn};
use crate::loaded::LiveTurn;
use crate::model::{Attempt, Ending, Extras, Message, Origin, Phase};
use crate::report::{Outcome, Report};
use crate::{Step, ThreadNo};

/// The most attempts at one run. With backoff, this outlasts a usage limit of about a day.
pub(crate) const MAX_ATTEMPTS: usize = 32;
/// The most retries in a row for an agent that exits with no sign of having read the prompt.
const MAX_RETRIES: usize = 2;

const CONTINUE: &str = "[Rouse] Your last turn was cut short, by a restart, a failure or a usage \
    limit. Check what you had already done, and continue from there. This was the prompt:";
const UNPROMPTED_TURN: &str = "(The agent began this turn by itself.)";

impl Step<'_> {
    pub(crate) fn reports(&mut self, no: ThreadNo, reports: Vec<Report>) {
        reports.into_iter().for_each(|report| self.report(no, report));
        // A turn that has ended with these reports keeps its outcome.
        if self.exists(no) {
            self.enforce_hard_budget(no);
        }
    }

    pub(super) fn report(&mut self, no: ThreadNo, report: Report) {
        if !self.exists(no) {
            return;
        }
        let is_archived = self.thread(no).archived_at.is_some();
        let loaded = self.loaded(no);
        let live = loaded.live.map(|live| live.turn);
        match report {
            Report::Session(None) => self.lose_session(no),
            Report::Session(session) if session != loaded.thread.session => {
                self.thread_mut(no).session = session;
            }
            Report::Terminal(terminal) if Some(&terminal) != loaded.thread.terminal.as_ref() => {
                self.thread_mut(no).terminal = Some(terminal);
            }
            Report::LimitWindow(window) => self.record_limit_window(no, window),
            Report::Background(busy) if busy != loaded.thread.background && !is_archived => {
                self.thread_mut(no).background = busy;
            }
            Report::Began { turn, can_steer, checkpoints } if Some(turn) == live => {
                self.began(no, can_steer, checkpoints);
            }
            Report::Began { turn: turn @ Turn::Unprompted(_), can_steer, checkpoints }
                if !is_archived =>
            {
                self.begin_unprompted_turn(no, turn, can_steer, checkpoints);
            }
            Report::During(turn, activity) => self.record(no, turn, activity),
            Report::Ended(turn, outcome) if Some(turn) == live => self.turn_ended(no, outcome),
            Report::Ended(turn, _) if Some(turn) == loaded.unprompted_turn => {
                loaded.unprompted_turn = None;
                self.close_transcript(no, Status::Completed);
            }
            _ => {}
        }
    }

    pub(crate) fn active(&mut self, no: ThreadNo) -> u32 {
        self.thread(no).active.expect("the thread has an active run")
    }

    /// Makes `run` the active one.
    pub(crate) fn activate(&mut self, no: ThreadNo, run: u32) {
        let now = self.env.now;
        let is_wake = self.run(no, run).wake.is_some();
        let thread = self.thread_mut(no);
        thread.active = Some(run);
        thread.runs_started += 1;
        thread.messages_since_wake = if is_wake { 0 } else { thread.messages_since_wake + 1 };
        let (root, turn, mode) = (thread.root(), thread.runs_started, thread.mode);
        let approval = thread.policies.approval.clone();
        let run = self.run_mut(no, run);
        (run.turn, run.mode, run.approval, run.started_at) = (turn, mode, approval, Some(now));
        run.phase = Phase::InTurn;
        if !self.thread(root).notify_when_idle {
            self.thread_mut(root).notify_when_idle = true;
        }
        self.take_slot(no);
    }

    /// Begins another attempt at the active run, whose last one has ended.
    pub(crate) fn attempt_again(&mut self, no: ThreadNo, reason: AttemptReason) {
        let (number, at, mode) = (self.active(no), self.env.now, self.thread(no).mode);
        let run = self.run_mut(no, number);
        if !run.restart.is_empty() {
            if run.results_seen && run.times_sent > 0 {
                (run.prompt, run.times_sent) = (Vec::new(), 0);
            } else if run.prompt.is_empty() {
                // The agent never had the first prompt, so that must not be dropped.
                run.prompt.push(0);
            }
            run.prompt.append(&mut run.restart);
        }
        (run.phase, run.mode, run.fork_point) = (Phase::InTurn, mode, None);
        run.attempts.push(Attempt { reason, status: Status::Starting, at, after_item: run.items });
        let attempt = run.attempt_view(no, run.attempts.len());
        self.emit(no, &Payload::AttemptCreated(attempt));
        self.take_slot(no);
        self.launch(no);
    }

    /// Tells the agent to begin the active run's latest attempt.
    pub(crate) fn launch(&mut self, no: ThreadNo) {
        let leaves_session = self.leave_session(no);
        let (prompt, mut extras) = self.prompt(no);
        let loaded = self.loaded(no);
        let (thread, run) = (&loaded.thread, loaded.active().expect("a run is active"));
        let turn = Turn::Prompted { run: run.no, attempt: run.attempts.len() as u32 };
        extras.effort = extras.effort.or_else(|| thread.effort.clone());
        let start = Start {
            turn,
            run: run.no,
            prompt,
            extras,
            provider: thread.provider.clone(),
            location: thread.location(),
            mode: run.mode,
            model: thread.model.clone(),
            instructions: thread.instructions.clone(),
            session: thread.session.clone(),
            has_history: thread.prompted,
            leaves_session,
            needs_handover: thread.needs_handover,
            continues: run.times_sent > 0 && run.times_recovered > 0,
            checkpointed: run.checkpointed,
        };
        loaded.live = Some(LiveTurn { turn, can_steer: false, is_inherited: false });
        self.instruct(no, Instruction::Start(Box::new(start)));
    }

    fn prompt(&self, no: ThreadNo) -> (String, Extras) {
        let loaded = &self.core.threads[&no];
        let run = loaded.active().expect("a run is active");
        let items = if run.prompt.is_empty() { &[0] } else { &run.prompt[..] };
        let is_repeat = run.times_sent > 0;
        let extras = self.extras_of_prompt(no, run);
        if extras.is_command && (!is_repeat || self.results_with(no, run.no).is_empty()) {
            return (self.tables().message_text(no, run, 0), extras);
        }
        let mut parts: Vec<String> = loaded.thread.note.iter().cloned().collect();
        parts.extend(is_repeat.then(|| CONTINUE.into()));
        parts.extend(items.iter().map(|&item| self.tables().message_text(no, run, item)));
        if is_repeat {
            // A resumed session may lack the end of the cut turn, so results from there are
            // repeated.
            let in_prompt = run.wake.as_ref().filter(|_| items.contains(&0));
            let others: Vec<u32> = (self.results_with(no, run.no).into_iter())
                .filter(|task| !in_prompt.is_some_and(|wake| wake.tasks.contains(task)))
                .collect();
            parts.extend((!others.is_empty()).then(|| self.wake_text(no, &others)));
        }
        (parts.join("\n\n"), Extras { is_command: false, ..extras })
    }

    fn began(&mut self, no: ThreadNo, can_steer: bool, checkpoints: bool) {
        let number = self.active(no);
        if self.run(no, number).attempt().status != Status::Starting {
            return;
        }
        let loaded = self.loaded(no);
        loaded.live = loaded.live.map(|live| LiveTurn { can_steer, ..live });
        if !loaded.thread.prompted {
            self.thread_mut(no).prompted = true;
        }
        let run = self.run_mut(no, number);
        run.times_sent += 1;
        run.results_seen = true;
        run.checkpointed |= checkpoints;
        match run.status {
            Status::Starting => self.set_status(no, number, Status::Running),
            _ => self.set_attempt_status(no, number, Status::Running),
        }
    }

    fn begin_unprompted_turn(
        &mut self,
        no: ThreadNo,
        turn: Turn,
        can_steer: bool,
        checkpoints: bool,
    ) {
        match self.loaded(no).active().map(|run| &run.phase) {
            // The run can't wait for its checkpoint, since the agent is working again.
            Some(Phase::Checkpointing { .. }) => self.finish_run(no),
            Some(_) => return self.loaded(no).unprompted_turn = Some(turn),
            None => {}
        }
        let message = Message::new(Role::User, UNPROMPTED_TURN.into(), self.env.now);
        let message = Message { origin: Origin::agent("provider"), ..message };
        let run = self.create_run(no, message, None, self.core.sequence);
        self.activate(no, run);
        self.loaded(no).live = Some(LiveTurn { turn, can_steer, is_inherited: false });
        self.began(no, can_steer, checkpoints);
        if checkpoints {
            let location = self.thread(no).location();
            self.batch.push_effect(Effect::Checkpoint { location, run, after: false });
        }
    }

    pub(crate) fn interrupt_run(&mut self, no: ThreadNo, id: &str) -> Result {
        let run = self.run_no(no, id)?;
        match self.run(no, run).status {
            Status::Queued => return Err(not_active(id)),
            status if status.is_active() => self.interrupt(no),
            // The run has already ended, so there is nothing to interrupt.
            _ => {}
        }
        Ok(())
    }

    /// Ends the turn that is under way, if there is one.
    pub(crate) fn interrupt(&mut self, no: ThreadNo) {
        let Some(run) = self.loaded(no).active().filter(|run| run.is_under_way()) else { return };
        let (run, is_parked) = (run.no, run.is_parked());
        self.run_mut(no, run).phase = Phase::Stopping;
        self.interrupt_agent(no);
        if is_parked {
            self.close_turn(no, Status::Interrupted);
            self.end_run(no, Status::Interrupted, None);
        }
    }

    /// Interrupts the turn, to begin a new attempt with the message `item`.
    pub(crate) fn restart(&mut self, no: ThreadNo, run: u32, item: u32) {
        self.run_mut(no, run).restart.push(item);
        self.interrupt_agent(no);
    }

    pub(super) fn interrupt_agent(&mut self, no: ThreadNo) {
        self.expire_requests(no);
        let loaded = self.loaded(no);
        for turn in
            [loaded.unprompted_turn, loaded.live.map(|live| live.turn)].into_iter().flatten()
        {
            self.instruct(no, Instruction::Interrupt(turn));
        }
    }

    fn turn_ended(&mut self, no: ThreadNo, outcome: Outcome) {
        let number = self.active(no);
        match &outcome {
            Outcome::Completed => {
                self.began(no, false, false);
                self.provider_answered(no);
                self.warn_if_unmeasured(no);
            }
            Outcome::UsageLimit { resets_at, .. } => self.limit_provider(no, *resets_at),
            Outcome::ExitedEarly(_) if self.run(no, number).attempt().status == Status::Running => {
                let run = self.run_mut(no, number);
                (run.times_sent, run.results_seen) = (run.times_sent - 1, false);
            }
            _ => {}
        }
        let run = self.run(no, number);
        let (stopping, restarting) = (run.phase == Phase::Stopping, !run.restart.is_empty());
        let may_go_on = run.attempts.len() < MAX_ATTEMPTS;
        let retries = run.attempts.iter().rev().take_while(|a| a.reason == AttemptReason::Retry);
        let may_retry = may_go_on && retries.count() < MAX_RETRIES;
        let status = match outcome {
            _ if stopping || restarting => Status::Interrupted,
            Outcome::Completed => Status::Completed,
            Outcome::Interrupted => Status::Interrupted,
            Outcome::Failed(_) | Outcome::ExitedEarly(_) | Outcome::UsageLimit { .. } => {
                Status::Failed
            }
        };
        self.close_turn(no, status);
        match outcome {
            _ if stopping => self.end_run(no, status, None),
            Outcome::UsageLimit { message, resets_at } if may_go_on => {
                self.limit_reached(no, status, message, resets_at);
            }
            _ if restarting => self.try_again(no, status, AttemptReason::Restart),
            Outcome::ExitedEarly(_) if may_retry => {
                self.try_again(no, status, AttemptReason::Retry)
            }
            Outcome::Completed | Outcome::Interrupted => self.end_run(no, status, None),
            Outcome::Failed(why) | Outcome::ExitedEarly(why) => self.attempt_failed(no, why),
            Outcome::UsageLimit { message, .. } => {
                self.end_run(no, status, Some(Failure::new(FailureClass::UsageLimit, message)));
            }
        }
    }

    pub(crate) fn try_again(&mut self, no: ThreadNo, last: Status, reason: AttemptReason) {
        let run = self.active(no);
        self.set_attempt_status(no, run, last);
        self.attempt_again(no, reason);
    }

    /// Clears all state that belongs to the turn.
    pub(crate) fn close_turn(&mut self, no: ThreadNo, status: Status) {
        let run = self.active(no);
        let loaded = self.loaded(no);
        (loaded.live, loaded.unprompted_turn) = (None, None);
        loaded.awaited.clear();
        self.close_transcript(no, status);
        for steer in self.run(no, run).steers.clone() {
            self.steer_ended(no, run, steer.item, false);
        }
        self.needs_reconcile.insert(no);
    }

    /// The active run's last turn is over. It finishes once it has its checkpoint.
    pub(crate) fn end_run(&mut self, no: ThreadNo, status: Status, failure: Option<Failure>) {
        let number = self.active(no);
        let run = self.run_mut(no, number);
        let ending = Ending { status, failure };
        run.phase = Phase::Checkpointing { ending, stopped: run.phase.is_stopped() };
        let needs_checkpoint = run.checkpointed;
        if needs_checkpoint || status == Status::Completed {
            self.set_status(no, number, Status::Waiting);
        }
        if needs_checkpoint { self.request_checkpoint(no, number) } else { self.finish_run(no) }
    }

    pub(crate) fn request_checkpoint(&mut self, no: ThreadNo, run: u32) {
        let location = self.thread(no).location();
        self.batch.push_effect(Effect::Checkpoint { location, run, after: true });
    }

    pub(crate) fn checkpointed(&mut self, no: ThreadNo, run: u32, notice: Option<String>) {
        let Some(found) = self.exists(no).then(|| self.find_run(no, run)).flatten() else {
            return;
        };
        let is_waiting = matches!(found.phase, Phase::Checkpointing { .. });
        if let Some(notice) = notice {
            self.add_notice(no, run, notice);
        }
        if is_waiting {
            self.finish_run(no);
        }
    }

    /// Finishes the active run as its `ending` says.
    pub(crate) fn finish_run(&mut self, no: ThreadNo) {
        let number = self.active(no);
        let run = self.run_mut(no, number);
        let Ending { status, failure } = run.phase.ending().expect("its turn has ended").clone();
        run.failure = failure;
        let next_note = run.next_note.take();
        let results_seen = run.results_seen && status != Status::Failed;
        // Nothing goes before a command, so a note or a handover waits for the next message.
        let had_note = results_seen && !run.extras.is_command;
        let had_handover = had_note && !run.is_unprompted();
        self.set_status(no, number, status);
        let thread = self.thread_mut(no);
        (thread.active, thread.last_ended) = (None, Some(number));
        thread.task_had_run = thread.task.is_some();
        thread.note.take_if(|_| had_note);
        thread.note = thread.note.take().or(next_note);
        (thread.needs_handover, thread.retry_at) = (thread.needs_handover && !had_handover, None);
        let root = thread.root();
        self.needs_reconcile.insert(root);
        self.free_slot(no);
        self.release_results(no, number, results_seen);
        if status == Status::Failed && !self.loaded(no).queue.is_empty() {
            self.thread_mut(no).halted.get_or_insert(HoldReason::RunFailed);
        }
    }
}

pub(crate) fn not_active(id: &str) -> Refusal {
    Refusal::new(RefusalCode::RunNotActive, format!("Run {id} is not the active one."))
        .hint("`rouse show THREAD` names the active run; a queued one can be cancelled")
}
