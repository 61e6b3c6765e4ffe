//! Rules on a request: the chain of approval policies, then the runtime mode.

use std::path::Path;

use rouse_api::{Decision, PluginKind, RequestKind, RuntimeMode};

use crate::model::{RuntimeRequest, head};
use crate::policy::{
    Approve, Context, Fault, PastRequest, PermissionRequest, Registered, RequestOutcome, Ruling,
    Verdict,
};
use crate::{Step, ThreadNo};

/// How many of a turn's requests a policy is reminded of, and how much of each.
const RECENT_REQUESTS: usize = 20;
const RECENT_PATHS: usize = 8;
const RECENT_TEXT_BYTES: usize = 2_048;

impl Step<'_> {
    /// `Ask` and `RequirePerson` in the result both mean that a person decides.
    pub(super) fn rule_on(
        &mut self,
        no: ThreadNo,
        run: u32,
        request: PermissionRequest,
    ) -> Verdict<Ruling> {
        let loaded = &self.core.threads[&no];
        let mode = loaded.runs[&run].mode.min(loaded.thread.mode);
        let is_inside = |path: &String| Path::new(path).starts_with(loaded.thread.agent_cwd());
        let stays_inside = !request.paths.is_empty() && request.paths.iter().all(is_inside);
        let kind = request.kind;
        let verdict = self.ask_chain(no, run, &Approve { request, recent: self.recent(no) });

        let by_mode = |ruling| Verdict::new(ruling, format!("the mode is {mode}"));
        match (verdict.answer, kind, mode) {
            (Ruling::Interrupt | Ruling::Deny, ..) => verdict,
            (ruling, RequestKind::Edit, RuntimeMode::ReadOnly) => {
                if ruling != Ruling::Ask {
                    self.overrule(no, PluginKind::Approval, "nothing is edited in read-only");
                }
                by_mode(Ruling::Deny)
            }
            (Ruling::Allow, RequestKind::Question, _) => {
                self.overrule(no, PluginKind::Approval, "only a person answers a question");
                Verdict::new(Ruling::Ask, "")
            }
            (Ruling::RequirePerson | Ruling::Allow, ..) | (_, RequestKind::Question, _) => verdict,
            (_, _, RuntimeMode::FullAccess) => by_mode(Ruling::Allow),
            (_, RequestKind::Edit, RuntimeMode::AutoAcceptEdits) if stays_inside => {
                by_mode(Ruling::Allow)
            }
            (Ruling::Ask, ..) => verdict,
        }
    }

    pub(super) fn interrupt_by_policy(&mut self, no: ThreadNo, run: u32, reason: &str) {
        self.add_notice(no, run, format!("A policy ended the turn: {reason}"));
        self.interrupt(no);
    }

    /// The verdict that takes precedence. Of equal ones, the first counts.
    pub(super) fn ask_chain<H>(&mut self, no: ThreadNo, run: u32, hook: &H) -> Verdict<Ruling>
    where
        H: Registered<Answer = Ruling>,
    {
        let context = self.approval_context(no, run);
        let mut verdicts = Vec::new();
        for (context, verdict, fault) in self.env.policies.decide_chain(&context, hook) {
            if let Some(Fault::Failed(cause)) = &fault {
                let notice = format!("The approval policy `{}` failed: {cause}", context.policy);
                self.add_notice(no, run, notice);
            }
            self.report_policy_fault(no, PluginKind::Approval, context, fault);
            verdicts.push(verdict);
        }
        let winner = verdicts.into_iter().rev().max_by_key(|verdict| verdict.answer);
        winner.unwrap_or_else(|| hook.fallback())
    }

    fn approval_context(&self, no: ThreadNo, run: u32) -> Context {
        let loaded = &self.core.threads[&no];
        let run = &loaded.runs[&run];
        let mut context =
            loaded.policy_context(&run.approval, &self.core.config.approval, self.env.now);
        if let Some(thread) = &mut context.thread {
            thread.mode = thread.mode.min(run.mode);
        }
        context
    }

    pub(super) fn recent(&self, no: ThreadNo) -> Vec<PastRequest> {
        self.core.threads[&no].transcript.recent.iter().map(|(_, past)| past.clone()).collect()
    }

    /// Adds the request `item` to the turn's latest requests.
    pub(super) fn remember_request(&mut self, no: ThreadNo, item: u32, past: PastRequest) {
        let recent = &mut self.loaded(no).transcript.recent;
        if recent.len() == RECENT_REQUESTS {
            recent.pop_front();
        }
        recent.push_back((item, past));
    }

    pub(super) fn remember_outcome(&mut self, no: ThreadNo, item: u32, decision: Option<Decision>) {
        let mut recent = self.loaded(no).transcript.recent.iter_mut();
        if let Some((_, past)) = recent.find(|(known, _)| *known == item) {
            past.outcome = decision.map_or(RequestOutcome::Expired, outcome);
        }
    }
}

/// What later calls of a policy are told of a request.
pub(super) fn summarize(request: &RuntimeRequest) -> PastRequest {
    let cut = |text: &String| head(text, RECENT_TEXT_BYTES).to_owned();
    PastRequest {
        request: PermissionRequest {
            kind: request.kind,
            title: cut(&request.title),
            command: request.command.as_ref().map(cut),
            paths: request.paths.iter().take(RECENT_PATHS).map(cut).collect(),
            cwd: None,
        },
        outcome: match request.status {
            rouse_api::RequestStatus::Expired => RequestOutcome::Expired,
            _ => request.decision.map_or(RequestOutcome::Pending, outcome),
        },
    }
}

fn outcome(decision: Decision) -> RequestOutcome {
    match decision {
        Decision::Accept | Decision::AcceptForSession => RequestOutcome::Allowed,
        Decision::Decline | Decision::Cancel => RequestOutcome::Denied,
    }
}
