//! What sets and lifts holds. Which of them applies is [`Globals::hold`](crate::model::Globals::hold).

use rouse_protocol::method::UpdateSettings;
use rouse_protocol::{Accepted, HoldReason, Payload, Usage};

use super::{Result, check_id};
use crate::effect::Occasion;
use crate::model::UsageLimit;
use crate::read::hold_sentence;
use crate::{Step, ThreadNo};

/// How long a usage limit with no known reset is waited out, doubling each time.
const FIRST_DELAY_MS: u64 = 30_000;
const LONGEST_DELAY_MS: u64 = 3_600_000;
/// No provider's window is longer, so a reset beyond this is a mistake.
const FURTHEST_RESET_MS: u64 = 32 * 24 * 3_600_000;
/// Resets come in whole seconds, rounded down.
const RESET_MARGIN_MS: u64 = 1_000;

impl Step<'_> {
    pub(super) fn resume(&mut self, no: ThreadNo) {
        let open = self.open(no);
        if open.thread.halted == Some(HoldReason::Stopped) && !open.queue.is_empty() {
            self.abandon_cancelled_task(no);
        }
        let thread = self.thread_mut(no);
        (thread.held, thread.halted) = (false, None);
        if thread.parent().is_none() && (thread.is_out_of_tokens() || thread.budget.out_of_wakes) {
            if thread.is_out_of_tokens() {
                thread.budget.granted_at = thread.tokens;
            }
            (thread.budget.wakes, thread.budget.out_of_wakes) = (0, false);
            self.stir_all(|thread| thread.root() == no);
        }
        let thread = &self.core.threads[&no].thread;
        if self.core.globals.usage_hold(thread, self.world.now).is_some() {
            self.lift_limit(no);
        }
    }

    pub fn update_settings(&mut self, update: UpdateSettings) -> Result<Accepted> {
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
                self.stir_all(|thread| thread.provider == id);
                self.core.sequence += 1;
                let project_id = update.project_id.clone();
                let event = Payload::SettingsUpdated { id, project_id, enabled };
                self.batch.log(self.core.sequence, None, self.world.now, &event);
            }
        }
        self.conclude();
        Ok(Accepted { sequence: self.core.sequence, ..Accepted::default() })
    }

    /// Holds every thread on this one's provider.
    pub(super) fn limit_provider(&mut self, no: ThreadNo, resets_at: Option<u64>) {
        let now = self.world.now;
        let provider = self.thread(no).provider.clone();
        let lifts_itself = self.core.rules.recovery.after_usage_limit;
        let limits = &mut self.globals_mut().limits;
        let limit = limits.entry(provider.clone()).or_insert(UsageLimit::new(0));
        let in_force = limit.until.filter(|&until| until > now);
        let reset = resets_at.filter(|&at| at > now && at - now < FURTHEST_RESET_MS);
        let delay = (FIRST_DELAY_MS << limit.strikes.min(16)).min(LONGEST_DELAY_MS);
        // Turns that were live together run into the same limit, which counts once.
        limit.strikes += u32::from(in_force.is_none());
        let until = reset.map(|at| at + RESET_MARGIN_MS).max(in_force).unwrap_or(now + delay);
        limit.until = lifts_itself.then_some(until);
        self.stir_all(|thread| thread.provider == provider);
    }

    /// A turn got through, so the next limit's delay starts afresh.
    pub(super) fn provider_answered(&mut self, no: ThreadNo) {
        let thread = &self.core.threads[&no].thread;
        let globals = &self.core.globals;
        if globals.limits.contains_key(&thread.provider)
            && globals.usage_hold(thread, self.world.now).is_none()
        {
            self.lift_limit(no);
        }
    }

    fn lift_limit(&mut self, no: ThreadNo) {
        let provider = self.thread(no).provider.clone();
        self.globals_mut().limits.remove(&provider);
        self.stir_all(|thread| thread.provider == provider);
    }

    pub(super) fn spend(&mut self, no: ThreadNo, usage: Usage) {
        let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
        let root = self.thread(no).root();
        let was_out = self.thread(root).is_out_of_tokens();
        for spender in [self.thread(no).ancestors.clone(), vec![no]].concat() {
            let thread = self.thread_mut(spender);
            thread.tokens = thread.tokens.saturating_add(tokens);
        }
        if self.thread(root).is_out_of_tokens() != was_out {
            self.stir_all(|thread| thread.root() == root);
        }
    }

    pub(super) fn may_wake(&mut self, no: ThreadNo) -> bool {
        let root = self.thread(no).root();
        self.thread(root).budget.wakes < self.core.rules.limits.max_unattended_wakes
    }

    pub(super) fn count_wake(&mut self, no: ThreadNo) {
        let root = self.thread(no).root();
        self.thread_mut(root).budget.wakes += 1;
    }

    pub(super) fn run_out_of_wakes(&mut self, no: ThreadNo) {
        let root = self.thread(no).root();
        self.thread_mut(root).budget.out_of_wakes = true;
        self.stir_all(|thread| thread.root() == root);
    }

    /// A person has written to this thread's tree.
    pub(super) fn attend(&mut self, no: ThreadNo) {
        let root = self.thread(no).root();
        if self.thread(root).budget.wakes > 0 {
            self.thread_mut(root).budget.wakes = 0;
        }
    }

    pub(super) fn refresh_hold(&mut self, no: ThreadNo) {
        let open = self.open(no);
        if open.thread.halted.is_some() && open.queue.is_empty() && open.thread.active.is_none() {
            self.thread_mut(no).halted = None;
        }
        let hold = self.current_hold(no);
        if hold != self.open(no).hold {
            self.thread_mut(no);
            self.open(no).hold = hold;
        }
        self.tell_of_hold(no);
    }

    /// Notifies once a tree, of a hold that keeps work waiting and that the user did not set.
    fn tell_of_hold(&mut self, no: ThreadNo) {
        let open = self.open(no);
        let root = open.thread.root();
        let hold = open.hold.filter(|hold| match hold.reason {
            HoldReason::Manual | HoldReason::Stopped => false,
            // A child's failure goes to its parent.
            HoldReason::RunFailed => no == root,
            _ => open.is_waiting(),
        });
        let reason = hold.map(|hold| hold.reason);
        let is_news = std::mem::replace(&mut open.told, reason) != reason;
        let Some(hold) = hold.filter(|_| is_news) else { return };
        let threads = &self.core.threads;
        let mut others = threads.values().filter(|o| o.thread.no != no && o.thread.root() == root);
        if !others.any(|other| other.told == reason) {
            let failure = self.last_failure(no);
            self.open(root);
            let [thread, root] = [no, root].map(|no| &self.core.threads[&no].thread);
            let (summary, hint) = hold_sentence(thread, root, hold, failure.as_ref());
            self.notify(
                no,
                Occasion::Held,
                format!("{}. To go on: {hint}", summary.trim_end_matches('.')),
            );
        }
    }

    fn last_failure(&mut self, no: ThreadNo) -> Option<rouse_protocol::Failure> {
        let run = self.thread(no).last_ended?;
        self.run(no, run).failure.clone()
    }
}
