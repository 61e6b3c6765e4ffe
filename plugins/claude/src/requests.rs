//! What Claude Code asks of the user, and how each kind is answered.

use rouse_sdk::provider::{
    Answer, Context, Decision, Event, Form, Lenient, Question, Request, RequestKind,
};
use serde_json::{Map, Value, json};

use crate::control;
use crate::tools::Use;

pub struct Requests {
    /// The name of Rouse's own MCP server.
    server: String,
    open: Vec<(String, Asked)>,
    /// What was accepted for the session where Claude Code had no rule to offer for it.
    accepted: Vec<String>,
}

enum Asked {
    /// The whole `can_use_tool` request.
    Tool(Value),
    Form(Form),
}

impl Requests {
    pub fn new(server: &str) -> Self {
        Self { server: server.into(), open: Vec::new(), accepted: Vec::new() }
    }

    /// Notes a request that Rouse is to answer. Any other is answered here and now.
    pub fn read(&mut self, id: &str, asked: &Value, cx: &mut Context) -> Option<Request> {
        match asked["subtype"].text() {
            "can_use_tool" => {
                let call = call_in(asked);
                let is_ours = call.mcp().is_some_and(|(server, _)| server == self.server);
                if is_ours || self.accepted.contains(&identity(&call)) {
                    control::reply(cx, id, json!({"behavior": "allow"}));
                    return None;
                }
                self.open.push((id.into(), Asked::Tool(asked.clone())));
                Some(request(id, &call))
            }
            "elicitation" => {
                let form = Form::new(&asked["requested_schema"]);
                let [server, message, url] =
                    ["mcp_server_name", "message", "url"].map(|key| asked[key].text());
                let request = form.request(id, format!("{server}: {message} {url}").trim_end());
                self.open.push((id.into(), Asked::Form(form)));
                Some(request)
            }
            other => {
                control::refuse(cx, id, &format!("Rouse does not handle {other}"));
                None
            }
        }
    }

    pub fn any_open(&self) -> bool {
        !self.open.is_empty()
    }

    /// Returns whether Claude Code was still waiting for it.
    pub fn answer(&mut self, answer: &Answer, cx: &mut Context) -> bool {
        let response = match self.take(&answer.request) {
            Some(Asked::Tool(asked)) => self.permission(&asked, answer),
            Some(Asked::Form(form)) => form.reply(answer),
            None => return false,
        };
        control::reply(cx, &answer.request, response);
        true
    }

    pub fn withdraw(&mut self, id: &str, cx: &mut Context) {
        if self.take(id).is_some() {
            cx.emit(Event::RequestWithdrawn(id.into()));
        }
    }

    /// Rouse's own `cancel` comes after the run's end, when it could be taken for the next run's.
    pub fn cancel_all(&mut self, cx: &mut Context) {
        for (id, _) in self.open.drain(..) {
            control::refuse(cx, &id, "The turn ended before anyone answered");
        }
    }

    fn take(&mut self, id: &str) -> Option<Asked> {
        self.open.extract_if(.., |(open, _)| open == id).next().map(|(_, asked)| asked)
    }

    fn permission(&mut self, asked: &Value, answer: &Answer) -> Value {
        let call = call_in(asked);
        match answer.decision {
            Decision::Decline | Decision::Cancel => {
                let reason = answer.reason.as_ref().map(|reason| format!("Declined: {reason}"));
                let message = reason.unwrap_or_else(|| "The user declined.".into());
                json!({"behavior": "deny", "message": message, "interrupt": answer.decision == Decision::Cancel})
            }
            _ if call.kind() == RequestKind::Question => {
                json!({"behavior": "allow", "updatedInput": answered(call.input, answer)})
            }
            Decision::Accept => json!({"behavior": "allow"}),
            Decision::AcceptForSession => {
                // Its other suggestions change the mode, which would go past Rouse's policy. Its
                // own destination for a rule is one of the user's files.
                let offers = asked["permission_suggestions"].list().iter();
                let mut rules: Vec<_> =
                    offers.filter(|offer| offer["type"] == "addRules").cloned().collect();
                rules.iter_mut().for_each(|rule| rule["destination"] = "session".into());
                self.accepted.push(identity(&call));
                json!({"behavior": "allow", "updatedPermissions": rules})
            }
        }
    }
}

fn call_in(asked: &Value) -> Use<'_> {
    Use { name: asked["tool_name"].text(), input: &asked["input"] }
}

/// What makes two calls the same thing to allow: the command, the file, or else the whole input.
fn identity(call: &Use) -> String {
    match call.command().or(call.path()) {
        Some(subject) if call.kind() == RequestKind::Edit => format!("Edit {subject}"),
        Some(subject) => format!("{} {subject}", call.name),
        None => format!("{} {}", call.name, call.input),
    }
}

fn request(id: &str, call: &Use) -> Request {
    let mut request = Request::new(id, call.kind(), call.title());
    request.command = call.command().map(Into::into);
    request.paths.extend(call.path().map(Into::into));
    request.diff = call.diff();
    if request.kind == RequestKind::Tool {
        request.title += &format!(" {}", call.input);
    } else if request.kind == RequestKind::Question {
        let questions = (1..).zip(call.input["questions"].list()).map(|(number, it)| Question {
            id: u32::to_string(&number),
            text: it["question"].text().into(),
            options: it["options"]
                .list()
                .iter()
                .map(|option| option["label"].text().into())
                .collect(),
        });
        request.questions = questions.collect();
    }
    request
}

/// The tool reads the answers from its own input, by their questions' texts.
fn answered(input: &Value, answer: &Answer) -> Value {
    let answers = answer.answers.iter().filter_map(|(id, words)| {
        let question = input["questions"].get(id.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some((question["question"].text().into(), words.join(", ").into()))
    });
    json!({"questions": input["questions"], "answers": answers.collect::<Map<_, _>>()})
}
