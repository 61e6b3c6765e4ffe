//! The recent decisions of policies, kept in memory for `rouse plugin log`.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use rouse_protocol::Timestamp;
use rouse_protocol::method::PolicyDecision;
use serde_json::{Value, json};

use super::interface::POLICY_KINDS;
use super::lock;
use super::question::{Question, Verdict};

/// These are for each kind of policy, so that a long queue can't push the approvals out.
const MAX_DECISIONS: usize = 500;
const MAX_BYTES: usize = 1 << 20;

pub struct Decision {
    pub hash: String,
    pub shadow: bool,
    pub question: Question,
    pub outcome: Result<Verdict, String>,
}

#[derive(Default)]
pub struct Journal(Mutex<Pages>);

#[derive(Default)]
struct Pages {
    count: u64,
    by_kind: [Page; POLICY_KINDS.len()],
}

#[derive(Default)]
struct Page {
    /// Each with its place among all kinds.
    decisions: VecDeque<(u64, Arc<Decision>)>,
    bytes: usize,
}

impl Journal {
    pub fn add(&self, decision: Decision) {
        let kind = decision.question.topic.kind();
        let Some(index) = POLICY_KINDS.iter().position(|each| *each == kind) else { return };
        let Pages { count, by_kind } = &mut *lock(&self.0);
        *count += 1;
        let Page { decisions, bytes } = &mut by_kind[index];
        *bytes += decision.bytes();
        while decisions.len() >= MAX_DECISIONS || *bytes > MAX_BYTES {
            let Some((_, oldest)) = decisions.pop_front() else { break };
            *bytes -= oldest.bytes();
        }
        decisions.push_back((*count, Arc::new(decision)));
    }

    /// The latest `limit`, oldest first.
    pub fn recent(&self, policy: Option<&str>, limit: usize) -> Vec<PolicyDecision> {
        let mut all: Vec<_> =
            lock(&self.0).by_kind.iter().flat_map(|page| &page.decisions).cloned().collect();
        all.retain(|(_, it)| policy.is_none_or(|name| name == it.question.ctx.policy));
        all.sort_by_key(|(place, _)| *place);
        all[all.len().saturating_sub(limit)..].iter().map(|(_, it)| it.to_wire()).collect()
    }
}

impl Decision {
    /// About what it takes in memory.
    fn bytes(&self) -> usize {
        let (items, text) = self.question.topic.size();
        let said = self.outcome.as_ref().map_or_else(String::len, |it| it.reason.len());
        512 + 160 * items + text + said
    }

    fn to_wire(&self) -> PolicyDecision {
        let (answer, reason) = match &self.outcome {
            Ok(verdict) => (json!(verdict.answer), &verdict.reason),
            Err(cause) => (Value::Null, cause),
        };
        let ctx = &self.question.ctx;
        PolicyDecision {
            at: Timestamp(ctx.now),
            policy: ctx.policy.clone(),
            hash: self.hash.clone(),
            kind: self.question.topic.kind(),
            thread: ctx.thread.as_ref().map(|it| it.name.clone()).unwrap_or_default(),
            shadow: self.shadow,
            input: self.question.to_json(),
            answer,
            reason: reason.clone(),
        }
    }
}
