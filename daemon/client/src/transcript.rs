//! Turns a thread's projection, and then the events that follow it, into entries in reading order.
//!
//! Events repeat whole records. An [`Entry`] holds only what is new, so a front end can append each
//! one as it comes. The text in it is as the agent wrote it, and is not sanitized.

use std::collections::{HashMap, HashSet};

use rouse_api::method::Projection;
use rouse_api::{
    AttemptReason, Message, MessageUpdate, Node, NodeKind, NodeUpdate, Payload, Role, Run,
    RuntimeRequest, Status,
};

#[derive(Debug, Clone, PartialEq)]
pub enum Entry {
    TurnStarted(Run),
    TurnEnded(Run),
    AttemptStarted(AttemptReason),
    /// A message to the agent: the turn's prompt, a steer, or its tasks' results.
    Prompt(Message),
    /// More text of the agent's message `id`.
    Answer {
        id: String,
        text: String,
    },
    /// More text of the reasoning node `id`.
    Reasoning {
        id: String,
        text: String,
    },
    /// The lines of the plan that are new or changed.
    Plan(String),
    Notice(String),
    /// A task that was delegated, or whose title changed.
    Task(Node),
    /// A tool call's state, up to its end. `is_new` is set at first, and when its title changes.
    ToolCall {
        node: Node,
        is_new: bool,
    },
    Request(RuntimeRequest),
    PolicyFailed {
        id: String,
        reason: String,
    },
}

/// The runs that have started, in the order in which they did.
pub fn turns(projection: &Projection) -> Vec<&Run> {
    let mut runs: Vec<_> = projection.runs.iter().filter(|run| has_started(run)).collect();
    runs.sort_by_key(|run| {
        // A daemon of 0.1 gives only times.
        let began = run.started_at.or(run.completed_at);
        (run.status.is_active(), run.start_order, began, run.completed_at, run.ordinal)
    });
    runs
}

fn has_started(run: &Run) -> bool {
    run.started_at.is_some() || !matches!(run.status, Status::Queued | Status::Cancelled)
}

/// Keeps state only for unfinished runs, so it can follow a thread for any length of time.
#[derive(Debug, Default)]
pub struct Transcript {
    runs: HashMap<String, RunState>,
    entries: Vec<Entry>,
}

/// What has been emitted for one run.
#[derive(Debug, Default)]
struct RunState {
    started: bool,
    /// Held back until the run starts, since until then it can be edited or cancelled.
    prompt: Option<Message>,
    /// The ids of the prompts, tool calls and tasks that were emitted.
    seen: HashSet<String>,
    /// How many bytes of each answer were emitted.
    answer_lengths: HashMap<String, usize>,
    nodes: HashMap<String, Node>,
}

impl Transcript {
    /// Starts with the entries for everything in `projection`.
    pub fn new(projection: &Projection) -> Self {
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
        // The sort below is stable, so each of these follows the entry of its index.
        for attempt in &projection.attempts {
            let part =
                attempt.after_index.map(|index| (index, Payload::AttemptCreated(attempt.clone())));
            parts.entry(&attempt.run_id).or_default().extend(part);
        }
        let mut this = Self::default();
        let queued = projection.runs.iter().filter(|run| !has_started(run));
        for run in turns(projection).into_iter().chain(queued) {
            let mut own = parts.remove(run.id.as_str()).unwrap_or_default();
            own.sort_by_key(|&(index, _)| index);
            this.start_run(run);
            own.into_iter().for_each(|(_, part)| this.apply(part));
            this.end_run(run);
        }
        this
    }

    /// Takes the entries that were added since the last call.
    pub fn take_entries(&mut self) -> Vec<Entry> {
        std::mem::take(&mut self.entries)
    }

    /// Adds the entries for the thread's next event.
    pub fn apply(&mut self, event: Payload) {
        match event {
            Payload::RunCreated(run) | Payload::RunUpdated(run) => self.update_run(&run),
            Payload::AttemptCreated(attempt) => {
                self.entries.push(Entry::AttemptStarted(attempt.reason));
            }
            Payload::MessageUpdated(MessageUpdate::Whole(message)) => self.update_message(message),
            Payload::MessageUpdated(MessageUpdate::Append { id, run_id, append }) => {
                let lengths = &mut self.runs.entry(run_id).or_default().answer_lengths;
                *lengths.entry(id.clone()).or_default() += append.len();
                self.entries.push(Entry::Answer { id, text: append });
            }
            Payload::NodeUpdated(NodeUpdate::Whole(node)) => self.update_node(node),
            Payload::NodeUpdated(NodeUpdate::Append { id, run_id, append, .. }) => {
                self.append_to_node(&run_id, id, append);
            }
            Payload::RequestUpdated(request) => self.entries.push(Entry::Request(*request)),
            Payload::PolicyFailed { id, reason, .. } => {
                self.entries.push(Entry::PolicyFailed { id, reason });
            }
            _ => {}
        }
    }

    fn update_run(&mut self, run: &Run) {
        // A run that ended long ago is still updated when its cohort changes.
        if !run.status.is_finished() || self.runs.contains_key(&run.id) {
            self.start_run(run);
            self.end_run(run);
        }
    }

    fn start_run(&mut self, run: &Run) {
        let state = self.runs.entry(run.id.clone()).or_default();
        if state.started || !has_started(run) {
            return;
        }
        state.started = true;
        self.entries.push(Entry::TurnStarted(run.clone()));
        if let Some(prompt) = state.prompt.take() {
            self.update_message(prompt);
        }
    }

    fn end_run(&mut self, run: &Run) {
        if run.status.is_finished() && self.runs.remove(&run.id).is_some_and(|state| state.started)
        {
            self.entries.push(Entry::TurnEnded(run.clone()));
        }
    }

    fn update_message(&mut self, message: Message) {
        let state = self.runs.entry(message.run_id.clone()).or_default();
        if message.role != Role::User {
            let length = state.answer_lengths.entry(message.id.clone()).or_default();
            if let Some(new) = text_after(&message.text, *length) {
                *length += new.len();
                self.entries.push(Entry::Answer { id: message.id, text: new });
            }
        } else if !state.started {
            state.prompt = Some(message);
        } else if state.seen.insert(message.id.clone()) {
            self.entries.push(Entry::Prompt(message));
        }
    }

    fn append_to_node(&mut self, run_id: &str, id: String, text: String) {
        let Some(node) = self.runs.get_mut(run_id).and_then(|state| state.nodes.get_mut(&id))
        else {
            return;
        };
        append(node, &text);
        if node.kind == NodeKind::Reasoning {
            self.entries.push(Entry::Reasoning { id, text });
        }
    }

    fn update_node(&mut self, mut node: Node) {
        let Some(state) = self.runs.get_mut(&node.run_id) else { return };
        let (old_text, old_title, had_ended) = match state.nodes.remove(&node.id) {
            Some(old) => {
                node.output = node.output.or(old.output);
                (old.text, old.title, old.status.is_finished())
            }
            None => (None, None, false),
        };
        node.text = node.text.or_else(|| old_text.clone());
        node.title = node.title.or_else(|| old_title.clone());
        let text = node.text.as_deref().unwrap_or_default();
        let mut is_new = || state.seen.insert(node.id.clone()) || node.title != old_title;
        self.entries.extend(match node.kind {
            NodeKind::Reasoning => text_after(text, old_text.map_or(0, |old| old.len()))
                .map(|text| Entry::Reasoning { id: node.id.clone(), text }),
            NodeKind::Plan => {
                let old: HashSet<_> = old_text.iter().flat_map(|text| text.lines()).collect();
                let changed: Vec<_> = text.lines().filter(|line| !old.contains(line)).collect();
                (!changed.is_empty()).then(|| Entry::Plan(changed.join("\n")))
            }
            NodeKind::Notice if node.text != old_text => Some(Entry::Notice(text.into())),
            NodeKind::Task if !had_ended => is_new().then(|| Entry::Task(node.clone())),
            NodeKind::ToolCall if !had_ended => {
                Some(Entry::ToolCall { is_new: is_new(), node: node.clone() })
            }
            _ => None,
        });
        state.nodes.insert(node.id.clone(), node);
    }
}

/// Adds streamed text to the message or the node `id`, if the projection has it.
pub fn append_to_projection(projection: &mut Projection, id: &str, text: &str) {
    if let Some(message) = projection.messages.iter_mut().rfind(|message| message.id == id) {
        message.text += text;
    } else if let Some(node) = projection.nodes.iter_mut().rfind(|node| node.id == id) {
        append(node, text);
    }
}

fn append(node: &mut Node, text: &str) {
    let field = if node.kind == NodeKind::Reasoning { &mut node.text } else { &mut node.output };
    field.get_or_insert_default().push_str(text);
}

fn text_after(text: &str, offset: usize) -> Option<String> {
    text.get(offset..).filter(|new| !new.is_empty()).map(String::from)
}
