//! The trees of threads, and the search of their messages.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use maud::{Markup, html};
use rouse_api::method::{ListThreads, SearchMessages, ThreadSummary};
use rouse_api::{Role, ThreadState};

use super::context::Context;
use super::error::Result;
use super::text::{address, plural, spend, visible};
use super::ui::{self, Screen, State, icon};

const ROWS_PER_PAGE: usize = 60;
/// Deeper threads are drawn at this depth.
const MAX_INDENT: usize = 4;

pub fn screen(cx: &mut Context) -> Result<Markup> {
    let query = cx.param::<String>("q").filter(|query| !query.trim().is_empty());
    let is_archive = cx.param::<String>("archived").is_some();
    let mut screen = Screen::new("threads", "Threads");
    screen.actions = html! { a.button.primary href="/new/thread" { (icon("plus")) "New thread" } };
    let links =
        [("Open", "/threads", !is_archive), ("Archived", "/threads?archived=1", is_archive)];
    screen.tabs = ui::tabs(
        "Threads",
        links.map(|(text, link, is)| (text, link.into(), is && query.is_none())),
    );
    let body = match &query {
        Some(query) => {
            // A search reads every message.
            (screen.pace_ms, screen.poll_ms) = (10_000, 60_000);
            matches(cx, query)?
        }
        None => list(cx, is_archive)?,
    };
    Ok(screen.render(html! {
        div.page {
            form.search role="search" action="/threads" {
                (icon("search"))
                input type="search" name="q" value=[&query] aria-label="Search all messages"
                    placeholder="Search all messages" autocomplete="off";
            }
            (body)
        }
    }))
}

fn list(cx: &mut Context, is_archive: bool) -> Result<Markup> {
    let mut threads =
        cx.threads(ListThreads { include_archived: Some(is_archive), ..ListThreads::default() })?;
    threads.retain(|it| it.thread.archived_at.is_some() == is_archive);
    let base = if is_archive { "/threads?archived=1&" } else { "/threads?" };
    let shown = in_order(&threads).into_iter().skip(cx.page() * ROWS_PER_PAGE).take(ROWS_PER_PAGE);
    Ok(html! {
        @if !threads.is_empty() {
            div.rows { @for (depth, summary) in shown { (row(cx, summary, depth, "threads")) } }
            (ui::pager(base, cx.page(), ROWS_PER_PAGE, threads.len()))
        } @else if is_archive {
            (ui::empty("archive", "Nothing is archived", html! { p { "The thread of a job comes here once it has landed." } }))
        } @else {
            (ui::empty("threads", "No threads yet", html! {
                p { "A thread is a conversation with one agent. It goes on while you are away." }
                a.button.primary href="/new/thread" { "Start a thread" }
            }))
        }
    })
}

/// Each thread after its parent, with its depth. Busy trees come first, and then the newer.
pub fn in_order(threads: &[ThreadSummary]) -> Vec<(usize, &ThreadSummary)> {
    let ids: HashSet<_> = threads.iter().map(|it| it.thread.id.as_str()).collect();
    let mut children: HashMap<Option<&str>, Vec<&ThreadSummary>> = HashMap::new();
    for summary in threads {
        let parent = summary.thread.parent_thread_id.as_deref().filter(|id| ids.contains(id));
        children.entry(parent).or_default().push(summary);
    }
    let mut stack = Vec::from_iter(children.remove(&None).into_iter().flatten().map(|it| (0, it)));
    stack.sort_by_key(|(_, it)| Reverse(it.state == ThreadState::Idle));
    let mut ordered = Vec::new();
    while let Some((depth, summary)) = stack.pop() {
        let own = children.remove(&Some(summary.thread.id.as_str())).unwrap_or_default();
        stack.extend(own.into_iter().rev().map(|child| (depth + 1, child)));
        ordered.push((depth.min(MAX_INDENT), summary));
    }
    ordered
}

pub fn row(cx: &Context, summary: &ThreadSummary, depth: usize, screen: &str) -> Markup {
    let thread = &summary.thread;
    html! {
        a.row href=(address(screen, &thread.id)) data-key=(thread.id) data-depth=(depth) data-row {
            (State::of_thread(summary).mark())
            span.grow {
                strong { (thread.title.as_ref().unwrap_or(&thread.name)) }
                @if let Some(last) = &summary.last { span.why.clipped { (visible(&last.replace("**", ""))) } }
                span.meta {
                    @if thread.title.is_some() { span { (thread.name) } }
                    span { (thread.model_selection) }
                    @if summary.queued > 0 { span { (summary.queued) " queued" } }
                    @if let Some(spent) = spend(thread.cost_usd, thread.tokens, thread.unpriced_tokens) { span { (spent) } }
                }
            }
            (cx.relative(thread.created_at))
        }
    }
}

fn matches(cx: &mut Context, query: &str) -> Result<Markup> {
    let found = cx.call(&SearchMessages { query: query.into(), limit: Some(100) })?;
    Ok(html! {
        @if found.matches.is_empty() {
            (ui::empty("search", "No message has these words", html! { p { "Try fewer words, or a part of one." } }))
        } @else {
            p.muted {
                (plural(found.total, "message"))
                @if found.total > found.matches.len() as u64 { ", of which these are the latest" }
            }
            div.rows {
                @for found in &found.matches {
                    a.row href={ (address("threads", &found.thread_id)) "/turns/" (found.turn) } data-row {
                        span.grow {
                            span.meta {
                                strong { (found.name) }
                                span { "turn " (found.turn) }
                                span { @if found.role == Role::User { "to the agent" } @else { "from the agent" } }
                            }
                            span { (found.excerpt) }
                        }
                        (cx.relative(found.created_at))
                    }
                }
            }
        }
    })
}
