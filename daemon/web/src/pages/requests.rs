//! An agent's request or question, whole, with the buttons that settle it.

use maud::{Markup, html};
use rouse_api::{Command, DecidedBy, Decision, RequestKind, RequestStatus, RuntimeRequest, Thread};

use super::context::Context;
use super::diff;
use super::text::{address, prose, visible};
use super::ui::{self, action, hidden, icon};

pub fn pending(cx: &Context, thread: &Thread, request: &RuntimeRequest) -> Markup {
    let (symbol, wish) = match request.kind {
        RequestKind::Command => ("terminal", "wants to run a command"),
        RequestKind::Edit => ("file", "wants to edit"),
        RequestKind::Read => ("file", "wants to read"),
        RequestKind::Fetch => ("tool", "wants to fetch"),
        RequestKind::Question => ("question", "asks"),
        RequestKind::Tool | RequestKind::Unknown => ("tool", "wants to use a tool"),
    };
    let repeats = request.command.as_ref() == Some(&request.title)
        || request.questions.iter().any(|question| question.text == request.title)
        || request
            .paths
            .iter()
            .any(|path| request.title.split_once(' ').is_some_and(|(_, rest)| rest == path));
    let folder = request.cwd.as_ref().unwrap_or(&thread.cwd);
    let is_question = request.kind == RequestKind::Question;
    html! {
        article.card.request data-key=(request.id) data-guard {
            header {
                span.badge.amber { (icon(symbol)) }
                p.grow { a.name href=(address("threads", &thread.id)) { (thread.name) } " " (wish) }
                (cx.relative(request.created_at))
            }
            @if !repeats { p.plain { (visible(&request.title)) } }
            @if let Some(command) = &request.command {
                pre.command data-lang="sh" { code { (visible(command)) } }
            }
            @for path in &request.paths { p.path { (visible(relative_to(path, folder))) } }
            @if let Some(patch) = &request.diff { (diff::plain(patch)) }
            @if !is_question {
                p.folder.elsewhere[request.cwd.is_some()] { (icon("folder")) span { "in " (visible(folder)) } }
            }
            @if let Some(reason) = &request.reason { p.muted { "A policy asks you: " (prose(reason)) } }
            @if is_question { (questions(request)) } @else {
                div.actions {
                    (action("Allow", "Allowed.", respond(request, Decision::Accept)).primary())
                    (action("Decline", "Declined.", respond(request, Decision::Decline)))
                    (action("Allow for session", "Allowed for the session.", respond(request, Decision::AcceptForSession)).quiet())
                }
            }
        }
    }
}

fn relative_to<'a>(path: &'a str, folder: &str) -> &'a str {
    path.strip_prefix(folder).and_then(|rest| rest.strip_prefix('/')).unwrap_or(path)
}

fn respond(request: &RuntimeRequest, decision: Decision) -> Command {
    let (thread_id, request_id) = (request.thread_id.clone(), request.id.clone());
    Command::Respond { thread_id, request_id, decision, answers: None }
}

fn questions(request: &RuntimeRequest) -> Markup {
    html! {
        form.stack data-do="answer" data-draft={ "answer:" (request.thread_id) ":" (request.id) } {
            (hidden("thread", &request.thread_id))
            (hidden("request", &request.id))
            @for question in &request.questions {
                @let name = format!("answer:{}", question.id);
                fieldset {
                    legend.plain { (visible(&question.text)) }
                    @if question.options.len() > 1 { p.meta { "Choose one or more." } }
                    @for option in &question.options {
                        label.option {
                            input type="checkbox" name=(name) value=(option);
                            span { (visible(option)) }
                        }
                    }
                    @let label = if question.options.is_empty() { "Your answer" } else { "Something else" };
                    input type="text" name=(name) aria-label=(label) placeholder=(label) autocomplete="off";
                }
            }
            (ui::form_error())
            div.actions {
                button.button.primary { "Answer" }
                button.button name="decline" value="yes" { "Decline" }
            }
        }
    }
}

/// What came of a request that no longer waits.
pub fn verdict(request: &RuntimeRequest) -> String {
    let verb = match (request.status, request.decision) {
        (RequestStatus::Expired, _) | (_, None) => "Expired",
        (_, Some(Decision::Decline | Decision::Cancel)) => "Declined",
        _ if request.kind == RequestKind::Question => "Answered",
        (_, Some(Decision::Accept)) => "Allowed",
        (_, Some(Decision::AcceptForSession)) => "Allowed for the session",
    };
    let by = if request.decided_by == Some(DecidedBy::Policy) { " by policy" } else { "" };
    format!("{verb}{by}")
}
