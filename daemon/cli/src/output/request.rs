//! Describes an agent's request to the user.

use anstyle::Style;
use rouse_api::{DecidedBy, Decision, RequestKind, RequestStatus, RuntimeRequest};

use super::out::{BOLD, DIM, PLAIN, WARN};
use super::styled::StyledText;

/// What the request asks for. The text is not sanitized, and may have several lines.
pub fn subject(request: &RuntimeRequest) -> String {
    let paths = request.paths.join(", ");
    match (&request.command, request.kind, request.questions.as_slice()) {
        (Some(command), ..) => command.clone(),
        (_, RequestKind::Edit, _) if !paths.is_empty() => format!("edit {paths}"),
        (_, RequestKind::Read, _) if !paths.is_empty() => format!("read {paths}"),
        (_, _, [question]) => question.text.clone(),
        _ => request.title.clone(),
    }
}

/// The request's status or decision, in a few words.
pub fn verdict(request: &RuntimeRequest) -> (Style, String) {
    let is_question = request.kind == RequestKind::Question;
    let (style, verb) = match (request.status, request.decision) {
        (RequestStatus::Pending, _) => {
            let what = if is_question { "an answer" } else { "approval" };
            return (WARN, format!("needs {what}: {}", request.id));
        }
        (_, None) => (DIM, "expired"),
        (_, Some(Decision::Decline | Decision::Cancel)) => (WARN, "declined"),
        _ if is_question => (DIM, "answered"),
        (_, Some(Decision::Accept)) => (DIM, "allowed"),
        (_, Some(Decision::AcceptForSession)) => (DIM, "allowed for the session"),
    };
    let words = match (request.decided_by, &request.reason) {
        (Some(DecidedBy::Policy), Some(reason)) => format!("{verb} by policy: {reason}"),
        (Some(DecidedBy::Policy), None) => format!("{verb} by policy"),
        _ => verb.into(),
    };
    (style, words)
}

/// Adds everything that the user needs to decide, with nothing cut.
pub fn describe(styled: &mut StyledText, thread_name: &str, request: &RuntimeRequest) {
    let action = match request.kind {
        RequestKind::Command => "wants to run a command",
        RequestKind::Edit => "wants to edit",
        RequestKind::Read => "wants to read",
        RequestKind::Fetch => "wants to fetch",
        RequestKind::Question => "asks",
        RequestKind::Tool | RequestKind::Unknown => "wants to use a tool",
    };
    styled.line(WARN, &format!("{thread_name} {action} ({})", request.id));
    let repeats_title = request.command.as_ref() == Some(&request.title)
        || request.questions.iter().any(|question| question.text == request.title);
    if !repeats_title {
        styled.item(PLAIN, "  ", &request.title);
    }
    for what in request.command.iter().chain(&request.paths) {
        styled.item(BOLD, "  ", what);
    }
    if let Some(cwd) = &request.cwd {
        styled.item(WARN, "  ", &format!("in {cwd}"));
    }
    styled.diff("  ", request.diff.as_deref().unwrap_or_default());
    for question in &request.questions {
        styled.item(BOLD, "  ", &question.text);
        for (index, option) in question.options.iter().enumerate() {
            styled.item(PLAIN, "  ", &format!("  {}. {option}", index + 1));
        }
    }
}
