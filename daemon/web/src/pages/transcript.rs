//! Draws one turn: the prompt, the agent's words, its plan, and its tool calls folded up.

use maud::{Markup, html};
use rouse_api::method::Projection;
use rouse_api::{
    AttemptReason, Message, Node, NodeKind, RequestStatus, Role, Run, RuntimeRequest, Status,
};

use super::context::Context;
use super::text::{address, clip, duration, plural, prose, spend, visible};
use super::ui::{self, State, icon};
use super::{diff, markdown, requests};

/// A brief turn shows its prompt and this many of its last entries.
const BRIEF_ENTRIES: usize = 60;
const BRIEF_MESSAGE_BYTES: usize = 64 << 10;
const BRIEF_TOOL_BYTES: usize = 2 << 10;
const ENTRIES_PER_PAGE: usize = 200;
/// More steps than this in a row are folded into one line.
const MAX_LOOSE_STEPS: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    /// Long parts are cut, with a link to the whole turn.
    Brief,
    Whole,
}

#[derive(Clone, Copy)]
enum Entry<'a> {
    Message(&'a Message),
    Node(&'a Node),
    Request(&'a RuntimeRequest),
    Attempt(AttemptReason),
}

impl Entry<'_> {
    fn is_step(self) -> bool {
        match self {
            Self::Node(node) => matches!(node.kind, NodeKind::ToolCall | NodeKind::Reasoning),
            Self::Request(_) => true,
            Self::Message(_) | Self::Attempt(_) => false,
        }
    }
}

fn entries<'a>(projection: &'a Projection, run: &Run) -> Vec<(u32, Entry<'a>)> {
    let mut all = Vec::new();
    let messages = projection.messages.iter().filter(|it| it.run_id == run.id);
    all.extend(messages.map(|it| (it.index, Entry::Message(it))));
    let nodes =
        projection.nodes.iter().filter(|it| it.run_id == run.id && it.kind != NodeKind::Turn);
    all.extend(nodes.map(|it| (it.index, Entry::Node(it))));
    // Those that still wait are shown below the transcript, with their buttons.
    let settled =
        projection.runtime_requests.iter().filter(|it| it.status != RequestStatus::Pending);
    all.extend(settled.filter(|it| it.run_id == run.id).map(|it| (it.index, Entry::Request(it))));
    let attempts = projection.attempts.iter().filter(|it| it.run_id == run.id);
    all.extend(attempts.filter_map(|it| Some((it.after_index?, Entry::Attempt(it.reason)))));
    all.sort_by_key(|&(index, _)| index);
    all
}

pub fn turn(cx: &Context, projection: &Projection, run: &Run, detail: Detail) -> Markup {
    let thread_link = address("threads", &projection.thread.id);
    let link = format!("{thread_link}/turns/{}", run.ordinal);
    let (all, painter) = (entries(projection, run), Painter { projection, link: &link, detail });
    let is_live = run.status.is_active();
    let stream = (is_live && detail == Detail::Brief).then(|| format!("{thread_link}/live"));
    let left_out = all.len().saturating_sub(BRIEF_ENTRIES + 1);
    html! {
        article.turn data-key=(run.id) data-stream=[stream] aria-label={ "Turn " (run.ordinal) } {
            @if detail == Detail::Whole {
                (painter.entries(all.chunks(ENTRIES_PER_PAGE).nth(cx.page()).unwrap_or_default()))
                (ui::pager(&format!("{link}?"), cx.page(), ENTRIES_PER_PAGE, all.len()))
            } @else if left_out > 0 {
                (painter.entries(&all[..1]))
                a.more href=(link) { (plural(left_out, "earlier step")) }
                (painter.entries(&all[left_out + 1..]))
            } @else { (painter.entries(&all)) }
            @if let Some(failure) = &run.failure { p.callout.red { span { (prose(&failure.message)) } } }
            footer.meta data-key="footer" {
                @if is_live { span.mark.blue { (icon("spinner")) } }
                a href=(link) { "Turn " (run.ordinal) }
                @if run.status != Status::Completed { span { (run.status) } }
                span { (cx.clock(run.started_at.unwrap_or(run.created_at))) }
                @if let Some((start, end)) = run.started_at.zip(run.completed_at) {
                    span { (duration(end.0.saturating_sub(start.0))) }
                }
                @if let Some(spent) = run.usage.and_then(|it| spend(it.cost_usd, it.tokens(), 0)) { span { (spent) } }
            }
        }
    }
}

struct Painter<'a> {
    projection: &'a Projection,
    /// The address of the whole turn.
    link: &'a str,
    detail: Detail,
}

impl Painter<'_> {
    fn entries(&self, entries: &[(u32, Entry)]) -> Markup {
        html! {
            @for group in entries.chunk_by(|a, b| a.1.is_step() && b.1.is_step()) {
                @if group[0].1.is_step() { (self.steps(group)) } @else { (self.entry(group[0].1)) }
            }
        }
    }

    /// The last steps stay in sight, since they say what the agent is doing.
    fn steps(&self, group: &[(u32, Entry)]) -> Markup {
        let folds = self.detail == Detail::Brief && group.len() > MAX_LOOSE_STEPS;
        let (folded, loose) = group.split_at(if folds { group.len() - 2 } else { 0 });
        html! {
            div.steps data-key={ "steps-" (group[0].0) } {
                @if folds {
                    details.fold data-key="fold" {
                        summary { span.mark.grey { (icon("chevron")) } (plural(folded.len(), "step")) }
                        @for (_, entry) in folded { (self.entry(*entry)) }
                    }
                }
                @for (_, entry) in loose { (self.entry(*entry)) }
            }
        }
    }

    fn entry(&self, entry: Entry) -> Markup {
        match entry {
            Entry::Message(message) => self.message(message),
            Entry::Node(node) => self.node(node),
            Entry::Request(request) => html! {
                details.step data-key=(request.id) {
                    summary {
                        span.mark.grey { (icon("policies")) }
                        span.clipped { (requests::verdict(request)) ": " (visible(clip(&request.title, 200).0)) }
                    }
                    (self.cut(request.command.as_ref().unwrap_or(&request.title), BRIEF_TOOL_BYTES, output))
                    @if let Some(reason) = &request.reason { p.muted { (prose(reason)) } }
                }
            },
            Entry::Attempt(reason) => notice(match reason {
                AttemptReason::Restart => "Restarted with a new message.",
                AttemptReason::Recovery => "Continued after the daemon restarted.",
                AttemptReason::UsageLimit => "Continued after a usage limit.",
                _ => "Tried again.",
            }),
        }
    }

    fn message(&self, message: &Message) -> Markup {
        let text = |draw| self.cut(&message.text, BRIEF_MESSAGE_BYTES, draw);
        let sender = match message.created_by.as_str() {
            _ if message.delegated_completion.is_some() => Some("Results of its tasks"),
            "system" => Some("From Rouse"),
            "agent" => Some("From an agent"),
            _ => None,
        };
        html! {
            @if message.role == Role::User {
                div.prompt.relayed[sender.is_some()] data-key=(message.id) {
                    @if let Some(sender) = sender { p.sender { (sender) } } @else { span.unseen { "You: " } }
                    (text(markdown::render))
                    @for file in &message.attachments { span.tag { (icon("clip")) (visible(&file.name)) } " " }
                }
            } @else { div.answer data-key=(message.id) { (text(markdown::render)) } }
        }
    }

    fn node(&self, node: &Node) -> Markup {
        let text = node.text.as_deref().unwrap_or_default();
        let title = node.title.as_deref().unwrap_or("Tool");
        let task = self.projection.tasks.iter().find(|it| Some(&it.id) == node.task_id.as_ref());
        html! {
            @match node.kind {
                NodeKind::Plan => (plan(&node.id, text)),
                NodeKind::Reasoning => details.step data-key=(node.id) {
                    summary { span.mark.grey { (icon("thought")) } span.clipped { (clip(text, 200).0) } }
                    (self.cut(text, BRIEF_TOOL_BYTES, markdown::render))
                },
                NodeKind::ToolCall => details.step data-key=(node.id) {
                    summary { (State::of_step(node.status).mark()) code.clipped { (visible(title)) } }
                    @if let Some(patch) = &node.diff { (self.cut(patch, 2 * BRIEF_TOOL_BYTES, diff::plain)) }
                    @else if let Some(input) = &node.input { (self.cut(input, BRIEF_TOOL_BYTES, output)) }
                    @if let Some(text) = &node.output { (self.cut(text, BRIEF_TOOL_BYTES, output)) }
                },
                NodeKind::Task => {
                    a.task data-key=(node.id) href=[task.map(|it| address("threads", &it.child_thread_id))] {
                        (State::of_step(node.status).mark())
                        span.muted { "Delegated" } span.clipped { (node.title.as_deref().unwrap_or("a task")) }
                    }
                },
                _ => (notice(text)),
            }
        }
    }

    fn cut(&self, text: &str, bytes: usize, draw: fn(&str) -> Markup) -> Markup {
        let (start, is_cut) =
            clip(text, if self.detail == Detail::Brief { bytes } else { usize::MAX });
        html! { (draw(start)) @if is_cut { a.more href=(self.link) { "Cut short. See the whole turn" } } }
    }
}

fn output(text: &str) -> Markup {
    html! { pre.output tabindex="0" { (visible(&text.replace("\r\n", "\n"))) } }
}

fn notice(text: &str) -> Markup {
    html! { p.notice { (icon("alert")) span { (prose(text)) } } }
}

/// The daemon writes each step as `[x] TEXT`.
fn plan(id: &str, text: &str) -> Markup {
    html! {
        ol.plan data-key=(id) aria-label="Plan" {
            @for line in text.lines() {
                @let (state, step) = match line.split_at_checked(4) {
                    Some(("[x] ", step)) => (State { label: "Done", symbol: "done", tone: "green" }, step),
                    Some(("[>] ", step)) => (State { label: "Under way", symbol: "half", tone: "blue" }, step),
                    Some(("[!] ", step)) => (State::of_step(Status::Failed), step),
                    other => {
                        let step = other.filter(|(mark, _)| *mark == "[ ] ").map_or(line, |(_, step)| step);
                        (State { label: "To do", symbol: "circle", tone: "grey" }, step)
                    }
                };
                li { (state.mark()) span { (step) } }
            }
        }
    }
}
