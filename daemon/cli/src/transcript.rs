//! A thread's story as text, told from a projection and then from the events that follow it.

use std::collections::{HashMap, HashSet};

use anstyle::Style;
use rouse_protocol::method::Projection;
use rouse_protocol::{
    AttemptReason, Message, MessageUpdate, Node, NodeKind, NodeUpdate, Payload, RequestStatus,
    Role, Run, RuntimeRequest, Status,
};

use super::out::{ACCENT, BAD, BOLD, DIM, PLAIN, WARN};
use super::page::{Line, Page};
use super::request;
use super::text::{one_line, short_count};
use super::time::{clock, span};

/// How much of a failed tool call's output the brief form shows.
const TAIL_LINES: usize = 5;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Detail {
    Brief,
    /// With each tool call's input, output and diff.
    Full,
}

/// All that has happened in a projection, as clean lines that are not wrapped.
pub fn lines(projection: &Projection, detail: Detail) -> Vec<Line> {
    Transcript::of(projection, detail).page.into_lines()
}

/// The runs that have started, in the order in which they did.
pub fn turns(projection: &Projection) -> Vec<&Run> {
    let mut runs: Vec<_> = projection.runs.iter().filter(|run| has_started(run)).collect();
    runs.sort_by_key(|run| {
        let began = run.started_at.or(run.completed_at);
        (run.status.is_active(), began, run.completed_at, run.ordinal)
    });
    runs
}

fn has_started(run: &Run) -> bool {
    run.started_at.is_some() || !matches!(run.status, Status::Queued | Status::Cancelled)
}

/// Remembers unfinished runs only, so it can follow a thread for any length of time.
#[derive(Debug)]
pub struct Transcript {
    pub page: Page,
    detail: Detail,
    runs: HashMap<String, Told>,
    any_turn: bool,
}

/// What has been told of one run.
#[derive(Debug, Default)]
struct Told {
    begun: bool,
    /// Told when the run starts, since until then it can be edited or cancelled.
    prompt: Option<Message>,
    /// The ids of prompts, tool calls and tasks, each of which is told once.
    headings: HashSet<String>,
    /// How many bytes of each answer.
    answers: HashMap<String, usize>,
    nodes: HashMap<String, Node>,
}

impl Transcript {
    /// Tells all that is in `projection`.
    pub fn of(projection: &Projection, detail: Detail) -> Self {
        let mut parts: HashMap<&str, Vec<(u32, Payload)>> = HashMap::new();
        for message in &projection.messages {
            let part = Payload::MessageUpdated(MessageUpdate::Whole(message.clone()));
            parts.entry(&message.run_id).or_default().push((message.index, part));
        }
        for node in &projection.nodes {
            let part = Payload::NodeUpdated(NodeUpdate::Whole(node.clone()));
            parts.entry(&node.run_id).or_default().push((node.index, part));
        }
        for request in &projection.runtime_requests {
            let part = Payload::RequestUpdated(request.clone().into());
            parts.entry(&request.run_id).or_default().push((request.index, part));
        }
        let mut this =
            Self { page: Page::default(), detail, runs: HashMap::new(), any_turn: false };
        let queued = projection.runs.iter().filter(|run| !has_started(run));
        for run in turns(projection).into_iter().chain(queued) {
            let mut own = parts.remove(run.id.as_str()).unwrap_or_default();
            own.sort_by_key(|&(index, _)| index);
            this.begin(run);
            own.into_iter().for_each(|(_, part)| this.tell(part));
            this.end(run);
        }
        this
    }

    /// Tells one more of the thread's events.
    pub fn tell(&mut self, event: Payload) {
        match event {
            Payload::RunCreated(run) | Payload::RunUpdated(run) => self.run(&run),
            Payload::AttemptCreated(attempt) => self.attempt(attempt.reason),
            Payload::MessageUpdated(MessageUpdate::Whole(message)) => self.message(message),
            Payload::MessageUpdated(MessageUpdate::Append { id, run_id, append }) => {
                *self.runs.entry(run_id).or_default().answers.entry(id.clone()).or_default() +=
                    append.len();
                self.page.flow(&id, PLAIN, &append);
            }
            Payload::NodeUpdated(NodeUpdate::Whole(node)) => self.node(node),
            Payload::NodeUpdated(NodeUpdate::Append { id, run_id, append, .. }) => {
                self.append_to_node(&run_id, &id, &append);
            }
            Payload::RequestUpdated(request) => self.request(&request),
            Payload::PolicyFailed { id, reason, .. } => {
                self.page.item(WARN, "! ", &format!("The policy {id} failed: {reason}"));
            }
            _ => {}
        }
    }

    fn run(&mut self, run: &Run) {
        // A run that ended long ago is still updated when its cohort changes.
        if !run.status.is_finished() || self.runs.contains_key(&run.id) {
            self.begin(run);
            self.end(run);
        }
    }

    fn begin(&mut self, run: &Run) {
        let told = self.runs.entry(run.id.clone()).or_default();
        if told.begun || !has_started(run) {
            return;
        }
        told.begun = true;
        let prompt = told.prompt.take();
        if std::mem::replace(&mut self.any_turn, true) {
            self.page.line(PLAIN, "");
        }
        let began = clock(run.started_at.unwrap_or(run.created_at));
        self.page.line(DIM, &format!("Turn {}, {began}", run.ordinal));
        prompt.into_iter().for_each(|prompt| self.message(prompt));
    }

    fn end(&mut self, run: &Run) {
        if !run.status.is_finished() || !self.runs.remove(&run.id).is_some_and(|told| told.begun) {
            return;
        }
        match (&run.failure, run.status) {
            (Some(failure), _) => self.page.item(BAD, "✗ ", &failure.message),
            (None, Status::Completed) => {
                let (from, to) = (run.started_at.unwrap_or(run.created_at), run.completed_at);
                let took = span(to.unwrap_or(from).0.saturating_sub(from.0));
                let spent = run.usage.map(|usage| {
                    let tokens = usage.input_tokens.saturating_add(usage.output_tokens);
                    format!(", {} tokens", short_count(tokens))
                });
                self.page.line(DIM, &format!("Done in {took}{}", spent.unwrap_or_default()));
            }
            (None, status) => self.page.item(WARN, "! ", &format!("The turn was {status}.")),
        }
    }

    fn attempt(&mut self, reason: AttemptReason) {
        let why = match reason {
            AttemptReason::Retry => "The agent exited before it took the prompt. Trying again.",
            AttemptReason::Recovery => "The daemon restarted. The turn goes on.",
            _ => return,
        };
        self.page.item(WARN, "! ", why);
    }

    fn message(&mut self, message: Message) {
        let told = self.runs.entry(message.run_id.clone()).or_default();
        if message.role != Role::User {
            let before = told.answers.entry(message.id.clone()).or_default();
            let new = message.text.get(*before..).unwrap_or_default();
            *before += new.len();
            self.page.flow(&message.id, PLAIN, new);
        } else if !told.begun {
            told.prompt = Some(message);
        } else if told.headings.insert(message.id) {
            match message.delegated_completion {
                Some(_) => self.page.item(ACCENT, "← ", &message.text),
                None => self.page.item(BOLD, "› ", &message.text),
            }
        }
    }

    fn append_to_node(&mut self, run_id: &str, id: &str, more: &str) {
        let Some(node) = self.runs.get_mut(run_id).and_then(|told| told.nodes.get_mut(id)) else {
            return;
        };
        if node.kind == NodeKind::Reasoning {
            node.text.get_or_insert_default().push_str(more);
            self.page.flow(id, DIM, more);
        } else {
            node.output.get_or_insert_default().push_str(more);
        }
    }

    fn node(&mut self, mut node: Node) {
        let Some(told) = self.runs.get_mut(&node.run_id) else { return };
        let before = told.nodes.remove(&node.id);
        let (text_before, title_before, had_ended) = match before {
            Some(before) => {
                node.output = node.output.or(before.output);
                (before.text, before.title, before.status.is_finished())
            }
            None => (None, None, false),
        };
        node.text = node.text.or_else(|| text_before.clone());
        node.title = node.title.or_else(|| title_before.clone());
        let text = node.text.as_deref().unwrap_or_default();
        match node.kind {
            NodeKind::Reasoning => {
                let new = text.get(text_before.map_or(0, |text| text.len())..);
                self.page.flow(&node.id, DIM, new.unwrap_or_default());
            }
            NodeKind::Plan => {
                let old: HashSet<_> = text_before.iter().flat_map(|text| text.lines()).collect();
                let changed: Vec<_> = text.lines().filter(|line| !old.contains(line)).collect();
                self.page.item(ACCENT, "≡ ", &changed.join("\n"));
            }
            NodeKind::Notice if node.text != text_before => self.page.item(WARN, "! ", text),
            NodeKind::Task | NodeKind::ToolCall if !had_ended => {
                let is_new = told.headings.insert(node.id.clone()) || node.title != title_before;
                step(&mut self.page, &node, is_new, self.detail);
            }
            _ => {}
        }
        told.nodes.insert(node.id.clone(), node);
    }

    fn request(&mut self, asked: &RuntimeRequest) {
        let (style, verdict) = request::verdict(asked);
        self.page.item(style, "? ", &format!("{} ({verdict})", request::subject(asked)));
        if asked.status == RequestStatus::Pending && self.detail == Detail::Full {
            self.page.diff("  ", asked.diff.as_deref().unwrap_or_default());
        }
    }
}

/// A tool call or a task: its title when it begins, and what came of it when it ends.
fn step(page: &mut Page, node: &Node, is_new: bool, detail: Detail) {
    let title = one_line(node.title.as_deref().unwrap_or_default(), 200);
    if node.kind == NodeKind::Task {
        if is_new {
            let id = node.task_id.as_deref().unwrap_or(&node.id);
            let title = if title.is_empty() { title } else { format!(" ({title})") };
            page.item(ACCENT, "→ ", &format!("Delegated task {id}{title}"));
        }
        return;
    }
    let failed = node.status == Status::Failed;
    let has_more = node.status.is_finished() && (failed || detail == Detail::Full);
    if is_new || (has_more && !page.is_at(&node.id)) {
        page.item(PLAIN, "● ", if title.is_empty() { "A tool call" } else { &title });
        page.mark(&node.id);
    }
    if !has_more {
        return;
    }
    let output = node.output.as_deref().unwrap_or_default().trim_end();
    let mut block = |style: Style, text: &str| page.item(style, "  ", text);
    if detail == Detail::Full {
        block(ACCENT, node.input.as_deref().filter(|&input| input != title).unwrap_or_default());
        block(DIM, output);
        page.diff("  ", node.diff.as_deref().unwrap_or_default());
    } else {
        let tail = output.rmatch_indices('\n').nth(TAIL_LINES - 1);
        block(DIM, &output[tail.map_or(0, |(at, _)| at + 1)..]);
    }
    if failed {
        page.item(BAD, "  ", "It failed.");
    }
}
