//! The state that belongs to no thread, and the receipts of commands.

use std::collections::{BTreeMap, BTreeSet};

use rouse_api::method::ProviderHold;
use rouse_api::{Accepted, Hold, HoldReason, ModelSelection, Timestamp};

use super::{LimitWindow, Location, Thread};
use crate::ThreadNo;

/// When a usage limit resets, threads resume at this many different times, to spread the load.
const STAGGER_STEPS: u32 = 10;
const STAGGER_STEP_MS: u64 = 300;

stored! {
    /// The state that belongs to no thread.
    #[derive(Default)]
    Globals {} if_set {
        threads_made: u32,
        jobs_made: u32,
        schedules_made: u32,
        /// Events up to this one have been pruned.
        pruned_through: u64,
        /// When the last whole prune ended.
        pruned_at: u64,
        /// Providers that are disabled everywhere.
        disabled: BTreeSet<String>,
        /// The providers that are disabled in one project, by project.
        disabled_in: BTreeMap<String, BTreeSet<String>>,
        /// The usage limits that were reached, by `PROVIDER` or, for one model, `PROVIDER:MODEL`.
        /// Those of a host follow its name and a line feed.
        limits: BTreeMap<String, UsageLimit>,
        /// By provider.
        limit_windows: BTreeMap<String, Vec<LimitWindow>>,
        cleanups: Vec<Cleanup>,
        purges: Vec<Purge>,
        /// The latest event from before the clock was last set back.
        clock_set_after: u64,
    }
}

stored! {
    /// A provider's usage limit. It is kept after it expires, until a turn completes, so that the
    /// backoff can grow.
    UsageLimit {
        /// How often it was reached with no completed turn between.
        #[serde(rename = "strikes")]
        hits: u32,
    } if_set {
        /// When it expires. None if only a person can lift it.
        until: Option<u64>,
    }
}

stored! {
    /// What is left to do for an archived tree: end its agents, and remove its worktrees.
    Cleanup {
        id: u64,
        /// Descendants first.
        #[serde(rename = "places")]
        locations: Vec<Location>,
    } if_set {
        /// The tree was deleted, so its checkpoints are dropped too.
        #[serde(rename = "forget")]
        drop_checkpoints: bool,
    }
}

stored! {
    /// Deleted threads whose rows are still to be removed, once their events have been scrubbed.
    Purge { threads: Vec<ThreadNo>, } if_set {
        /// The events between these two are still to be scrubbed.
        log_after: u64,
        log_through: u64,
    }
}

stored! {
    /// Lets a repeated command return its first result.
    Receipt {
        digest: String,
        at: u64,
        result: Accepted,
    } if_set {}
}

impl Globals {
    /// The first hold that applies to `thread`. `waiting` says whether it has a run to start.
    pub fn hold(&self, thread: &Thread, root: &Thread, waiting: bool, now: u64) -> Option<Hold> {
        let reason = if thread.attached.is_some() {
            HoldReason::Attached
        } else if thread.held {
            HoldReason::Manual
        } else if let Some(reason) = thread.halted.filter(|_| waiting) {
            reason
        } else if thread.archived_at.is_some() {
            return None;
        } else if waiting && self.is_disabled(&thread.provider, &thread.project) {
            HoldReason::ProviderDisabled
        } else if let Some(hold) = self.usage_hold(thread, now) {
            return Some(hold);
        } else if root.budget.out_of_wakes || root.is_over_budget() {
            HoldReason::Budget
        } else {
            let until = thread.retry_at.filter(|&at| now < at).map(Timestamp);
            return until.is_some().then_some(Hold { reason: HoldReason::Retrying, until });
        };
        Some(Hold { reason, until: None })
    }

    pub fn is_disabled(&self, provider: &str, project: &str) -> bool {
        self.disabled.contains(provider)
            || self.disabled_in.get(project).is_some_and(|disabled| disabled.contains(provider))
    }

    pub(crate) fn usage_hold(&self, thread: &Thread, now: u64) -> Option<Hold> {
        // Most of the time there is no limit, and this is asked in every step.
        (!self.limits.is_empty()).then(|| self.usage_hold_on(&thread.agent(), thread, now))?
    }

    /// The hold that `thread` would be under, if it were on `agent`.
    pub(crate) fn usage_hold_on(
        &self,
        agent: &ModelSelection,
        thread: &Thread,
        now: u64,
    ) -> Option<Hold> {
        let stagger = u64::from(thread.no.0 % STAGGER_STEPS) * STAGGER_STEP_MS;
        let limits = thread.limit_keys(agent).map(|key| self.limits.get(&key));
        let ends = limits.into_iter().flatten().map(|limit| limit.until);
        let until = ends.max_by_key(|until| until.unwrap_or(u64::MAX))?.map(|at| at + stagger);
        until
            .is_none_or(|until| now < until)
            .then(|| Hold { reason: HoldReason::UsageLimit, until: until.map(Timestamp) })
    }

    /// The usage limits that hold a provider, or some of its models.
    pub fn provider_holds(&self, provider: &str, now: u64) -> Vec<ProviderHold> {
        let in_force = self.limits.iter().filter(|(_, it)| it.until.is_none_or(|at| now < at));
        in_force
            .map(|(key, limit)| (ModelSelection::parse(key), limit.until.map(Timestamp)))
            .filter(|(agent, _)| agent.instance_id == provider)
            .map(|(agent, until)| ProviderHold { model: agent.model, until })
            .collect()
    }
}
