//! The sizes of what a supervisor may say. It cuts texts to these, and the daemon checks that.

use rouse_api::{MAX_LINE_BYTES, MAX_TEXT_BYTES, Status};
use rouse_core::report::{Activity, AgentRequest, Outcome, Report, ToolCall};

use crate::frames::{Call, Up};

/// A title, an id or another short text.
pub const LABEL_BYTES: usize = 1 << 10;
/// A notice, a plan or another longer text.
pub const PROSE_BYTES: usize = 16 << 10;
pub const DIFF_BYTES: usize = 256 << 10;
/// What is stored of one tool call's output.
pub const TOOL_OUTPUT_BYTES: usize = 64 << 10;
pub const SESSION_BYTES: usize = 1 << 20;
/// The streamed text of one report. Longer text is split.
pub const TEXT_BYTES: usize = 8 << 20;
/// What one turn may store.
pub const TURN_BYTES: usize = 64 << 20;
pub const MAX_QUESTIONS: usize = 32;
pub const MAX_OPTIONS: usize = 64;
pub const MAX_PATHS: usize = 4096;
const PATH_BYTES: usize = 4096;
const ALL_PATHS_BYTES: usize = 4 << 20;
/// Room for the mark that ends a text which was cut.
const MARK_BYTES: usize = 64;

pub(crate) fn frame_fits(frame: &Up) -> bool {
    match frame {
        Up::Batch(batch) => batch.reports.iter().all(report_fits),
        Up::Call(_, Call::Tool { name, arguments }) => tool_call_fits(name, arguments),
        Up::Log(_, line) => fits(line, PROSE_BYTES),
        Up::Call(..) | Up::Greeting { .. } | Up::Status(_) | Up::Cancel(_) | Up::Done => true,
    }
}

/// Six bytes of JSON can stand for one of text, and the call must still fit in a frame.
pub fn tool_call_fits(name: &str, arguments: &str) -> bool {
    fits(name, LABEL_BYTES) && arguments.len() <= MAX_LINE_BYTES / 2
}

pub fn request_fits(request: &AgentRequest) -> bool {
    let AgentRequest { id, kind: _, title, command, cwd, paths, diff, questions } = request;
    let question_fits = |question: &rouse_api::Question| {
        all_fit([&question.id, &question.text], PROSE_BYTES)
            && question.options.len() <= MAX_OPTIONS
            && all_fit(&question.options, LABEL_BYTES)
    };
    fits(id, PROSE_BYTES)
        && fits(title, LABEL_BYTES)
        && command.as_ref().is_none_or(|command| command.len() <= MAX_TEXT_BYTES)
        && paths.len() <= MAX_PATHS
        && all_fit(paths.iter().chain(cwd), PATH_BYTES)
        && paths.iter().map(String::len).sum::<usize>() <= ALL_PATHS_BYTES
        && all_fit(diff, DIFF_BYTES)
        && questions.len() <= MAX_QUESTIONS
        && questions.iter().all(question_fits)
}

fn report_fits(report: &Report) -> bool {
    match report {
        Report::Session(session) => all_fit(session, SESSION_BYTES),
        Report::Terminal(it) => {
            let words = it.args.iter().chain(&it.omit).chain([&it.session_id]);
            words.map(|word| word.len() + 1).sum::<usize>() <= PROSE_BYTES
        }
        Report::LimitWindow(window) => fits(&window.name, LABEL_BYTES),
        Report::During(_, activity) => activity_fits(activity),
        Report::Ended(_, Outcome::Failed(why) | Outcome::ExitedEarly(why)) => {
            fits(&why.message, MAX_TEXT_BYTES)
        }
        Report::Ended(_, Outcome::UsageLimit { message, .. }) => fits(message, PROSE_BYTES),
        Report::Ended(..) | Report::Background(_) | Report::Began { .. } => true,
    }
}

fn activity_fits(activity: &Activity) -> bool {
    match activity {
        Activity::Text { id, text, .. } => fits(id, LABEL_BYTES) && fits(text, TEXT_BYTES),
        Activity::ToolOutput { id, text } => fits(id, LABEL_BYTES) && fits(text, TOOL_OUTPUT_BYTES),
        Activity::Plan(text)
        | Activity::Notice(text)
        | Activity::ForkPoint(text)
        | Activity::Withdrawn { id: text } => fits(text, PROSE_BYTES),
        Activity::Tool(ToolCall { id, title, status, input, diff }) => {
            matches!(status, None | Some(Status::Running | Status::Completed | Status::Failed))
                && all_fit(title.iter().chain([id]), LABEL_BYTES)
                && all_fit(input, PROSE_BYTES)
                && all_fit(diff, DIFF_BYTES)
        }
        Activity::Usage(usage) => all_fit(&usage.model, LABEL_BYTES),
        Activity::Request(request) => request_fits(request),
        Activity::SteerTaken(_) | Activity::SteerMissed(_) => true,
    }
}

fn fits(text: &str, bytes: usize) -> bool {
    text.len() <= bytes + MARK_BYTES
}

fn all_fit<'a>(texts: impl IntoIterator<Item = &'a String>, bytes: usize) -> bool {
    texts.into_iter().all(|text| fits(text, bytes))
}
