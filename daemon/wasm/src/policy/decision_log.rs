//! The recent decisions of policies, kept in memory for `rouse plugin log`.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex, OnceLock};

use rouse_api::method::PolicyDecision;
use rouse_api::{PluginKind, Timestamp};
use rouse_os::lock;
use serde_json::json;

use super::input::{CallOutcome, PolicyInput};

// The limits apply to each kind of policy, so that a long queue can't evict the approvals.
const MAX_DECISIONS: usize = 500;
const MAX_BYTES: usize = 1 << 20;

pub struct Decision {
    /// The version of the policy that was called.
    pub hash: String,
    pub shadow: bool,
    pub input: PolicyInput,
    pub outcome: CallOutcome,
    /// The limit that kept the answer from being followed.
    pub overruled: OnceLock<String>,
}

#[derive(Default)]
pub struct DecisionLog(Mutex<State>);

#[derive(Default)]
struct State {
    last_sequence: u64,
    by_kind: BTreeMap<PluginKind, Ring>,
}

#[derive(Default)]
struct Ring {
    /// The sequence numbers order the decisions across kinds.
    decisions: VecDeque<(u64, Arc<Decision>)>,
    bytes: usize,
}

impl DecisionLog {
    pub fn add(&self, decision: Decision) {
        let State { last_sequence, by_kind } = &mut *lock(&self.0);
        *last_sequence += 1;
        let Ring { decisions, bytes } = by_kind.entry(decision.input.hook.kind()).or_default();
        *bytes += decision.estimated_bytes();
        while decisions.len() >= MAX_DECISIONS || *bytes > MAX_BYTES {
            let Some((_, oldest)) = decisions.pop_front() else { break };
            *bytes -= oldest.estimated_bytes();
        }
        decisions.push_back((*last_sequence, Arc::new(decision)));
    }

    /// Marks the latest live decision of this kind about `thread`, which is empty for none.
    pub fn overrule(&self, kind: PluginKind, thread: &str, why: &str) {
        let state = lock(&self.0);
        let mut all = state.by_kind.get(&kind).into_iter().flat_map(|ring| &ring.decisions);
        if let Some((_, decision)) = all.rfind(|(_, it)| !it.shadow && it.thread() == thread) {
            decision.overruled.get_or_init(|| why.into());
        }
    }

    /// The latest `limit` decisions, oldest first.
    pub fn recent(&self, policy: Option<&str>, limit: usize) -> Vec<PolicyDecision> {
        let mut all: Vec<_> =
            lock(&self.0).by_kind.values().flat_map(|ring| &ring.decisions).cloned().collect();
        all.retain(|(_, it)| policy.is_none_or(|name| name == it.input.ctx.policy));
        all.sort_by_key(|(sequence, _)| *sequence);
        all[all.len().saturating_sub(limit)..].iter().map(|(_, it)| it.to_wire()).collect()
    }
}

impl Decision {
    fn thread(&self) -> &str {
        self.input.ctx.thread.as_ref().map_or("", |thread| &thread.name)
    }

    fn estimated_bytes(&self) -> usize {
        let size = self.input.hook.size();
        512 + 160 * size.items + size.text_bytes + self.outcome.reason.len()
    }

    fn to_wire(&self) -> PolicyDecision {
        let ctx = &self.input.ctx;
        PolicyDecision {
            at: Timestamp(ctx.now),
            policy: ctx.policy.clone(),
            hash: self.hash.clone(),
            kind: self.input.hook.kind(),
            thread: self.thread().into(),
            shadow: self.shadow,
            input: json!(self.input),
            answer: json!(self.outcome.answer),
            reason: self.outcome.reason.clone(),
            overruled: self.overruled.get().cloned(),
        }
    }
}
