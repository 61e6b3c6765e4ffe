//! The first step after a restart: the core decides again on all open work.

use rouse_api::{AttemptReason, Failure, FailureClass, Status};

use super::run::turns::MAX_ATTEMPTS;
use crate::effect::Effect;
use crate::model::Phase;
use crate::{Step, ThreadNo};

const MAX_RECOVERIES: u32 = 3;

impl Step<'_> {
    pub(crate) fn recover(&mut self) {
        self.reconnect_links();
        self.check_clock();
        let threads: Vec<ThreadNo> = self.core.threads.keys().copied().collect();
        for &no in &threads {
            let hold = self.current_hold(no);
            let loaded = self.loaded(no);
            (loaded.hold, loaded.notified_hold) = (hold, hold.map(|hold| hold.reason));
        }
        for no in threads {
            self.needs_reconcile.insert(no);
            if self.loaded(no).link.is_none() {
                self.lose_background(no);
            }
            if let Some(lock_file) = self.thread(no).attached.clone() {
                self.batch.push_effect(Effect::AwaitDetach { thread: no, lock_file });
            }
            let loaded = self.loaded(no);
            // A supervised turn goes on, unless its supervisor turns out to be gone.
            if loaded.live.is_some_and(|live| live.is_inherited) {
                self.take_slot(no);
            } else if let Some(run) = loaded.thread.active
                && loaded.unprompted_turn.is_none()
            {
                self.recover_run(no, run);
            }
        }
        if !self.core.globals.purges.is_empty() {
            self.batch.push_effect(Effect::Purge);
        }
        for cleanup in self.core.globals.cleanups.clone() {
            self.batch.push_effect(Effect::CleanUp(cleanup));
        }
        self.recover_jobs();
    }

    pub(super) fn lose_background(&mut self, no: ThreadNo) {
        if self.thread(no).background {
            self.thread_mut(no).background = false;
            self.notice(no, "The agent's own subagents ended when Rouse restarted.".into());
        }
    }

    /// Goes on with the active run, whose agent is gone.
    pub(super) fn recover_run(&mut self, no: ThreadNo, number: u32) {
        if matches!(self.run(no, number).phase, Phase::Checkpointing { .. }) {
            self.take_slot(no);
            return self.request_checkpoint(no, number);
        }
        self.close_turn(no, Status::Interrupted);
        let thread = self.thread(no);
        // A thread that is changing sessions goes on from a handover.
        let has_session = thread.session.is_some() || *thread.provider_in_use() != thread.provider;
        let is_enabled = self.core.config.recovery.after_restart;
        let run = self.run_mut(no, number);
        if run.is_parked() {
            return;
        }
        let is_stopping = run.phase == Phase::Stopping;
        let is_restart = !run.restart.is_empty() && run.results_seen;
        // The session may not have kept the end of the turn.
        run.results_seen &= is_stopping || is_restart;
        let was_sent = run.times_sent > 0 && !is_restart;
        let obstacle = if is_stopping {
            return self.end_run(no, Status::Interrupted, None);
        } else if !is_enabled {
            "recovery.after_restart is off"
        } else if was_sent && !has_session {
            "this agent can't resume a conversation"
        } else if (was_sent && run.times_recovered >= MAX_RECOVERIES)
            || run.attempts.len() >= MAX_ATTEMPTS
        {
            "it has been restarted too many times"
        } else {
            run.times_recovered += u32::from(was_sent);
            return self.try_again(no, Status::Interrupted, AttemptReason::Recovery);
        };
        let message = format!(
            "A restart of Rouse cut this turn, and it was not continued, because {obstacle}. \
             Send the message again to go on."
        );
        let failure = Failure::new(FailureClass::NotResumable, message);
        if is_enabled {
            self.attempt_failed(no, failure);
        } else {
            self.end_run(no, Status::Failed, Some(failure));
        }
    }
}
