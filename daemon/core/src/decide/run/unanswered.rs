//! Declines the requests that nobody answers within a thread's `decline_after_ms`.

use jiff::SignedDuration;
use rouse_api::{DecidedBy, Decision, RequestStatus, Role};

use crate::model::{Message, Origin, RuntimeRequest};
use crate::{Step, ThreadNo};

const ADVICE: &str =
    "Nobody is there to ask. Go on without it if you can, or else say what you need.";

impl Step<'_> {
    /// The active run's oldest pending request: when it is to be declined, and its item.
    pub(crate) fn first_unanswered(&mut self, no: ThreadNo) -> Option<(u64, u32, RuntimeRequest)> {
        let loaded = self.loaded(no);
        let (patience, run) = (loaded.thread.decline_after_ms?, loaded.active()?);
        let (run, item) = (run.no, *run.pending_requests.first()?);
        let set_back = loaded.transcript.clock_set_back.get(&item).copied().unwrap_or(0);
        let request = self.request(no, run, item)?;
        Some((request.at.saturating_sub(set_back).saturating_add(patience), item, request))
    }

    pub(crate) fn decline_unanswered(&mut self, no: ThreadNo) {
        let now = self.env.now;
        let mut explanation = None;
        while let Some((_, item, request)) = self.first_unanswered(no).filter(|it| it.0 <= now) {
            let patience =
                SignedDuration::from_millis(self.thread(no).decline_after_ms.unwrap_or(0) as i64);
            let why = format!("nobody answered within {patience:#}");
            explanation = Some(format!("Your request was declined, because {why}. {ADVICE}"));
            let declined = RuntimeRequest {
                status: RequestStatus::Resolved,
                decision: Some(Decision::Decline),
                decided_by: Some(DecidedBy::Policy),
                reason: Some(why.clone()),
                ..request
            };
            let run = self.active(no);
            if let Some(asker) = self.close_request(no, run, item, declined) {
                self.send_response(no, asker, Decision::Decline, Vec::new(), Some(why));
            }
        }
        if let Some(explanation) = explanation {
            self.tell_agent(no, format!("[Rouse] {explanation}"));
        }
    }

    /// Most agents' protocols have no room for a reason in an answer. So it joins the live turn,
    /// or else goes before the next prompt.
    fn tell_agent(&mut self, no: ThreadNo, text: String) {
        if let Some(run) = self.steerable(no) {
            let message = Message::new(Role::User, text, self.env.now);
            let message = Message { origin: Origin::agent("server"), ..message };
            self.steer(no, run, message, self.core.sequence);
        } else {
            let run = self.active(no);
            self.run_mut(no, run).next_note = Some(text);
        }
    }
}
