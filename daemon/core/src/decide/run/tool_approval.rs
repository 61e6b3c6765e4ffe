//! Asks the approval policies about an agent's call of one of Rouse's own tools.

use rouse_api::{DecidedBy, Decision, RequestKind, RequestStatus};

use super::approval::summarize;
use super::requests::MAX_PENDING;
use crate::effect::NotificationKind;
use crate::model::{Item, RuntimeRequest, head};
use crate::policy::{ApproveTool, Ruling, ToolCall, Verdict};
use crate::{Step, ThreadNo};

/// How much of a call's arguments its request shows.
const SHOWN_BYTES: usize = 16_000;

#[derive(Debug, Clone, PartialEq)]
pub enum ToolRuling {
    Proceed,
    /// With the reason.
    Declined(String),
    /// A person will answer the request that is this item.
    Pending {
        run: u32,
        item: u32,
    },
}

impl Step<'_> {
    pub(crate) fn rule_on_tool(
        &mut self,
        no: ThreadNo,
        call: ToolCall,
        key: Option<String>,
    ) -> ToolRuling {
        let thread = self.core.threads.get(&no);
        let Some(run) = thread.and_then(|it| it.active()).filter(|run| run.is_under_way()) else {
            return ToolRuling::Declined("a policy must approve it, and no turn is live".into());
        };
        let (run, is_full) = (run.no, run.pending_requests.len() >= MAX_PENDING);
        let title = format!("{} {}", call.name, head(&call.arguments.to_string(), SHOWN_BYTES));
        if let Some(&item) =
            key.as_ref().and_then(|it| self.loaded(no).transcript.tool_calls.get(it))
        {
            return ToolRuling::Pending { run, item };
        }
        let hook = ApproveTool { call, recent: self.recent(no) };
        let Verdict { answer, reason } = self.ask_chain(no, run, &hook);
        let (decision, reason) = match answer {
            Ruling::Ask | Ruling::Allow => return ToolRuling::Proceed,
            Ruling::RequirePerson if is_full => {
                (Some(Decision::Decline), format!("{MAX_PENDING} requests are already pending"))
            }
            Ruling::RequirePerson => (None, reason),
            Ruling::Deny | Ruling::Interrupt => (Some(Decision::Decline), reason),
        };
        let status = decision.map_or(RequestStatus::Pending, |_| RequestStatus::Resolved);
        let request = RuntimeRequest {
            decision,
            decided_by: decision.map(|_| DecidedBy::Policy),
            reason: Some(reason.clone()),
            ..RuntimeRequest::new(RequestKind::Tool, title, status, self.env.now)
        };
        let (summary, past) = (request.sentence(&self.thread(no).name), summarize(&request));
        let item = self.add_item(no, run, Item::Request(request));
        self.remember_request(no, item, past);
        if answer == Ruling::Interrupt {
            self.interrupt_by_policy(no, run, &reason);
        }
        if decision.is_some() {
            return ToolRuling::Declined(reason);
        }
        self.run_mut(no, run).pending_requests.push(item);
        if let Some(key) = key {
            self.remember_call(no, run, key, item);
        }
        self.asking_changed(no);
        self.notify(no, NotificationKind::NeedsApproval, summary);
        ToolRuling::Pending { run, item }
    }

    fn remember_call(&mut self, no: ThreadNo, run: u32, key: String, item: u32) {
        let pending = self.run(no, run).pending_requests.clone();
        let calls = &mut self.loaded(no).transcript.tool_calls;
        if calls.len() >= 2 * MAX_PENDING {
            calls.retain(|_, item| pending.contains(item));
        }
        calls.insert(key, item);
    }

    pub(crate) fn abandon_tool(&mut self, no: ThreadNo, run: u32, item: u32) {
        let active = self.core.threads.get(&no).and_then(|loaded| loaded.active());
        if active.is_some_and(|it| it.no == run && it.pending_requests.contains(&item)) {
            self.expire(no, run, item);
        }
    }
}
