//! What Codex asks of the user, and how each kind is answered.

use rouse_sdk::provider::jsonrpc::Peer;
use rouse_sdk::provider::{
    Answer, Context, Decision, Event, Form, Lenient, Mode, Question, Request, RequestKind,
};
use serde_json::{Map, Value, json};

use crate::RequestTag;
use crate::items::{Items, unwrap_shell};

const UNSANDBOXED: &str = "outside the sandbox";

pub struct Requests {
    /// Commands run in a sandbox, which the model may ask to leave.
    is_sandboxed: bool,
    /// The requests that await an answer, by their JSON-RPC ids.
    open: Vec<(Value, Reply)>,
    /// The questions that did not block their turn, with their requests' ids.
    questions: Vec<(String, Vec<Question>)>,
}

/// The shape that an answer must have.
enum Reply {
    Decision,
    /// A decision on a command that would leave the sandbox. A rule for the command does not
    /// cover that, so this request follows when a policy accepts.
    Escalation(Box<Request>),
    /// A grant of these permissions.
    Grant(Value),
    Answers,
    McpToolCall,
    Form(Form),
}

/// How an answer reaches Codex.
pub enum Answered {
    Directly,
    /// The caller must send this text.
    ByMessage(String),
    /// Codex was no longer waiting for it.
    TooLate,
}

impl Requests {
    pub fn new(mode: Mode) -> Self {
        Self { is_sandboxed: mode != Mode::FullAccess, open: Vec::new(), questions: Vec::new() }
    }

    /// Records a request, unless it is of an unknown kind.
    pub fn read(
        &mut self,
        id: &Value,
        method: &str,
        params: &Value,
        items: &Items,
    ) -> Option<Request> {
        let new = |kind, title: &str| Request::new(id.to_string(), kind, title);
        let (mut request, reply) = match method {
            "item/commandExecution/requestApproval" => self.command(id, params),
            "item/fileChange/requestApproval" => {
                let edit = items.edit(&params["itemId"]).cloned().unwrap_or_default();
                let mut request = new(RequestKind::Edit, &edit.title());
                request.paths = edit.paths;
                request.paths.extend(params["grantRoot"].as_str().map(Into::into));
                (Request { diff: Some(edit.diff), ..request }, Reply::Decision)
            }
            "item/permissions/requestApproval" => {
                let title = format!("Widen the sandbox by {}", params["permissions"]);
                (new(RequestKind::Tool, &title), Reply::Grant(params["permissions"].clone()))
            }
            "item/tool/requestUserInput" => {
                let questions: Vec<_> = params["questions"].list().iter().map(question).collect();
                let request = new(RequestKind::Question, &questions.first()?.text);
                (Request { questions, ..request }, Reply::Answers)
            }
            "mcpServer/elicitation/request"
                if params["_meta"]["codex_approval_kind"] == "mcp_tool_call" =>
            {
                let (server, call) = (params["serverName"].text(), &params["_meta"]);
                let title =
                    format!("{server}: {} {}", call["tool_name"].text(), call["tool_params"]);
                (new(RequestKind::Tool, &title), Reply::McpToolCall)
            }
            "mcpServer/elicitation/request" => {
                let form = Form::new(&params["requestedSchema"]);
                let [server, message, url] =
                    ["serverName", "message", "url"].map(|key| params[key].text());
                let title = format!("{server}: {message} {url}");
                (form.request(id.to_string(), title.trim_end()), Reply::Form(form))
            }
            _ => return None,
        };
        if let Some(reason) = params["reason"].as_str().filter(|reason| !reason.is_empty()) {
            request.title += &format!(" ({reason})");
        }
        self.open.push((id.clone(), reply));
        Some(request)
    }

    fn command(&self, id: &Value, params: &Value) -> (Request, Reply) {
        let mut request = command(id, params).with_cwd(params["cwd"].as_str());
        // Nothing else marks an escalation, but the model is told to give a reason for each.
        let escalates = self.is_sandboxed && params["reason"].is_string();
        let Some(command) = request.command.as_ref().filter(|_| escalates) else {
            return (request, Reply::Decision);
        };
        let title = format!("Run {UNSANDBOXED}: {command}");
        let second = Request::new(escalation_id(id), RequestKind::Tool, &title);
        request.title = title;
        (request, Reply::Escalation(Box::new(second.with_cwd(params["cwd"].as_str()))))
    }

    /// Raises the questions of a message from `request_user_input_async`.
    pub fn ask_questions(&mut self, message: &Value, cx: &mut Context) {
        let question = |(number, it): (u32, &Value)| Question {
            id: number.to_string(),
            text: it["title"].text().into(),
            options: it["options"].list().iter().map(|option| option.text().into()).collect(),
        };
        let questions: Vec<_> = (1..).zip(message["questions"].list()).map(question).collect();
        let Some(first) = questions.first() else { return };
        let id = format!("questions {}", message["id"]);
        let request = Request::new(&id, RequestKind::Question, &first.text);
        cx.ask(Request { questions: questions.clone(), ..request });
        self.questions.push((id, questions));
    }

    pub fn any_open(&self) -> bool {
        !self.open.is_empty()
    }

    pub fn has_questions(&self) -> bool {
        !self.questions.is_empty()
    }

    pub fn answer(
        &mut self,
        answer: &Answer,
        peer: &Peer<RequestTag>,
        cx: &mut Context,
    ) -> Answered {
        if let Some(at) = self.questions.iter().position(|(id, _)| *id == answer.request) {
            // Cancelled questions stay until their run has ended, which marks it as interrupted.
            return match answer.decision {
                Decision::Cancel => Answered::Directly,
                _ => Answered::ByMessage(answers_text(&self.questions.remove(at).1, answer)),
            };
        }
        let id = answer.request.strip_prefix(UNSANDBOXED).unwrap_or(&answer.request);
        let by_policy = answer.decision == Decision::Accept && answer.reason.is_some();
        match self.take(&id.parse().unwrap_or_default()) {
            None => return Answered::TooLate,
            Some((id, Reply::Escalation(second))) if by_policy => {
                self.open.push((id, Reply::Decision));
                cx.ask(*second);
            }
            Some((id, reply)) => peer.reply(cx, id, reply.to(answer)),
        }
        Answered::Directly
    }

    pub fn withdraw(&mut self, id: &Value, cx: &mut Context) {
        if self.take(id).is_some() {
            cx.emit(Event::RequestWithdrawn(id.to_string()));
            cx.emit(Event::RequestWithdrawn(escalation_id(id)));
        }
    }

    /// Cancels every open request. Rouse's own `cancel` comes after the run has ended, and could
    /// be mistaken for an answer in the next run.
    pub fn cancel_all(&mut self, peer: &Peer<RequestTag>, cx: &mut Context) {
        self.questions.clear();
        let decision = Decision::Cancel;
        let answer = Answer { request: String::new(), decision, answers: Vec::new(), reason: None };
        for (id, reply) in self.open.drain(..) {
            peer.reply(cx, id, reply.to(&answer));
        }
    }

    fn take(&mut self, id: &Value) -> Option<(Value, Reply)> {
        self.open.extract_if(.., |(open, _)| open == id).next()
    }
}

impl Reply {
    fn to(self, answer: &Answer) -> Value {
        let for_session = answer.decision == Decision::AcceptForSession;
        let accepted = for_session || answer.decision == Decision::Accept;
        let decision = match answer.decision {
            Decision::Accept => "accept",
            Decision::AcceptForSession => "acceptForSession",
            Decision::Decline => "decline",
            Decision::Cancel => "cancel",
        };
        match self {
            Self::Decision | Self::Escalation(_) => json!({"decision": decision}),
            Self::Grant(permissions) if accepted => {
                json!({"permissions": permissions, "scope": if for_session { "session" } else { "turn" }})
            }
            Self::Grant(_) => json!({"permissions": {}}),
            Self::Answers => {
                let answers = answer.answers.iter().filter(|_| accepted);
                let answers = answers.map(|(id, words)| (id.clone(), json!({"answers": words})));
                json!({"answers": answers.collect::<Map<_, _>>()})
            }
            Self::McpToolCall if for_session => {
                json!({"action": "accept", "_meta": {"persist": "session"}})
            }
            Self::McpToolCall => json!({"action": decision}),
            Self::Form(form) => form.reply(answer),
        }
    }
}

fn escalation_id(id: &Value) -> String {
    format!("{UNSANDBOXED} {id}")
}

fn answers_text(questions: &[Question], answer: &Answer) -> String {
    let pair = |question: &Question| {
        let given = answer.answers.iter().find(|(id, _)| *id == question.id);
        let declined = || "(The user declined to answer.)".into();
        format!("> {}\n{}", question.text, given.map_or_else(declined, |(_, it)| it.join(", ")))
    };
    questions.iter().map(pair).collect::<Vec<_>>().join("\n\n")
}

/// Sets `command` only on a request to run one, so that a rule can't allow its network or input.
fn command(id: &Value, params: &Value) -> Request {
    let (id, command) = (id.to_string(), unwrap_shell(params["command"].text()));
    if let Some(host) = params["networkApprovalContext"]["host"].as_str() {
        Request::new(id, RequestKind::Fetch, format!("Connect to {host}"))
    } else if params["kind"] == "writeStdin" {
        Request::new(id, RequestKind::Tool, format!("Type into a running command: {command}"))
    } else {
        Request {
            command: Some(command.clone()),
            ..Request::new(id, RequestKind::Command, command)
        }
    }
}

fn question(question: &Value) -> Question {
    let options = question["options"].list().iter().map(|option| option["label"].text().into());
    Question {
        id: question["id"].text().into(),
        text: question["question"].text().into(),
        options: options.collect(),
    }
}
