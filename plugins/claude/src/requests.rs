//! What Claude Code asks of the user, and how each kind is answered.

use rouse_sdk::provider::{
    Answer, Context, Decision, Event, Form, Lenient, Question, Request, RequestKind,
};
use serde_json::{Map, Value, json};

use crate::control;
use crate::guard::Guard;
use crate::tools::ToolUse;

pub struct Requests {
    pub guard: Guard,
    /// The name of Rouse's own MCP server.
    server: String,
    open: Vec<(String, PendingRequest)>,
    /// The approval keys of calls accepted for the session. Claude Code offers no rule for some.
    accepted: Vec<String>,
}

enum PendingRequest {
    /// The whole `can_use_tool` request.
    Tool(Value),
    Form(Form),
}

impl Requests {
    pub fn new(server: &str) -> Self {
        Self {
            guard: Guard::default(),
            server: server.into(),
            open: Vec::new(),
            accepted: Vec::new(),
        }
    }

    /// Records and returns a request that Rouse must answer. Any other is answered at once.
    pub fn read(&mut self, id: &str, params: &Value, cx: &mut Context) -> Option<Request> {
        match params["subtype"].text() {
            "can_use_tool" => {
                let call = tool_use(params);
                // Claude Code asks only about a skill that is more than text.
                self.guard.has_grants |= call.name == "Skill";
                let is_ours = call.mcp().is_some_and(|(server, _)| server == self.server);
                if is_ours || self.accepted.contains(&approval_key(&call)) {
                    control::reply(cx, id, json!({"behavior": "allow"}));
                    return None;
                }
                if let Some(plan) = call.plan().filter(|plan| !plan.is_empty()) {
                    // A request's title is cut short, so the whole plan goes in the transcript.
                    cx.text(format!("{id}/plan"), plan);
                }
                self.open.push((id.into(), PendingRequest::Tool(params.clone())));
                let cwd = call.command().and(self.guard.cwd(&params["tool_use_id"]));
                Some(request(id, &call).with_cwd(cwd))
            }
            "hook_callback" => {
                control::reply(cx, id, self.guard.judge(&params["input"]));
                None
            }
            "elicitation" => {
                let form = Form::new(&params["requested_schema"]);
                let [server, message, url] =
                    ["mcp_server_name", "message", "url"].map(|key| params[key].text());
                let request = form.request(id, format!("{server}: {message} {url}").trim_end());
                self.open.push((id.into(), PendingRequest::Form(form)));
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
            Some(PendingRequest::Tool(params)) => self.permission(&params, answer),
            Some(PendingRequest::Form(form)) => form.reply(answer),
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

    /// Cancels every open request. Rouse's own `cancel` comes after the run has ended, and could
    /// be mistaken for an answer in the next run.
    pub fn cancel_all(&mut self, cx: &mut Context) {
        for (id, _) in self.open.drain(..) {
            control::refuse(cx, &id, "The turn ended before anyone answered");
        }
    }

    fn take(&mut self, id: &str) -> Option<PendingRequest> {
        self.open.extract_if(.., |(open, _)| open == id).next().map(|(_, params)| params)
    }

    fn permission(&mut self, params: &Value, answer: &Answer) -> Value {
        let call = tool_use(params);
        match answer.decision {
            Decision::Decline | Decision::Cancel => {
                let reason = answer.reason.as_ref().map(|reason| format!("Declined: {reason}"));
                let message = reason.unwrap_or_else(|| "The user declined.".into());
                json!({"behavior": "deny", "message": message, "interrupt": answer.decision == Decision::Cancel})
            }
            _ if call.kind() == RequestKind::Question => {
                json!({"behavior": "allow", "updatedInput": input_with_answers(call.input, answer)})
            }
            Decision::Accept => json!({"behavior": "allow"}),
            Decision::AcceptForSession => {
                // Its other suggestions change the mode, which would bypass Rouse's policy. Its
                // own destination for a rule is one of the user's files.
                let offers = params["permission_suggestions"].list().iter();
                let mut rules: Vec<_> =
                    offers.filter(|offer| offer["type"] == "addRules").cloned().collect();
                rules.iter_mut().for_each(|rule| rule["destination"] = "session".into());
                self.accepted.push(approval_key(&call));
                json!({"behavior": "allow", "updatedPermissions": rules})
            }
        }
    }
}

fn tool_use(params: &Value) -> ToolUse<'_> {
    ToolUse { name: params["tool_name"].text(), input: &params["input"] }
}

/// Identifies what one approval covers: the command, the file, or else the whole input.
fn approval_key(call: &ToolUse) -> String {
    match call.command().or(call.path()) {
        Some(subject) if call.kind() == RequestKind::Edit => format!("Edit {subject}"),
        Some(subject) => format!("{} {subject}", call.name),
        None => format!("{} {}", call.name, call.input),
    }
}

fn request(id: &str, call: &ToolUse) -> Request {
    let mut request = Request::new(id, call.kind(), call.title());
    request.command = call.command().map(Into::into);
    request.paths.extend(call.path().map(Into::into));
    request.diff = call.diff();
    if let Some(plan) = call.plan() {
        request.title += &format!(":\n{plan}");
    } else if request.kind == RequestKind::Tool {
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
fn input_with_answers(input: &Value, answer: &Answer) -> Value {
    let answers = answer.answers.iter().filter_map(|(id, words)| {
        let question = input["questions"].get(id.parse::<usize>().ok()?.checked_sub(1)?)?;
        Some((question["question"].text().into(), words.join(", ").into()))
    });
    json!({"questions": input["questions"], "answers": answers.collect::<Map<_, _>>()})
}
