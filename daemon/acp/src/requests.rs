//! Puts agents' requests to the editor, and reads its answers.

use std::collections::BTreeMap;

use rouse_api::{Answer, Answers, Command, Decision, Question, RequestKind, RuntimeRequest};
use rouse_client::text::visible;
use serde_json::{Map, Value, json};

use crate::content::fenced;
use crate::editor::Editor;
use crate::updates::{notice, tool_content};

/// Each option's id is its decision's spelling.
const OPTIONS: [(Decision, &str, &str); 3] = [
    (Decision::Accept, "Allow", "allow_once"),
    (Decision::AcceptForSession, "Allow for this session", "allow_always"),
    (Decision::Decline, "Decline", "reject_once"),
];

/// A pending request that the editor has been told of.
pub struct Asked {
    pub session_id: String,
    pub request: RuntimeRequest,
    /// The id of our call to the editor, until it has responded.
    pub call: Option<u64>,
    shown_as: Shape,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Permission,
    Form,
    /// One question whose suggested answers are a permission request's options.
    Choice,
    /// A notice, for a question that the editor has no way to answer.
    Notice,
}

impl Asked {
    /// `asker` is the name of the request's thread.
    pub fn new(
        editor: &mut Editor,
        session_id: &str,
        asker: &str,
        request: RuntimeRequest,
    ) -> Self {
        let shown_as = match (request.kind, request.questions.as_slice()) {
            (RequestKind::Question, [_, ..]) if editor.has_forms => Shape::Form,
            (RequestKind::Question, [only]) if !only.options.is_empty() => Shape::Choice,
            (RequestKind::Question, _) => Shape::Notice,
            _ => Shape::Permission,
        };
        let call = match shown_as {
            Shape::Form => Some(
                editor
                    .request("elicitation/create", spelled_out(form(session_id, asker, &request))),
            ),
            Shape::Permission | Shape::Choice => {
                let is_own = request.thread_id == session_id;
                let call = spelled_out(tool_call(&request, Some(asker).filter(|_| !is_own)));
                let mut announcement = call.clone();
                announcement["sessionUpdate"] = "tool_call".into();
                editor.update(session_id, announcement);
                let params = json!({ "sessionId": session_id, "toolCall": call, "options": spelled_out(options(&request)) });
                Some(editor.request("session/request_permission", params))
            }
            Shape::Notice => {
                let texts: Vec<_> = request.questions.iter().map(|it| it.text.as_str()).collect();
                let how = format!("Answer on the web page, or with `rouse approve {asker}`.");
                editor.update(
                    session_id,
                    notice(&format!("{asker} asks: {}\n{how}", texts.join("\n"))),
                );
                None
            }
        };
        Self { session_id: session_id.into(), request, call, shown_as }
    }

    /// The command for the editor's response. If the user only dismissed the request, there is none,
    /// and it stays open for an answer from elsewhere.
    pub fn command(&self, result: &Value) -> Option<Command> {
        let RuntimeRequest { id, thread_id, questions, .. } = &self.request;
        let option = result["outcome"]["optionId"].as_str();
        let option = option.filter(|_| result["outcome"]["outcome"] == "selected");
        let (decision, answers) = match self.shown_as {
            Shape::Form if result["action"] == "decline" => (Decision::Decline, None),
            Shape::Form if result["action"] == "accept" => {
                (Decision::Accept, Some(answers_in(&result["content"], questions)))
            }
            Shape::Choice if option != Some(Decision::Decline.as_str()) => {
                let answer = questions[0].options.get(option?.parse::<usize>().ok()?)?;
                (Decision::Accept, Some(Answers::One(answer.clone())))
            }
            _ => (OPTIONS.iter().find(|(decision, ..)| option == Some(decision.as_str()))?.0, None),
        };
        Some(Command::Respond {
            thread_id: thread_id.clone(),
            request_id: id.clone(),
            decision,
            answers,
        })
    }

    /// Takes it off the editor's screen, since it has been decided or has expired.
    pub fn close(self, editor: &mut Editor, decision: Option<Decision>) {
        if let Some(call) = self.call {
            editor.notify("$/cancel_request", json!({ "requestId": call }));
        }
        if matches!(self.shown_as, Shape::Permission | Shape::Choice) {
            let is_allowed =
                matches!(decision, Some(Decision::Accept | Decision::AcceptForSession));
            let update = json!({
                "sessionUpdate": "tool_call_update",
                "toolCallId": self.request.id,
                "status": if is_allowed { "completed" } else { "failed" },
            });
            editor.update(&self.session_id, update);
        }
    }
}

/// Lets no text in `value` hide or reorder a part of what the user allows.
fn spelled_out(value: Value) -> Value {
    match value {
        Value::String(text) => visible(&text).into(),
        Value::Array(items) => items.into_iter().map(spelled_out).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(key, it)| (key, spelled_out(it))).collect()
        }
        other => other,
    }
}

/// All that the user needs to decide, with nothing cut.
fn tool_call(request: &RuntimeRequest, task: Option<&str>) -> Value {
    let kind = match request.kind {
        RequestKind::Command => "execute",
        RequestKind::Edit => "edit",
        RequestKind::Read => "read",
        RequestKind::Fetch => "fetch",
        _ => "other",
    };
    // An agent's title for a command need not say what the command does.
    let subject = match request.questions.as_slice() {
        [question] => &question.text,
        _ => request.command.as_ref().unwrap_or(&request.title),
    };
    let details = [
        request.command.as_ref().map(|command| fenced("sh", command)),
        request.cwd.as_ref().map(|cwd| fenced("", &format!("in {cwd}"))),
        (!request.paths.is_empty()).then(|| fenced("", &request.paths.join("\n"))),
        request.diff.as_ref().map(|diff| fenced("diff", diff)),
        request.reason.as_ref().map(|reason| fenced("", &format!("A policy asks you: {reason}"))),
    ];
    json!({
        "toolCallId": request.id,
        "title": task.map_or(subject.clone(), |task| format!("{task}: {subject}")),
        "kind": kind,
        "status": "pending",
        "content": details.iter().flatten().map(|text| tool_content(text)).collect::<Value>(),
        "locations": request.paths.iter().map(|path| json!({ "path": path })).collect::<Value>(),
    })
}

fn options(request: &RuntimeRequest) -> Value {
    let option =
        |id: String, name: &str, kind: &str| json!({ "optionId": id, "name": name, "kind": kind });
    let is_question = request.kind == RequestKind::Question;
    let answers = request.questions.iter().flat_map(|question| &question.options).enumerate();
    let answers = answers.map(|(index, answer)| option(index.to_string(), answer, "allow_once"));
    let decisions =
        OPTIONS.iter().filter(|(decision, ..)| !is_question || *decision == Decision::Decline);
    let decisions =
        decisions.map(|(decision, name, kind)| option(decision.to_string(), name, kind));
    answers.filter(|_| is_question).chain(decisions).collect()
}

/// Each question is a field of free text, since any answer is accepted.
fn form(session_id: &str, asker: &str, request: &RuntimeRequest) -> Value {
    let field = |question: &Question| {
        let mut field = json!({ "type": "string", "title": question.text });
        if !question.options.is_empty() {
            field["description"] = format!("Suggested: {}", question.options.join(", ")).into();
        }
        (question.id.clone(), field)
    };
    let properties: Map<_, _> = request.questions.iter().map(field).collect();
    let required: Vec<_> = request.questions.iter().map(|question| &question.id).collect();
    json!({
        "mode": "form",
        "sessionId": session_id,
        "message": format!("{asker} asks: {}", request.title),
        "requestedSchema": { "type": "object", "properties": properties, "required": required },
    })
}

fn answers_in(content: &Value, questions: &[Question]) -> Answers {
    let answer = |Question { id, .. }: &Question| {
        Some((id.clone(), Answer::One(content[id].as_str()?.into())))
    };
    Answers::ByQuestion(questions.iter().filter_map(answer).collect::<BTreeMap<_, _>>())
}
