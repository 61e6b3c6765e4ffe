//! The parts that screens share.

use maud::{Markup, PreEscaped, Render, html};
use rouse_api::method::ThreadSummary;
use rouse_api::{Command, JobState, Status, ThreadState};

/// One symbol of the sprite in `index.html`.
pub fn icon(name: &'static str) -> Markup {
    PreEscaped(format!(r##"<svg class="icon" aria-hidden="true"><use href="#i-{name}"/></svg>"##))
}

/// The frame of a screen. Its `data-` attributes tell the script when to fetch it again.
pub struct Screen<'a> {
    /// The entry of the navigation that it belongs to.
    section: &'static str,
    title: &'a str,
    pub subtitle: Markup,
    pub actions: Markup,
    pub tabs: Markup,
    /// Only this thread's words matter to it.
    pub thread_id: Option<&'a str>,
    /// The shortest time between two fetches.
    pub pace_ms: u32,
    /// The longest, since not every change has an event.
    pub poll_ms: u32,
}

impl<'a> Screen<'a> {
    pub fn new(section: &'static str, title: &'a str) -> Self {
        let (subtitle, actions, tabs) = Default::default();
        let (pace_ms, poll_ms) = (150, 10_000);
        Self { section, title, subtitle, actions, tabs, thread_id: None, pace_ms, poll_ms }
    }

    pub fn render(self, body: Markup) -> Markup {
        html! {
            div.screen data-section=(self.section) data-thread=[self.thread_id]
                data-pace=(self.pace_ms) data-poll=(self.poll_ms) {
                header.top {
                    div.heading { h1 tabindex="-1" { (self.title) } div.meta { (self.subtitle) } }
                    div.actions { (self.actions) }
                    (self.tabs)
                }
                (body)
            }
        }
    }
}

/// Links of which one is current.
pub fn tabs<L: Render>(label: &str, links: impl IntoIterator<Item = (L, String, bool)>) -> Markup {
    html! {
        nav.tabs aria-label=(label) {
            @for (text, address, is_current) in links {
                a href=(address) aria-current=[is_current.then_some("page")] { (text) }
            }
        }
    }
}

pub fn empty(symbol: &'static str, title: &str, body: Markup) -> Markup {
    html! { div.empty { div.halo { (icon(symbol)) } h2 { (title) } (body) } }
}

pub fn section(title: &str, count: Option<u64>, body: Markup) -> Markup {
    html! {
        section.section data-key=(title) {
            h2 { (title) @if let Some(count) = count { " " span.count { (count) } } }
            (body)
        }
    }
}

/// Links to the pages around `page`, which counts from 0. `base` ends in `?` or `&`.
pub fn pager(base: &str, page: usize, per_page: usize, total: usize) -> Markup {
    let pages = total.div_ceil(per_page);
    html! {
        @if pages > 1 || page > 0 {
            div.pager {
                @if page > 0 { a.button href={ (base) "page=" (page) } { "Previous" } }
                span { "Page " (page + 1) " of " (pages.max(1)) }
                @if page + 1 < pages { a.button href={ (base) "page=" (page + 2) } { "Next" } }
            }
        }
    }
}

pub fn diffstat(insertions: u64, deletions: u64) -> Markup {
    html! { span.diffstat { span.plus { "+" (insertions) } " " span.minus { "−" (deletions) } } }
}

pub fn hidden(name: &str, value: impl Render) -> Markup {
    html! { input type="hidden" name=(name) value=(value); }
}

/// Where the script says why a form was refused.
pub fn form_error() -> Markup {
    html! { p.error role="alert" data-keep {} }
}

/// A button that sends one command.
pub struct Action {
    label: &'static str,
    command: String,
    done: &'static str,
    style: &'static str,
    confirm: Option<String>,
    /// A thread, and the last of its turns that the page showed.
    seen: Option<(String, String)>,
}

/// `done` is said once the daemon has accepted the command.
pub fn action(label: &'static str, done: &'static str, command: Command) -> Action {
    let command = serde_json::to_string(&command).expect("a command is JSON");
    Action { label, command, done, style: "", confirm: None, seen: None }
}

impl Action {
    pub fn primary(self) -> Self {
        Self { style: "primary", ..self }
    }

    pub fn quiet(self) -> Self {
        Self { style: "quiet", ..self }
    }

    /// The command is refused if the thread has begun a turn after `run_id`.
    pub fn unless_newer(self, thread_id: &str, run_id: &str) -> Self {
        Self { seen: Some((thread_id.into(), run_id.into())), ..self }
    }

    pub fn confirm(self, question: impl Into<String>) -> Self {
        Self { confirm: Some(question.into()), ..self }
    }
}

impl Render for Action {
    fn render(&self) -> Markup {
        // With the command as its key, a button is replaced and never given another meaning.
        let seen = self.seen.as_ref().map_or("", |(_, run_id)| run_id);
        html! {
            form.action data-do="command" data-key={ (self.command) (seen) } data-done=(self.done)
                data-confirm=[&self.confirm] {
                (hidden("command", &self.command))
                @if let Some((thread_id, _)) = &self.seen { (hidden("thread", thread_id)) (hidden("seen", seen)) }
                button class={ "button " (self.style) } { (self.label) }
            }
        }
    }
}

/// How a state looks.
#[derive(Clone, Copy)]
pub struct State {
    pub label: &'static str,
    pub symbol: &'static str,
    pub tone: &'static str,
}

impl State {
    pub fn of_job(state: JobState) -> Self {
        let (label, symbol, tone) = match state {
            JobState::Blocked => ("Blocked", "blocked", "grey"),
            JobState::Ready => ("Ready", "circle", "grey"),
            JobState::Working => ("Working", "half", "blue"),
            JobState::Checking => ("Checking", "most", "violet"),
            JobState::Reviewing => ("Reviewing", "most", "violet"),
            JobState::WaitingForReview => ("Needs review", "dot", "amber"),
            JobState::Landed => ("Landed", "done", "green"),
            JobState::Done => ("Done", "done", "green"),
            JobState::Failed => ("Failed", "failed", "red"),
            JobState::Cancelled => ("Cancelled", "cancelled", "grey"),
            JobState::Unknown => ("Unknown", "circle", "grey"),
        };
        Self { label, symbol, tone }
    }

    pub fn of_thread(summary: &ThreadSummary) -> Self {
        let (label, symbol, tone) = match (summary.state, summary.outcome) {
            _ if summary.thread.archived_at.is_some() => ("Archived", "archive", "grey"),
            (ThreadState::WaitingForApproval, _) => ("Needs you", "dot", "amber"),
            (ThreadState::Running, _) => ("Running", "half", "blue"),
            (ThreadState::Held, _) => ("Held", "pause", "amber"),
            (ThreadState::WaitingForSlot, _) => ("Waiting for a slot", "blocked", "grey"),
            (ThreadState::WaitingForChildren, _) => ("Waiting for tasks", "most", "violet"),
            (_, Some(Status::Failed)) => ("Failed", "failed", "red"),
            (_, Some(Status::Completed)) => ("Idle", "done", "grey"),
            _ => ("Idle", "circle", "grey"),
        };
        Self { label, symbol, tone }
    }

    pub fn of_step(status: Status) -> Self {
        let (label, symbol, tone) = match status {
            Status::Completed => ("Done", "check", "grey"),
            Status::Failed => ("Failed", "failed", "red"),
            Status::Interrupted | Status::Cancelled => ("Stopped", "cancelled", "grey"),
            _ => ("Running", "spinner", "blue"),
        };
        Self { label, symbol, tone }
    }

    /// The symbol alone. A screen reader gets the label.
    pub fn mark(self) -> Markup {
        html! {
            span class={ "mark " (self.tone) } role="img" aria-label=(self.label) title=(self.label) {
                (icon(self.symbol))
            }
        }
    }

    pub fn pill(self) -> Markup {
        html! { span class={ "pill " (self.tone) } { (icon(self.symbol)) (self.label) } }
    }
}
