//! What Codex asks of the user, and how each kind is answered.

use rouse_sdk::provider::jsonrpc::Peer;
use rouse_sdk::provider::{
    Answer, Context, Decision, Event, Form, Lenient, Question, Request, RequestKind,
};
use serde_json::{Map, Value, json};

use crate::RequestTag;
use crate::items::{Items, unwrap_shell};

/// The requests that await an answer, by their JSON-RPC ids.
#[derive(Default)]
pub struct Requests(Vec<(Value, Reply)>);

/// The shape that an answer must have.
enum Reply {
    Decision,
    /// A grant of these permissions.
    Grant(Value),
    Answers,
    McpToolCall,
    Form(Form),
}

impl Requests {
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
            "item/commandExecution/requestApproval" => (command(id, params), Reply::Decision),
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
        if let Some(reason) = params["reason"].as_str() {
            request.title += &format!(" ({reason})");
        }
        self.0.push((id.clone(), reply));
        Some(request)
    }

    pub fn any_open(&self) -> bool {
        !self.0.is_empty()
    }

    /// Returns whether Codex was still waiting for it.
    pub fn answer(&mut self, answer: &Answer, peer: &Peer<RequestTag>, cx: &mut Context) -> bool {
        let open = self.take(&answer.request.parse().unwrap_or_default());
        open.map(|(id, reply)| peer.reply(cx, id, reply.to(answer))).is_some()
    }

    pub fn withdraw(&mut self, id: &Value, cx: &mut Context) {
        if self.take(id).is_some() {
            cx.emit(Event::RequestWithdrawn(id.to_string()));
        }
    }

    /// Cancels every open request. Rouse's own `cancel` comes after the run has ended, and could
    /// be mistaken for an answer in the next run.
    pub fn cancel_all(&mut self, peer: &Peer<RequestTag>, cx: &mut Context) {
        let decision = Decision::Cancel;
        let answer = Answer { request: String::new(), decision, answers: Vec::new(), reason: None };
        for (id, reply) in self.0.drain(..) {
            peer.reply(cx, id, reply.to(&answer));
        }
    }

    fn take(&mut self, id: &Value) -> Option<(Value, Reply)> {
        self.0.extract_if(.., |(open, _)| open == id).next()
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
            Self::Decision => json!({"decision": decision}),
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
