//! Permission requests and questions: the policy, then the mode, then a person.

use rouse_api::{
    Answer, Answers, DecidedBy, Decision, MAX_TEXT_BYTES, PluginKind, Question, Refusal,
    RefusalCode, RequestKind, RequestStatus,
};

use super::approval::summarize;
use crate::decide::{Result, check_size, invalid};
use crate::effect::{Instruction, NotificationKind, Response, Turn};
use crate::model::{Item, RuntimeRequest};
use crate::policy::{PermissionRequest, Ruling, Verdict};
use crate::{Step, ThreadNo, ids, report};

/// The most pending requests in one turn. Further ones are declined.
pub(super) const MAX_PENDING: usize = 64;

type Replies = Vec<(String, Vec<String>)>;

impl Step<'_> {
    pub(crate) fn open_request(
        &mut self,
        no: ThreadNo,
        run: u32,
        turn: Turn,
        asked: report::AgentRequest,
    ) {
        let active = self.run(no, run);
        if active.phase.is_stopped() || !active.restart.is_empty() {
            return self.send_response(no, (turn, asked.id), Decision::Cancel, Vec::new(), None);
        }
        let is_full = active.pending_requests.len() >= MAX_PENDING;
        let request = PermissionRequest {
            kind: asked.kind,
            title: asked.title.clone(),
            command: asked.command.clone(),
            paths: asked.paths.clone(),
            cwd: asked.cwd.clone(),
        };
        let Verdict { answer, reason } = self.rule_on(no, run, request);
        let (decision, reason) = match answer {
            Ruling::Allow => (Some(Decision::Accept), reason),
            Ruling::Deny | Ruling::Interrupt => (Some(Decision::Decline), reason),
            Ruling::Ask | Ruling::RequirePerson if is_full => {
                let reason = format!("{MAX_PENDING} requests are already pending");
                self.overrule(no, PluginKind::Approval, &reason);
                (Some(Decision::Decline), reason)
            }
            Ruling::Ask | Ruling::RequirePerson => (None, reason),
        };
        let status = decision.map_or(RequestStatus::Pending, |_| RequestStatus::Resolved);
        let request = RuntimeRequest {
            command: asked.command,
            cwd: asked.cwd,
            paths: asked.paths,
            diff: asked.diff,
            questions: asked.questions,
            decision,
            decided_by: decision.map(|_| DecidedBy::Policy),
            reason: (decision.is_some() || answer == Ruling::RequirePerson).then(|| reason.clone()),
            ..RuntimeRequest::new(asked.kind, asked.title, status, self.env.now)
        };
        let summary = request.sentence(&self.thread(no).name);
        let past = summarize(&request);
        let item = self.add_item(no, run, Item::Request(request));
        self.remember_request(no, item, past);
        if let Some(decision) = decision {
            self.send_response(no, (turn, asked.id), decision, Vec::new(), Some(reason.clone()));
            if answer == Ruling::Interrupt {
                self.interrupt_by_policy(no, run, &reason);
            }
            return;
        }
        self.run_mut(no, run).pending_requests.push(item);
        self.asking_changed(no);
        self.loaded(no).transcript.requests.insert(item, (turn, asked.id));
        self.notify_about(
            no,
            NotificationKind::NeedsApproval,
            summary,
            Some(no.request_id(run, item)),
        );
    }

    pub(crate) fn respond(
        &mut self,
        no: ThreadNo,
        id: &str,
        decision: Decision,
        answers: Option<Answers>,
    ) -> Result {
        let found = ids::parse_request(id).filter(|&(thread, ..)| thread == no);
        let found =
            found.and_then(|(_, run, item)| Some((run, item, self.request(no, run, item)?)));
        let Some((run, item, request)) = found else {
            let message = format!("{} has no request {id:.100}.", self.thread(no).name);
            return Err(Refusal::new(RefusalCode::RequestNotFound, message)
                .hint("`rouse approve` lists the pending requests"));
        };
        if request.status != RequestStatus::Pending {
            let message = format!("Request {id} is {}, not pending.", request.status);
            return Err(Refusal::new(RefusalCode::RequestNotPending, message)
                .hint("the agent asks again if it still needs an answer"));
        }
        let accepts = matches!(decision, Decision::Accept | Decision::AcceptForSession);
        let replies = match (request.kind == RequestKind::Question, answers) {
            (true, Some(answers)) if accepts => match_answers(&request.questions, answers)?,
            (true, None) if accepts => {
                return Err(invalid("A question needs an answer.").hint(format!(
                    "reply with `rouse approve {id} --answer TEXT`, or decline it"
                )));
            }
            (false, Some(_)) => {
                return Err(invalid(format!(
                    "Request {id} is not a question, so it takes no answers."
                ))
                .hint("accept or decline it, and send what you have to say as a message"));
            }
            _ => Vec::new(),
        };
        let resolved = RuntimeRequest {
            status: RequestStatus::Resolved,
            decision: Some(decision),
            decided_by: Some(DecidedBy::User),
            ..request
        };
        if let Some(asker) = self.close_request(no, run, item, resolved) {
            self.send_response(no, asker, decision, replies, None);
        }
        Ok(())
    }

    pub(crate) fn withdraw(&mut self, no: ThreadNo, run: u32, id: &str) {
        let mut requests = self.loaded(no).transcript.requests.iter();
        if let Some((&item, _)) = requests.find(|(_, (_, known))| known == id) {
            self.expire(no, run, item);
        }
    }

    /// Expires the active run's pending requests. The agent's host cancels them with the agent.
    pub(crate) fn expire_requests(&mut self, no: ThreadNo) {
        let run = self.active(no);
        for item in self.run(no, run).pending_requests.clone() {
            self.expire(no, run, item);
        }
    }

    pub(super) fn expire(&mut self, no: ThreadNo, run: u32, item: u32) {
        let request = self.request(no, run, item).expect("a pending request has its item");
        self.close_request(
            no,
            run,
            item,
            RuntimeRequest { status: RequestStatus::Expired, ..request },
        );
    }

    /// Stores the resolved request. Returns its turn and the provider's id for it, unless it is
    /// for a tool call or a restart has cut its turn.
    pub(super) fn close_request(
        &mut self,
        no: ThreadNo,
        run: u32,
        item: u32,
        request: RuntimeRequest,
    ) -> Option<(Turn, String)> {
        self.remember_outcome(no, item, request.decision);
        self.put_item(no, run, item, Item::Request(request));
        self.run_mut(no, run).pending_requests.retain(|&other| other != item);
        self.asking_changed(no);
        self.loaded(no).transcript.requests.remove(&item)
    }

    /// A run has no slot while it waits for a person.
    pub(super) fn asking_changed(&mut self, no: ThreadNo) {
        self.needs_reconcile.insert(no);
        self.slots_changed();
    }

    pub(super) fn request(&self, no: ThreadNo, run: u32, item: u32) -> Option<RuntimeRequest> {
        match self.tables().item(no, run, item)? {
            Item::Request(request) => Some(request),
            _ => None,
        }
    }

    pub(crate) fn send_response(
        &mut self,
        no: ThreadNo,
        (turn, request): (Turn, String),
        decision: Decision,
        answers: Replies,
        reason: Option<String>,
    ) {
        self.instruct(
            no,
            Instruction::Respond(Response { turn, request, decision, answers, reason }),
        );
    }
}

/// Matches `answers` to `questions`, and returns one reply for each question id.
fn match_answers(questions: &[Question], answers: Answers) -> Result<Replies> {
    let mut given: Vec<Option<Vec<String>>> = match answers {
        Answers::One(text) => vec![Some(vec![text])],
        Answers::InOrder(texts) if questions.len() == 1 => vec![Some(texts)],
        Answers::InOrder(texts) => texts.into_iter().map(|text| Some(vec![text])).collect(),
        Answers::ByQuestion(mut by_name) => {
            let mut take = |q: &Question| by_name.remove(&q.id).or_else(|| by_name.remove(&q.text));
            let choices = questions.iter().map(|question| match take(question)? {
                Answer::One(text) => Some(vec![text]),
                Answer::Several(texts) => Some(texts),
            });
            choices.collect::<Vec<_>>().into_iter().chain(by_name.keys().map(|_| None)).collect()
        }
    };
    given.iter_mut().for_each(|texts| drop(texts.take_if(|texts| texts.is_empty())));
    let given: Option<Vec<Vec<String>>> = given.into_iter().collect();
    let Some(given) = given.filter(|given| given.len() == questions.len()) else {
        let ids: Vec<&str> = questions.iter().map(|question| question.id.as_str()).collect();
        return Err(invalid(format!("The answers don't fit its {} question(s).", questions.len()))
            .hint(format!("give one for each, in order or by id: {}", ids.join(", "))));
    };
    check_size("answer", &given.concat().concat(), MAX_TEXT_BYTES)?;
    Ok(questions.iter().map(|question| question.id.clone()).zip(given).collect())
}
