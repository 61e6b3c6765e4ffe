//! What becomes of a run whose attempt has failed: the recovery policy's part, and `run.retry`.

use rouse_api::{
    Accepted, AttemptReason, Delivery, Failure, FailureClass, ModelSelection, PluginKind, Refusal,
    RefusalCode, Status,
};

use super::messages::delivered;
use super::turns::MAX_ATTEMPTS;
use crate::decide::Result;
use crate::model::{Message, Origin, Phase};
use crate::policy::{FailedAttempt, Fault, Hook, Recover, Remedy, Verdict};
use crate::refusals::thread_archived;
use crate::{Step, ThreadNo};

/// The longest that a policy can put off a retry.
const MAX_RETRY_DELAY_MS: u64 = 24 * 3_600_000;
/// The `creationSource` of a message that `run.retry` has sent again.
const RETRY_SOURCE: &str = "retry";

impl Step<'_> {
    /// Parks the active run, whose turn a usage limit has cut. The limit is already on record.
    pub(super) fn limit_reached(
        &mut self,
        no: ThreadNo,
        status: Status,
        message: String,
        resets_at: Option<u64>,
    ) {
        let run = self.active(no);
        let failure = Failure::new(FailureClass::UsageLimit, message);
        // A user who moved the thread during the turn has already said where it goes on.
        let has_moved = self.thread(no).last_agent.is_some();
        let advice = (!has_moved).then(|| self.ask_recovery_policy(no, &failure, resets_at));
        self.park(no, status, failure);
        let Some((verdict, had_no_choice)) = advice else { return };
        match verdict.answer {
            Remedy::GiveUp => self.run_mut(no, run).failover.may_move = had_no_choice,
            Remedy::Retry(ms) => {
                // The policy's delay stands for the reset, which is often only a guess.
                let (at, agent) = (self.delay(no, ms, &verdict.reason), self.thread(no).agent());
                let [_, key] = self.thread(no).limit_keys(&agent);
                let limit = self.globals_mut().limits.get_mut(&key);
                let until = limit.and_then(|limit| limit.until.as_mut());
                until.into_iter().for_each(|until| *until = at.min(*until));
                self.reconcile_users_of(&agent.instance_id);
            }
            Remedy::SwitchTo(agent) => self.fail_over(no, &agent, &verdict.reason, true),
        }
    }

    /// Fails the active run, or parks it for another attempt if its recovery policy says so.
    pub(crate) fn attempt_failed(&mut self, no: ThreadNo, failure: Failure) {
        let run = self.active(no);
        let verdict = (self.run(no, run).attempts.len() < MAX_ATTEMPTS)
            .then(|| self.ask_recovery_policy(no, &failure, None).0)
            .filter(|verdict| verdict.answer != Remedy::GiveUp);
        let is_spent = match failure.class {
            FailureClass::ContextFull => true,
            FailureClass::NotResumable => verdict.is_some(),
            _ => false,
        };
        self.thread_mut(no).session_is_spent |= is_spent;
        let Some(Verdict { answer, reason }) = verdict else {
            return self.end_run(no, Status::Failed, Some(failure));
        };
        self.park(no, Status::Failed, failure);
        match answer {
            Remedy::Retry(ms) => drop(self.delay(no, ms, &reason)),
            Remedy::SwitchTo(agent) => {
                let failed = self.thread(no).agent_in_use();
                let next = ModelSelection::parse(&agent);
                let all_failed = &mut self.run_mut(no, run).failover.failed;
                all_failed.push(failed);
                all_failed.retain(|agent| *agent != next);
                self.fail_over(no, &agent, &reason, false);
            }
            Remedy::GiveUp => unreachable!("the run has ended"),
        }
    }

    /// The policy's verdict, and whether it worked but had no free fallback to choose.
    fn ask_recovery_policy(
        &mut self,
        no: ThreadNo,
        failure: &Failure,
        resets_at: Option<u64>,
    ) -> (Verdict<Remedy>, bool) {
        let (loaded, config, now) = (&self.core.threads[&no], &self.core.config, self.env.now);
        let (thread, run) = (&loaded.thread, loaded.active().expect("a run is active"));
        let failed = thread.agent_in_use();
        let is_free = |agent: &&ModelSelection| {
            **agent != failed && self.core.globals.usage_hold_on(agent, thread, now).is_none()
        };
        let fallbacks =
            self.usable_agents(no).iter().filter(is_free).map(ToString::to_string).collect();
        let hook = Recover {
            failure: FailedAttempt {
                class: failure.class,
                message: failure.message.clone(),
                attempt: run.attempts.len() as u32,
                provider: failed.instance_id,
                model: failed.model,
                resets_at,
                fallbacks,
                retries: thread.retries,
                retried: run.failover.retried,
            },
        };
        let context =
            loaded.policy_context(&thread.policies.recovery, &config.recovery_policy, now);
        let (mut verdict, mut fault) = self.env.policies.decide(&context, &hook);
        if let Remedy::SwitchTo(agent) = &verdict.answer {
            let provider = ModelSelection::parse(agent).instance_id;
            let is_own = thread.agents().iter().any(|own| own.instance_id == provider);
            if !is_own && !config.providers.contains(&provider) {
                fault = Some(Fault::Failed(format!(
                    "it switches to {provider:?}, which is neither one of the thread's agents nor \
                     a provider in the config"
                )));
                verdict = hook.fallback();
            }
        }
        let had_no_choice = fault.is_none() && hook.failure.fallbacks.is_empty();
        self.report_policy_fault(no, PluginKind::Recovery, context, fault);
        (verdict, had_no_choice)
    }

    /// Ends the attempt, and frees the run's slot until the next.
    pub(crate) fn park(&mut self, no: ThreadNo, status: Status, failure: Failure) {
        let number = self.active(no);
        self.set_attempt_status(no, number, status);
        self.add_notice(no, number, failure.message);
        let run = self.run_mut(no, number);
        // The failure may have kept the prompt from the model.
        (run.phase, run.results_seen) = (Phase::Parked, false);
        run.failover.may_move = true;
        run.failover.is_retry = failure.class != FailureClass::UsageLimit;
        self.free_slot(no);
    }

    /// Holds the parked run for `ms`, and returns when that ends.
    fn delay(&mut self, no: ThreadNo, ms: u64, reason: &str) -> u64 {
        let (run, ms) = (self.active(no), ms.min(MAX_RETRY_DELAY_MS));
        let at = self.env.now + ms;
        self.run_mut(no, run).failover.retried += 1;
        self.thread_mut(no).retry_at = Some(at);
        self.add_notice(no, run, format!("Trying again in {}s: {reason}", ms.div_ceil(1000)));
        at
    }

    fn fail_over(&mut self, no: ThreadNo, agent: &str, reason: &str, for_limit: bool) {
        self.switch_agent(no, ModelSelection::parse(agent), for_limit);
        self.notice(no, format!("Going on with {agent}: {reason}"));
    }

    /// Begins the parked run's next attempt.
    pub(crate) fn unpark(&mut self, no: ThreadNo) {
        let run = self.active(no);
        self.thread_mut(no).retry_at = None;
        let is_retry = self.run(no, run).failover.is_retry;
        let reason = if is_retry { AttemptReason::Retry } else { AttemptReason::UsageLimit };
        self.attempt_again(no, reason);
    }

    /// Repeats the last run, which failed, ahead of the queue. A run that waits for its next
    /// attempt gets that now.
    pub(crate) fn retry(&mut self, no: ThreadNo) -> Result<Accepted> {
        let thread = self.thread(no).clone();
        if thread.archived_at.is_some() {
            return Err(thread_archived(&thread));
        }
        if let Some(run) = thread.active.filter(|_| thread.retry_at.is_some()) {
            self.thread_mut(no).retry_at = None;
            return Ok(delivered(no, run, Delivery::Restarted));
        }
        let name = &thread.name;
        let refuse = |why: &str| {
            Refusal::new(RefusalCode::RunNotFailed, format!("{name} has no run to retry: {why}."))
                .hint(format!("`rouse show {name}` says what it is doing"))
        };
        let origin = Origin { source: Some(RETRY_SOURCE.into()), ..Origin::default() };
        let is_queued = self.loaded(no).runs.values().any(|run| run.origin == origin);
        let failed = match thread.last_ended.map(|run| self.run(no, run).clone()) {
            _ if thread.active.is_some() => return Err(refuse("one is under way")),
            _ if is_queued => return Err(refuse("a retry is already queued")),
            Some(run) if run.status == Status::Failed => run,
            Some(run) => return Err(refuse(&format!("its last one was {}", run.status))),
            None => return Err(refuse("it has had none")),
        };
        let mut items = if failed.prompt.is_empty() { vec![0] } else { failed.prompt.clone() };
        // The results of a failed wake are already in a new wake.
        items.retain(|&item| item > 0 || !(failed.wake.is_some() || failed.is_unprompted()));
        if items.is_empty() {
            let wake = self.loaded(no).queue.wakes.values().next().copied();
            let wake = wake.ok_or_else(|| refuse("the one that failed had no message"))?;
            let thread = self.thread_mut(no);
            (thread.halted, thread.pinned) = (None, Some(wake));
            return Ok(delivered(no, wake, Delivery::Queued));
        }
        self.check_room(no)?;
        let texts = items.iter().map(|&item| self.tables().message_text(no, &failed, item));
        let message = failed.message(Vec::from_iter(texts).join("\n\n"));
        let extras = self.copy_extras(no, self.extras_of_prompt(no, &failed));
        let (run, delivery) =
            self.send(no, Message { origin, extras, wake: None, at: self.env.now, ..message });
        // The queue may hold messages that came after the failure.
        if delivery == Delivery::Queued {
            self.thread_mut(no).pinned = Some(run);
        }
        Ok(delivered(no, run, delivery))
    }
}
