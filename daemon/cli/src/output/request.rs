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
        || request.questions.iter().any(|question| question.text == request.title)
        || only_names_a_path(request);
    if !repeats_title {
        styled.item(PLAIN, "  ", &request.title);
    }
    for what in request.command.iter().chain(&request.paths) {
        styled.item(BOLD, "  ", what);
    }
    if let Some(cwd) = &request.cwd {
        styled.item(WARN, "  ", &format!("in {cwd}"));
    }
    if let Some(reason) = &request.reason {
        styled.item(DIM, "  ", &format!("a policy asks you: {reason}"));
    }
    styled.diff("  ", diff(request));
    for question in &request.questions {
        styled.item(BOLD, "  ", &question.text);
        for (index, option) in question.options.iter().enumerate() {
            styled.item(PLAIN, "  ", &format!("  {}. {option}", index + 1));
        }
    }
}

/// Whether the title is at most a verb and one of the paths, as in `Edit src/main.rs`.
fn only_names_a_path(request: &RuntimeRequest) -> bool {
    let title = request.title.as_str();
    let names = [title, title.split_once(' ').map_or(title, |(_, rest)| rest)];
    matches!(request.kind, RequestKind::Edit | RequestKind::Read)
        && names.iter().any(|name| request.paths.iter().any(|path| names_path(name, path)))
}

/// The request's diff, without a header that only repeats its one path.
pub fn diff(request: &RuntimeRequest) -> &str {
    let diff = request.diff.as_deref().unwrap_or_default();
    let hunks = || {
        let [path] = request.paths.as_slice() else { return None };
        let (old, rest) = diff.strip_prefix("--- ")?.split_once('\n')?;
        let (new, hunks) = rest.strip_prefix("+++ ")?.split_once('\n')?;
        let is_same = |name: &str, side| {
            names_path(name, path) || name.strip_prefix(side).is_some_and(|it| names_path(it, path))
        };
        (is_same(old, "a/") && is_same(new, "b/")).then_some(hunks)
    };
    hunks().unwrap_or(diff)
}

fn names_path(name: &str, path: &str) -> bool {
    !name.is_empty() && std::path::Path::new(path).ends_with(name)
}
