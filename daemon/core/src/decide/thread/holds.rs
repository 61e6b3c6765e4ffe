//! What sets and lifts holds. `Globals::hold` decides which of them applies.

use rouse_api::method::UpdateSettings;
use rouse_api::{Accepted, HoldReason, ModelSelection, Payload};

use crate::decide::{Result, check_id};
use crate::effect::NotificationKind;
use crate::model::UsageLimit;
use crate::summary::hold_sentence;
use crate::{Step, ThreadNo};

/// The first backoff for a usage limit with no known reset. It doubles each time.
const FIRST_DELAY_MS: u64 = 30_000;
const LONGEST_DELAY_MS: u64 = 3_600_000;
/// No provider's window is longer, so a reset beyond this is a mistake.
const FURTHEST_RESET_MS: u64 = 32 * 24 * 3_600_000;
/// Resets come in whole seconds, rounded down.
const RESET_MARGIN_MS: u64 = 1_000;

impl Step<'_> {
    pub(crate) fn resume(&mut self, no: ThreadNo) {
        let loaded = self.loaded(no);
        if loaded.thread.halted == Some(HoldReason::Stopped) && !loaded.queue.is_empty() {
            self.abandon_cancelled_task(no);
        }
        let thread = self.thread_mut(no);
        (thread.held, thread.halted, thread.retry_at) = (false, None, None);
        if thread.parent().is_none() && (thread.is_over_budget() || thread.budget.out_of_wakes) {
            if thread.is_out_of_tokens() {
                thread.budget.granted_at = thread.tokens;
            }
            if thread.is_out_of_money() {
                thread.budget.cost_granted_at = thread.cost.unwrap_or_default();
            }
            (thread.budget.wakes, thread.budget.out_of_wakes) = (0, false);
            self.reconcile_where(|thread| thread.root() == no);
        }
        let thread = &self.core.threads[&no].thread;
        if self.core.globals.usage_hold(thread, self.env.now).is_some() {
            self.lift_limit(no, &thread.agent());
        }
    }

    pub(crate) fn update_settings(&mut self, update: UpdateSettings) -> Result<Accepted> {
        check_id("project id", &update.project_id)?;
        for (id, setting) in update.provider_instances {
            let globals = self.globals_mut();
            let disabled = match &update.project_id {
                Some(project) => globals.disabled_in.entry(project.clone()).or_default(),
                None => &mut globals.disabled,
            };
            let enabled = setting.enabled;
            let changed = if enabled { disabled.remove(&id) } else { disabled.insert(id.clone()) };
            globals.disabled_in.retain(|_, disabled| !disabled.is_empty());
            if changed {
                self.reconcile_users_of(&id);
                self.core.sequence += 1;
                let project_id = update.project_id.clone();
                let event = Payload::SettingsUpdated { id, project_id, enabled };
                self.batch.log(self.core.sequence, None, self.env.now, &event);
            }
        }
        self.finish();
        Ok(Accepted { sequence: self.core.sequence, ..Accepted::default() })
    }

    /// Holds every thread on the provider of this one's turn or, if the turn named a model, on that
    /// model. If the limit covers other models too, a thread on each finds that out.
    pub(crate) fn limit_provider(&mut self, no: ThreadNo, resets_at: Option<u64>) {
        let now = self.env.now;
        let agent = self.thread(no).agent_in_use();
        let lifts_itself = self.core.config.recovery.after_usage_limit;
        let [_, key] = self.thread(no).limit_keys(&agent);
        let limit = self.globals_mut().limits.entry(key).or_insert(UsageLimit::new(0));
        let in_force = limit.until.filter(|&until| until > now);
        let reset = resets_at.filter(|&at| at > now && at - now < FURTHEST_RESET_MS);
        let delay = (FIRST_DELAY_MS << limit.hits.min(16)).min(LONGEST_DELAY_MS);
        // Turns that were live together run into the same limit, which counts once.
        limit.hits += u32::from(in_force.is_none());
        let until = reset.map(|at| at + RESET_MARGIN_MS).max(in_force).unwrap_or(now + delay);
        limit.until = lifts_itself.then_some(until);
        self.reconcile_users_of(&agent.instance_id);
    }

    /// A turn has completed, so the provider's backoff is reset.
    pub(crate) fn provider_answered(&mut self, no: ThreadNo) {
        let thread = &self.core.threads[&no].thread;
        let globals = &self.core.globals;
        if globals.limits.is_empty() {
            return;
        }
        let agent = thread.agent_in_use();
        if thread.limit_keys(&agent).iter().any(|key| globals.limits.contains_key(key))
            && globals.usage_hold_on(&agent, thread, self.env.now).is_none()
        {
            self.lift_limit(no, &agent);
        }
    }

    fn lift_limit(&mut self, no: ThreadNo, agent: &ModelSelection) {
        for key in self.thread(no).limit_keys(agent) {
            self.globals_mut().limits.remove(&key);
        }
        self.reconcile_users_of(&agent.instance_id);
    }

    /// Reconciles the threads that are on `provider`, or have it as a fallback.
    pub(crate) fn reconcile_users_of(&mut self, provider: &str) {
        self.reconcile_where(|thread| {
            thread.provider == provider
                || thread.fallbacks.iter().any(|agent| agent.instance_id == provider)
        });
    }

    pub(crate) fn may_wake(&mut self, no: ThreadNo) -> bool {
        let root = self.thread(no).root();
        self.thread(root).budget.wakes < self.core.config.limits.max_unattended_wakes
    }

    pub(crate) fn count_wake(&mut self, no: ThreadNo) {
        let root = self.thread(no).root();
        self.thread_mut(root).budget.wakes += 1;
    }

    pub(crate) fn run_out_of_wakes(&mut self, no: ThreadNo) {
        let root = self.thread(no).root();
        self.thread_mut(root).budget.out_of_wakes = true;
        self.reconcile_where(|thread| thread.root() == root);
    }

    /// A person has written to this thread's tree, so its count of unattended wakes starts again.
    pub(crate) fn reset_unattended_wakes(&mut self, no: ThreadNo) {
        let root = self.thread(no).root();
        if self.thread(root).budget.wakes > 0 {
            self.thread_mut(root).budget.wakes = 0;
        }
    }

    pub(crate) fn refresh_hold(&mut self, no: ThreadNo) {
        let loaded = self.loaded(no);
        if loaded.thread.halted.is_some()
            && loaded.queue.is_empty()
            && loaded.thread.active.is_none()
        {
            self.thread_mut(no).halted = None;
        }
        let hold = self.current_hold(no);
        if hold != self.loaded(no).hold {
            self.thread_mut(no);
            self.loaded(no).hold = hold;
        }
        self.notify_of_hold(no);
    }

    /// Notifies the user, once for each tree, of a hold that blocks work and that they did not set.
    fn notify_of_hold(&mut self, no: ThreadNo) {
        let loaded = self.loaded(no);
        let root = loaded.thread.root();
        let hold = loaded.hold.filter(|hold| match hold.reason {
            HoldReason::Manual | HoldReason::Stopped | HoldReason::Retrying => false,
            HoldReason::Attached => false,
            // A child's failure goes to its parent.
            HoldReason::RunFailed => no == root,
            _ => loaded.is_waiting(),
        });
        let reason = hold.map(|hold| hold.reason);
        let has_changed = std::mem::replace(&mut loaded.notified_hold, reason) != reason;
        let Some(hold) = hold.filter(|_| has_changed) else { return };
        let threads = &self.core.threads;
        let mut others = threads.values().filter(|o| o.thread.no != no && o.thread.root() == root);
        if !others.any(|other| other.notified_hold == reason) {
            let failure = self.last_failure(no);
            self.loaded(root);
            let [thread, root] = [no, root].map(|no| &self.core.threads[&no].thread);
            let (summary, hint) = hold_sentence(thread, root, hold, failure.as_ref());
            self.notify(
                no,
                NotificationKind::Held,
                format!("{}. To go on: {hint}", summary.trim_end_matches('.')),
            );
        }
    }

    fn last_failure(&mut self, no: ThreadNo) -> Option<rouse_api::Failure> {
        let run = self.thread(no).last_ended?;
        self.run(no, run).failure.clone()
    }
}
