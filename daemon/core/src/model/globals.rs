//! The state that belongs to no thread, and the receipts of commands.

use std::collections::{BTreeMap, BTreeSet};

use rouse_api::{Accepted, Hold, HoldReason, Timestamp};

use super::{Location, Thread};

/// When a usage limit resets, threads resume at this many different times, to spread the load.
const STAGGER_STEPS: u32 = 10;
const STAGGER_STEP_MS: u64 = 300;

stored! {
    /// The state that belongs to no thread.
    #[derive(Default)]
    Globals {} if_set {
        threads_made: u32,
        /// Events up to this one have been pruned.
        pruned_through: u64,
        /// When the last whole prune ended.
        pruned_at: u64,
        /// Providers that are disabled everywhere.
        disabled: BTreeSet<String>,
        /// The providers that are disabled in one project, by project.
        disabled_in: BTreeMap<String, BTreeSet<String>>,
        /// The usage limits that were reached, by provider.
        limits: BTreeMap<String, UsageLimit>,
        cleanups: Vec<Cleanup>,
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
        let reason = if thread.held {
            HoldReason::Manual
        } else if let Some(reason) = thread.halted.filter(|_| waiting) {
            reason
        } else if thread.archived_at.is_some() {
            return None;
        } else if waiting && self.is_disabled(&thread.provider, &thread.project) {
            HoldReason::ProviderDisabled
        } else if let Some(hold) = self.usage_hold(thread, now) {
            return Some(hold);
        } else if root.budget.out_of_wakes || root.is_out_of_tokens() {
            HoldReason::Budget
        } else {
            return None;
        };
        Some(Hold { reason, until: None })
    }

    pub fn is_disabled(&self, provider: &str, project: &str) -> bool {
        self.disabled.contains(provider)
            || self.disabled_in.get(project).is_some_and(|disabled| disabled.contains(provider))
    }

    pub(crate) fn usage_hold(&self, thread: &Thread, now: u64) -> Option<Hold> {
        let stagger = u64::from(thread.no.0 % STAGGER_STEPS) * STAGGER_STEP_MS;
        let until = self.limits.get(&thread.provider)?.until.map(|until| until + stagger);
        until
            .is_none_or(|until| now < until)
            .then(|| Hold { reason: HoldReason::UsageLimit, until: until.map(Timestamp) })
    }
}
