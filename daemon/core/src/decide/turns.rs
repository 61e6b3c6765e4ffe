//! The active run: its attempts, and every way in which they end.

use rouse_protocol::{
    AttemptReason, Failure, FailureClass, HoldReason, Payload, Refusal, RefusalCode, Role, Status,
};

use super::Result;
use crate::effect::{Effect, Instruction, Start, Turn};
use crate::model::{Attempt, Ending, Message, Origin};
use crate::open::Live;
use crate::report::{Outcome, Report};
use crate::{Step, ThreadNo};

/// For any reason. With no known reset, this rides out a usage limit of about a day.
pub(super) const MAX_ATTEMPTS: usize = 32;
/// For an agent that exits with no sign of having taken the prompt.
const MAX_RETRIES: usize = 2;

const CONTINUE: &str = "[Rouse] Your last turn was cut short, by a restart or a usage limit. Check \
    what you had already done, and continue from there. This was the prompt:";
const OWN_TURN: &str = "(The agent began this turn by itself.)";

impl Step<'_> {
    pub fn reports(&mut self, no: ThreadNo, reports: Vec<Report>) {
        reports.into_iter().for_each(|report| self.report(no, report));
    }

    pub fn report(&mut self, no: ThreadNo, report: Report) {
        if !self.exists(no) {
            return;
        }
        let is_archived = self.thread(no).archived_at.is_some();
        let open = self.open(no);
        let live = open.live.map(|live| live.turn);
        match report {
            Report::Session(session) if session != open.thread.session => {
                self.thread_mut(no).session = session;
            }
            Report::Background(busy) if busy != open.thread.background && !is_archived => {
                self.thread_mut(no).background = busy;
            }
            Report::Began { turn, can_steer, checkpoints } if Some(turn) == live => {
                self.began(no, can_steer, checkpoints);
            }
            Report::Began { turn: turn @ Turn::Own(_), can_steer, checkpoints } if !is_archived => {
                self.own_turn(no, turn, can_steer, checkpoints);
            }
            Report::During(turn, activity) => self.record(no, turn, activity),
            Report::Ended(turn, outcome) if Some(turn) == live => self.turn_ended(no, outcome),
            Report::Ended(turn, _) if Some(turn) == open.guest => {
                open.guest = None;
                self.close_transcript(no, Status::Completed);
            }
            _ => {}
        }
    }

    pub(super) fn active(&mut self, no: ThreadNo) -> u32 {
        self.thread(no).active.expect("the thread has an active run")
    }

    /// Makes `run` the active one.
    pub(super) fn activate(&mut self, no: ThreadNo, run: u32) {
        let now = self.world.now;
        let is_wake = self.run(no, run).wake.is_some();
        let thread = self.thread_mut(no);
        thread.active = Some(run);
        thread.runs_started += 1;
        thread.messages_since_wake = if is_wake { 0 } else { thread.messages_since_wake + 1 };
        let (root, turn, mode) = (thread.root(), thread.runs_started, thread.mode);
        let approval = thread.policies.approval.clone();
        let run = self.run_mut(no, run);
        (run.turn, run.mode, run.approval, run.started_at) = (turn, mode, approval, Some(now));
        if !self.thread(root).at_work {
            self.thread_mut(root).at_work = true;
        }
        self.take_slot(no);
    }

    /// Begins another attempt at the active run, whose last one has ended.
    pub(super) fn attempt_again(&mut self, no: ThreadNo, reason: AttemptReason) {
        let (number, at, mode) = (self.active(no), self.world.now, self.thread(no).mode);
        let run = self.run_mut(no, number);
        if !run.restart.is_empty() {
            if run.heard && run.times_sent > 0 {
                (run.prompt, run.times_sent) = (Vec::new(), 0);
            } else if run.prompt.is_empty() {
                // The agent never had the first prompt, so that must not be dropped.
                run.prompt.push(0);
            }
            run.prompt.append(&mut run.restart);
        }
        (run.parked, run.mode) = (false, mode);
        run.attempts.push(Attempt { reason, status: Status::Starting, at });
        let attempt = run.attempt_view(no, run.attempts.len());
        self.emit(no, &Payload::AttemptCreated(attempt));
        self.take_slot(no);
        self.launch(no);
    }

    /// Has the agent begin the active run's latest attempt.
    pub(super) fn launch(&mut self, no: ThreadNo) {
        let prompt = self.prompt(no);
        let open = self.open(no);
        let (thread, run) = (&open.thread, open.active().expect("a run is active"));
        let turn = Turn::Asked { run: run.no, attempt: run.attempts.len() as u32 };
        let start = Start {
            turn,
            run: run.no,
            prompt,
            provider: thread.provider.clone(),
            place: thread.place(),
            mode: run.mode,
            model: thread.model.clone(),
            instructions: thread.instructions.clone(),
            session: thread.session.clone(),
            has_history: thread.prompted,
            continues: run.times_sent > 0 && run.times_recovered > 0,
            checkpointed: run.checkpointed,
        };
        open.live = Some(Live { turn, can_steer: false });
        self.instruct(no, Instruction::Start(Box::new(start)));
    }

    fn prompt(&self, no: ThreadNo) -> String {
        let open = &self.core.threads[&no];
        let run = open.active().expect("a run is active");
        let items = if run.prompt.is_empty() { &[0] } else { &run.prompt[..] };
        let is_repeat = run.times_sent > 0;
        let mut parts: Vec<String> = open.thread.note.iter().cloned().collect();
        parts.extend(is_repeat.then(|| CONTINUE.into()));
        parts.extend(items.iter().map(|&item| self.tables().message_text(no, run, item)));
        if is_repeat {
            // A resumed session may lack the end of the cut turn, and these with it.
            let in_prompt = run.wake.as_ref().filter(|_| items.contains(&0));
            let others: Vec<u32> = (self.results_with(no, run.no).into_iter())
                .filter(|task| !in_prompt.is_some_and(|wake| wake.tasks.contains(task)))
                .collect();
            parts.extend((!others.is_empty()).then(|| self.wake_text(no, &others)));
        }
        parts.join("\n\n")
    }

    fn began(&mut self, no: ThreadNo, can_steer: bool, checkpoints: bool) {
        let number = self.active(no);
        if self.run(no, number).attempt().status != Status::Starting {
            return;
        }
        let open = self.open(no);
        open.live = open.live.map(|live| Live { can_steer, ..live });
        if !open.thread.prompted {
            self.thread_mut(no).prompted = true;
        }
        let run = self.run_mut(no, number);
        run.times_sent += 1;
        run.heard = true;
        run.checkpointed |= checkpoints;
        match run.status {
            Status::Starting => self.set_status(no, number, Status::Running),
            _ => self.set_attempt_status(no, number, Status::Running),
        }
    }

    fn own_turn(&mut self, no: ThreadNo, turn: Turn, can_steer: bool, checkpoints: bool) {
        match self.open(no).active().map(|run| run.status) {
            // It can't wait for its checkpoint: the agent is at work again.
            Some(Status::Waiting) => self.finish_run(no),
            Some(_) => return self.open(no).guest = Some(turn),
            None => {}
        }
        let message = Message::new(Role::User, OWN_TURN.into(), self.world.now);
        let message = Message { origin: Origin::agent("provider"), ..message };
        let run = self.create_run(no, message, None, self.core.sequence);
        self.activate(no, run);
        self.open(no).live = Some(Live { turn, can_steer });
        self.began(no, can_steer, checkpoints);
        if checkpoints {
            let place = self.thread(no).place();
            self.batch.then(Effect::Checkpoint { place, run, after: false });
        }
    }

    pub(super) fn interrupt_run(&mut self, no: ThreadNo, id: &str) -> Result {
        let run = self.run_no(no, id)?;
        match self.run(no, run).status {
            Status::Queued => return Err(not_active(id)),
            status if status.is_active() => self.interrupt(no),
            // It ended first, which is what was asked for.
            _ => {}
        }
        Ok(())
    }

    /// Ends the turn that is under way, if there is one.
    pub(super) fn interrupt(&mut self, no: ThreadNo) {
        let Some(run) = self.open(no).active().filter(|run| run.is_under_way()) else { return };
        let (run, is_parked) = (run.no, run.parked);
        self.run_mut(no, run).stopping = true;
        self.cut_turn(no);
        if is_parked {
            self.close_turn(no, Status::Interrupted);
            self.end_run(no, Status::Interrupted, None);
        }
    }

    /// Cuts the turn, to begin a new attempt with the message `item`.
    pub(super) fn restart(&mut self, no: ThreadNo, run: u32, item: u32) {
        self.run_mut(no, run).restart.push(item);
        self.cut_turn(no);
    }

    fn cut_turn(&mut self, no: ThreadNo) {
        self.expire_requests(no);
        let open = self.open(no);
        for turn in [open.guest, open.live.map(|live| live.turn)].into_iter().flatten() {
            self.instruct(no, Instruction::Interrupt(turn));
        }
    }

    fn turn_ended(&mut self, no: ThreadNo, outcome: Outcome) {
        let number = self.active(no);
        match &outcome {
            Outcome::Completed => {
                self.began(no, false, false);
                self.provider_answered(no);
            }
            Outcome::UsageLimit { resets_at, .. } => self.limit_provider(no, *resets_at),
            Outcome::Vanished(_) if self.run(no, number).attempt().status == Status::Running => {
                let run = self.run_mut(no, number);
                (run.times_sent, run.heard) = (run.times_sent - 1, false);
            }
            _ => {}
        }
        let run = self.run(no, number);
        let (stopping, restarting) = (run.stopping, !run.restart.is_empty());
        let may_go_on = run.attempts.len() < MAX_ATTEMPTS;
        let retries = run.attempts.iter().rev().take_while(|a| a.reason == AttemptReason::Retry);
        let may_retry = may_go_on && retries.count() < MAX_RETRIES;
        let status = match outcome {
            _ if stopping || restarting => Status::Interrupted,
            Outcome::Completed => Status::Completed,
            Outcome::Interrupted => Status::Interrupted,
            Outcome::Failed(_) | Outcome::Vanished(_) | Outcome::UsageLimit { .. } => {
                Status::Failed
            }
        };
        self.close_turn(no, status);
        match outcome {
            _ if stopping => self.end_run(no, status, None),
            Outcome::UsageLimit { message, .. } if may_go_on => {
                self.set_attempt_status(no, number, status);
                self.add_notice(no, number, message);
                let run = self.run_mut(no, number);
                // The limit may have kept the prompt from the model.
                (run.parked, run.heard) = (true, false);
                self.free_slot(no);
            }
            _ if restarting => self.try_again(no, status, AttemptReason::Restart),
            Outcome::Vanished(_) if may_retry => self.try_again(no, status, AttemptReason::Retry),
            Outcome::Completed | Outcome::Interrupted => self.end_run(no, status, None),
            Outcome::Failed(why) | Outcome::Vanished(why) => self.end_run(no, status, Some(why)),
            Outcome::UsageLimit { message, .. } => {
                self.end_run(no, status, Some(Failure::new(FailureClass::UsageLimit, message)));
            }
        }
    }

    pub(super) fn try_again(&mut self, no: ThreadNo, last: Status, reason: AttemptReason) {
        let run = self.active(no);
        self.set_attempt_status(no, run, last);
        self.attempt_again(no, reason);
    }

    /// Ends all that lasts only as long as a turn.
    pub(super) fn close_turn(&mut self, no: ThreadNo, status: Status) {
        let run = self.active(no);
        let open = self.open(no);
        (open.live, open.guest) = (None, None);
        open.awaited.clear();
        self.close_transcript(no, status);
        for steer in self.run(no, run).steers.clone() {
            self.steer_ended(no, run, steer.item, false);
        }
        self.stirred.insert(no);
    }

    /// The active run's last turn is over. It finishes once it has its checkpoint.
    pub(super) fn end_run(&mut self, no: ThreadNo, status: Status, failure: Option<Failure>) {
        let number = self.active(no);
        let run = self.run_mut(no, number);
        (run.ending, run.parked) = (Some(Ending { status, failure }), false);
        let needs_checkpoint = run.checkpointed;
        if needs_checkpoint || status == Status::Completed {
            self.set_status(no, number, Status::Waiting);
        }
        if needs_checkpoint { self.ask_for_checkpoint(no, number) } else { self.finish_run(no) }
    }

    pub(super) fn ask_for_checkpoint(&mut self, no: ThreadNo, run: u32) {
        let place = self.thread(no).place();
        self.batch.then(Effect::Checkpoint { place, run, after: true });
    }

    /// The checkpoint after `run` has been taken, or `notice` says why not.
    pub fn checkpointed(&mut self, no: ThreadNo, run: u32, notice: Option<String>) {
        let Some(status) = self.exists(no).then(|| self.find_run(no, run)).flatten() else {
            return;
        };
        let is_waiting = status.status == Status::Waiting;
        if let Some(notice) = notice {
            self.add_notice(no, run, notice);
        }
        if is_waiting {
            self.finish_run(no);
        }
    }

    /// Finishes the active run as its `ending` says.
    pub(super) fn finish_run(&mut self, no: ThreadNo) {
        let number = self.active(no);
        let run = self.run_mut(no, number);
        let Ending { status, failure } = run.ending.take().expect("its turn has ended");
        run.failure = failure;
        let was_heard = run.heard && status != Status::Failed;
        self.set_status(no, number, status);
        let thread = self.thread_mut(no);
        (thread.active, thread.last_ended) = (None, Some(number));
        thread.task_had_run = thread.task.is_some();
        thread.note.take_if(|_| was_heard);
        let root = thread.root();
        self.stirred.insert(root);
        self.free_slot(no);
        self.release_results(no, number, was_heard);
        if status == Status::Failed && !self.open(no).queue.is_empty() {
            self.thread_mut(no).halted.get_or_insert(HoldReason::RunFailed);
        }
    }
}

pub(super) fn not_active(id: &str) -> Refusal {
    Refusal::new(RefusalCode::RunNotActive, format!("Run {id} is not the active one."))
        .hint("`rouse show THREAD` names the active run; a queued one can be cancelled")
}
