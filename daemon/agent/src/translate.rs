//! Converts between the plugin's types and the core's, and limits the size of what a plugin says.

use std::path::Path;

use rouse_api::{Decision, Failure, FailureClass, Question, RequestKind, RuntimeMode, Status};
use rouse_core::effect::Response;
use rouse_core::model::{LimitWindow, Terminal, head};
use rouse_core::report::{AgentRequest, Outcome, ToolCall, UsageReport};
use rouse_link::bounds::{self, DIFF_BYTES, MAX_OPTIONS, MAX_PATHS};
pub use rouse_link::bounds::{LABEL_BYTES, PROSE_BYTES};
use rouse_os::links;
use rouse_wasm::wit;

use crate::error::PluginFault;
use crate::session::Session;

pub fn truncate(text: String, bytes: usize) -> String {
    if text.len() <= bytes { text } else { format!("{}… [cut]", head(&text, bytes)) }
}

/// The value of the first label with that key.
pub fn label<'a>(labels: &'a [(String, String)], key: &str) -> Option<&'a str> {
    labels.iter().find(|(known, _)| known == key).map(|(_, value)| value.as_str())
}

pub fn usage(usage: &wit::Usage) -> UsageReport {
    let label = |key| label(&usage.labels, key);
    let cost = |key| label(key)?.parse().ok();
    UsageReport {
        usage: rouse_api::Usage {
            input_tokens: usage.input_tokens,
            output_tokens: usage.output_tokens,
            cached_tokens: label("cached-tokens").and_then(|it| it.parse().ok()).unwrap_or(0),
            cost_usd: cost("cost-usd"),
        },
        session_cost: cost("session-cost-usd"),
        model: label("model").map(|model| truncate(model.into(), LABEL_BYTES)),
        is_estimate: label("estimate").is_some(),
    }
}

pub fn limit_window(value: &str) -> Option<LimitWindow> {
    let window: serde_json::Value = serde_json::from_str(value).ok()?;
    Some(LimitWindow {
        name: truncate(window["name"].as_str()?.into(), LABEL_BYTES),
        used_percent: window["usedPercent"].as_f64()?.round() as u32,
        resets_at: window["resetsAt"].as_u64(),
    })
}

pub fn terminal(value: &str) -> Option<Terminal> {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Sent {
        session_id: String,
        args: Vec<String>,
        omit: Vec<String>,
    }
    let Sent { session_id, args, omit } = serde_json::from_str(value).ok()?;
    (value.len() <= PROSE_BYTES).then_some(Terminal { session_id, args, omit })
}

pub fn options(
    mode: RuntimeMode,
    model: Option<String>,
    instructions: Option<String>,
) -> wit::Options {
    let mode = match mode {
        RuntimeMode::ReadOnly => wit::Mode::ReadOnly,
        RuntimeMode::ApprovalRequired => wit::Mode::ApprovalRequired,
        RuntimeMode::AutoAcceptEdits => wit::Mode::AutoAcceptEdits,
        RuntimeMode::FullAccess => wit::Mode::FullAccess,
    };
    wit::Options { mode, model, instructions }
}

pub fn answer(Response { request, decision, answers, reason, .. }: Response) -> wit::Input {
    let decision = match decision {
        Decision::Accept => wit::Decision::Accept,
        Decision::AcceptForSession => wit::Decision::AcceptForSession,
        Decision::Decline => wit::Decision::Decline,
        Decision::Cancel => wit::Decision::Cancel,
    };
    wit::Input::Answer(wit::Answer { request, decision, answers, reason })
}

/// The answer to a request that nobody will see.
pub fn cancellation(request: String) -> wit::Input {
    let (decision, answers) = (wit::Decision::Cancel, Vec::new());
    wit::Input::Answer(wit::Answer { request, decision, answers, reason: None })
}

pub fn outcome(outcome: wit::Outcome, session: &Session) -> Outcome {
    match outcome {
        wit::Outcome::Completed => Outcome::Completed,
        wit::Outcome::Interrupted => Outcome::Interrupted,
        wit::Outcome::Failed(why) => match why.class {
            wit::FailureClass::UsageLimit(resets_at) => {
                Outcome::UsageLimit { resets_at, message: failure(why, session).message }
            }
            _ => Outcome::Failed(failure(why, session)),
        },
        wit::Outcome::Other((name, _)) => session.blame(PluginFault::UnknownOutcome(name)).into(),
    }
}

pub fn failure(failure: wit::Failure, session: &Session) -> Failure {
    let class = match failure.class {
        wit::FailureClass::NotInstalled => FailureClass::NotInstalled,
        wit::FailureClass::NotLoggedIn => FailureClass::NotLoggedIn,
        wit::FailureClass::UsageLimit(_) => FailureClass::UsageLimit,
        wit::FailureClass::Overloaded => FailureClass::Overloaded,
        wit::FailureClass::ContextFull => FailureClass::ContextFull,
        wit::FailureClass::Crashed => FailureClass::Crashed,
        wit::FailureClass::TimedOut => FailureClass::TimedOut,
        wit::FailureClass::Other(_) => FailureClass::Agent,
    };
    Failure::new(class, truncate(session.redact(failure.message), PROSE_BYTES))
}

pub fn plan(steps: Vec<wit::Step>) -> String {
    let line = |step: wit::Step| {
        let mark = match step.progress {
            wit::Progress::Pending => ' ',
            wit::Progress::Running => '>',
            wit::Progress::Completed => 'x',
            wit::Progress::Failed => '!',
        };
        format!("[{mark}] {}", step.text)
    };
    truncate(steps.into_iter().map(line).collect::<Vec<_>>().join("\n"), PROSE_BYTES)
}

pub fn tool(tool: wit::Tool) -> ToolCall {
    ToolCall {
        id: tool.id,
        title: tool.title.map(|title| truncate(title, LABEL_BYTES)),
        status: tool.progress.map(|progress| match progress {
            wit::Progress::Pending | wit::Progress::Running => Status::Running,
            wit::Progress::Completed => Status::Completed,
            wit::Progress::Failed => Status::Failed,
        }),
        input: tool.input.map(|input| truncate(input, PROSE_BYTES)),
        diff: tool.diff.map(|diff| truncate(diff, DIFF_BYTES)),
    }
}

/// Returns none if the request is too large. Its command and paths are never truncated, since a
/// policy's verdict depends on them.
pub fn request(request: wit::Request, cwd: &str) -> Option<AgentRequest> {
    // Resolving a path reads the disk, so this much is checked first.
    if request.paths.len() > MAX_PATHS || request.paths.iter().any(|it| it.len() > PROSE_BYTES) {
        return None;
    }
    let question = |question: wit::Question| Question {
        id: question.id,
        text: truncate(question.text, PROSE_BYTES),
        options: question
            .options
            .into_iter()
            .take(MAX_OPTIONS)
            .map(|it| truncate(it, LABEL_BYTES))
            .collect(),
    };
    let own_cwd = label(&request.labels, "cwd").map(|path| resolve(Path::new(cwd), path));
    let request = AgentRequest {
        id: request.id,
        kind: match request.kind {
            wit::RequestKind::Command => RequestKind::Command,
            wit::RequestKind::Edit => RequestKind::Edit,
            wit::RequestKind::Read => RequestKind::Read,
            wit::RequestKind::Fetch => RequestKind::Fetch,
            wit::RequestKind::Question => RequestKind::Question,
            wit::RequestKind::Tool | wit::RequestKind::Other(_) => RequestKind::Tool,
        },
        title: truncate(request.title, LABEL_BYTES),
        command: request.command,
        cwd: own_cwd.filter(|own| Path::new(own) != Path::new(cwd)),
        paths: request.paths.iter().map(|path| resolve(Path::new(cwd), path)).collect(),
        diff: request.diff.map(|diff| truncate(diff, DIFF_BYTES)),
        questions: request.questions.into_iter().map(question).collect(),
    };
    bounds::request_fits(&request).then_some(request)
}

/// Where an agent's write to `path` would land.
fn resolve(cwd: &Path, path: &str) -> String {
    // Some agents expand `~`, so it must not be mistaken for a folder in `cwd`.
    let path = match path.strip_prefix("~/") {
        Some(rest) => std::env::home_dir().unwrap_or_else(|| "/".into()).join(rest),
        None => cwd.join(path),
    };
    links::resolve(&path).path.to_string_lossy().into_owned()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_path_is_resolved_to_where_a_write_would_land() {
        let root = tempfile::tempdir().unwrap();
        let root = root.path().canonicalize().unwrap();
        let cwd = root.join("work");
        std::fs::create_dir_all(cwd.join("src")).unwrap();
        symlink("../../secrets", cwd.join("src/out")).unwrap();
        symlink(root.join("not-yet"), cwd.join("dangling")).unwrap();
        symlink("loop", cwd.join("loop")).unwrap();
        for (given, landing) in [
            ("src/./new/a.rs", "work/src/new/a.rs"),
            ("src/new/../../../b", "b"),
            ("src/out/key", "secrets/key"),
            ("src/out/../c", "c"),
            ("dangling", "not-yet"),
            ("loop", "work/loop"),
        ] {
            assert_eq!(Path::new(&resolve(&cwd, given)), root.join(landing), "{given}");
        }
        assert!(!Path::new(&resolve(&cwd, "~/.profile")).starts_with(&cwd));
    }
}
