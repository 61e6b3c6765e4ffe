//! Formats a thread's transcript for a terminal.

use rouse_api::method::Projection;
use rouse_api::{
    AttemptReason, DecidedBy, Decision, Node, Payload, RequestStatus, Run, RuntimeRequest, Status,
};
use rouse_client::transcript::{Entry, Transcript};

use super::out::{ACCENT, BAD, BOLD, DIM, PLAIN, WARN};
use super::styled::StyledText;
use super::text::{one_line, short_bytes, short_count};
use super::time::{clock, span};
use crate::output::request;

/// How much of a failed tool call's output the brief form shows.
const TAIL_LINES: usize = 5;
const TITLE_COLUMNS: usize = 200;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Brief,
    /// Adds each tool call's input, output and diff.
    Full,
}

#[derive(Debug)]
pub struct TranscriptView {
    /// The formatted text that the caller has not taken yet.
    pub styled: StyledText,
    transcript: Transcript,
    detail: Detail,
    any_turn: bool,
    /// The title of the latest tool call.
    last_call: String,
}

impl TranscriptView {
    /// Starts with everything in `projection`.
    pub fn new(projection: &Projection, detail: Detail) -> Self {
        let transcript = Transcript::new(projection);
        let mut this = Self {
            styled: StyledText::default(),
            transcript,
            detail,
            any_turn: false,
            last_call: String::new(),
        };
        this.format_new_entries();
        this
    }

    /// Adds the thread's next event.
    pub fn apply(&mut self, event: Payload) {
        self.transcript.apply(event);
        self.format_new_entries();
    }

    fn format_new_entries(&mut self) {
        for entry in self.transcript.take_entries() {
            match entry {
                Entry::TurnStarted(run) => self.turn_started(&run),
                Entry::TurnEnded(run) => self.turn_ended(&run),
                Entry::AttemptStarted(reason) => self.attempt(reason),
                Entry::Prompt(message) => match message.delegated_completion {
                    Some(wake) => self.wake(&message.text, &wake.task_ids),
                    None => {
                        let cut = if message.omitted_bytes.is_some() { "…" } else { "" };
                        self.styled.item(BOLD, "› ", &(message.text + cut));
                        for file in &message.attachments {
                            self.styled.item(
                                DIM,
                                "  + ",
                                &format!("{} ({})", file.name, short_bytes(file.bytes)),
                            );
                        }
                    }
                },
                Entry::Answer { id, text } => self.styled.stream(&id, PLAIN, &text),
                Entry::Reasoning { id, text } => self.styled.stream(&id, DIM, &text),
                Entry::Plan(lines) => self.styled.item(ACCENT, "≡ ", &lines),
                Entry::Notice(text) => self.styled.item(WARN, "! ", &text),
                Entry::Task(node) => self.task(&node),
                Entry::ToolCall { node, is_new } => self.tool_call(&node, is_new),
                Entry::Request(request) => self.request(&request),
                Entry::PolicyFailed { id, reason } => {
                    self.styled.item(WARN, "! ", &format!("The policy {id} failed: {reason}"));
                }
            }
        }
    }

    fn turn_started(&mut self, run: &Run) {
        if std::mem::replace(&mut self.any_turn, true) {
            self.styled.line(PLAIN, "");
        }
        let began = clock(run.started_at.unwrap_or(run.created_at));
        self.styled.line(DIM, &format!("Turn {}, {began}", run.ordinal));
    }

    fn turn_ended(&mut self, run: &Run) {
        match (&run.failure, run.status) {
            (Some(failure), _) => self.styled.item(BAD, "✗ ", &failure.message),
            (None, Status::Completed) => {
                let (from, to) = (run.started_at.unwrap_or(run.created_at), run.completed_at);
                let took = span(to.unwrap_or(from).0.saturating_sub(from.0));
                let spent = run.usage.map(|usage| {
                    let cost = usage.cost_usd.map(|cost| format!(", {cost}")).unwrap_or_default();
                    format!(", {} tokens{cost}", short_count(usage.tokens()))
                });
                self.styled.line(DIM, &format!("Done in {took}{}", spent.unwrap_or_default()));
            }
            (None, status) => self.styled.item(WARN, "! ", &format!("The turn was {status}.")),
        }
    }

    fn attempt(&mut self, reason: AttemptReason) {
        let why = match reason {
            AttemptReason::Retry => "The last attempt failed. Trying again.",
            AttemptReason::Recovery => "The daemon restarted. The turn goes on.",
            AttemptReason::Restart => "The turn was cut, and begins again with that message.",
            _ => return,
        };
        self.styled.item(WARN, "! ", why);
    }

    /// Shows each result as an item of its own.
    fn wake(&mut self, mut text: &str, task_ids: &[String]) {
        for id in task_ids.iter().skip(1) {
            if let Some(end) = text.find(&format!("\n\nDelegated task {id} ")) {
                self.styled.item(ACCENT, "← ", &text[..end]);
                text = text[end..].trim_start();
            }
        }
        self.styled.item(ACCENT, "← ", text);
    }

    fn task(&mut self, node: &Node) {
        let (id, title) = (node.task_id.as_deref().unwrap_or(&node.id), title(node));
        let title = if title.is_empty() { title } else { format!(" ({title})") };
        self.styled.item(ACCENT, "→ ", &format!("Delegated task {id}{title}"));
    }

    /// Shows the call's title when it begins, and its result when it ends.
    fn tool_call(&mut self, node: &Node, is_new: bool) {
        let (styled, title) = (&mut self.styled, title(node));
        let failed = node.status == Status::Failed;
        let shows_result = node.status.is_finished() && (failed || self.detail == Detail::Full);
        if is_new || (shows_result && !styled.ends_with_source(&node.id)) {
            styled.item(PLAIN, "● ", if title.is_empty() { "A tool call" } else { &title });
            styled.set_source(&node.id);
            self.last_call.clone_from(&title);
        }
        if !shows_result {
            return;
        }
        let output = node.output.as_deref().unwrap_or_default().trim_end();
        if self.detail == Detail::Full {
            let input = node.input.as_deref().filter(|&input| input != title);
            styled.item(ACCENT, "  ", input.unwrap_or_default());
            styled.item(DIM, "  ", output);
            styled.diff("  ", node.diff.as_deref().unwrap_or_default());
        } else {
            let tail = output.rmatch_indices('\n').nth(TAIL_LINES - 1);
            styled.item(DIM, "  ", &output[tail.map_or(0, |(at, _)| at + 1)..]);
        }
        if failed {
            styled.item(BAD, "  ", "It failed.");
        }
    }

    fn request(&mut self, request: &RuntimeRequest) {
        let (style, verdict) = request::verdict(request);
        // The line of the tool call says all there is about a command that nobody was asked about.
        let was_allowed = request.decided_by == Some(DecidedBy::Policy)
            && request.decision == Some(Decision::Accept);
        let is_shown = request.command.as_ref() == Some(&std::mem::take(&mut self.last_call));
        if was_allowed && is_shown && self.detail == Detail::Brief {
            return;
        }
        self.styled.item(style, "? ", &format!("{} ({verdict})", request::subject(request)));
        if request.status == RequestStatus::Pending && self.detail == Detail::Full {
            self.styled.diff("  ", request::diff(request));
        }
    }
}

fn title(node: &Node) -> String {
    one_line(node.title.as_deref().unwrap_or_default(), TITLE_COLUMNS)
}
