//! One thread: its latest turns, its queue and the box to write in.

use maud::{Markup, html};
use rouse_api::method::{GetThreadProjection, Projection};
use rouse_api::{Command, Message, Thread, ThreadState};
use rouse_client::transcript::turns;

use super::context::Context;
use super::error::{Error, Result};
use super::subject::{Subject, Tab};
use super::text::{address, clip, standing};
use super::threads;
use super::transcript::{Detail, turn};
use super::ui::{self, State, action, hidden, icon};

/// The finished turns on one page.
const TURNS: u32 = 10;
const MAX_QUEUED: usize = 20;
const MAX_QUEUED_BYTES: u32 = 256 << 10;
const MAX_TREE_ROWS: usize = 100;

/// The unfinished runs, or with `before` none of them, and `limit` finished ones.
pub fn project(
    cx: &mut Context,
    thread: &Thread,
    limit: u32,
    before: Option<u32>,
) -> Result<Projection> {
    let query = cx.daemon.projection_query(&thread.id, limit);
    let (cursor, max_queued_bytes) = (before.map(|it| it.to_string()), Some(MAX_QUEUED_BYTES));
    cx.call(&GetThreadProjection { cursor, max_queued_bytes, ..query })
}

pub fn screen(cx: &mut Context, reference: &str) -> Result<Markup> {
    let (subject, thread) = Subject::of_thread(cx, reference)?;
    let before = cx.param("before");
    let projection = project(cx, &thread, TURNS, before)?;
    let requests = subject.requests(cx)?;
    let (link, runs) = (address("threads", &thread.id), turns(&projection));
    let waits = subject.own.as_ref().filter(|it| {
        !matches!(
            it.state,
            ThreadState::Idle | ThreadState::Running | ThreadState::WaitingForApproval
        )
    });
    let mut screen = subject.screen(Tab::Transcript);
    screen.pace_ms = 0;
    Ok(screen.render(html! {
        div.split {
            div.page.conversation data-follow data-queue=[before.is_none().then_some(&thread.id)] {
                div.transcript {
                    @if let Some(cursor) = &projection.next_cursor {
                        a.button.centred href={ (link) "?before=" (cursor) } { "Earlier turns" }
                    }
                    @for run in &runs { (turn(cx, &projection, run, Detail::Brief)) }
                    @if projection.runs.is_empty() && before.is_none() {
                        (ui::empty("threads", "No turns yet", html! { p { "Write the first message below." } }))
                    }
                    @if let Some(before) = before {
                        @let later = u32::saturating_add(before, TURNS);
                        div.pager {
                            a.button href={ (link) "?before=" (later) } { "Later turns" }
                            a.button href=(link) { "Latest turns" }
                        }
                    }
                    (requests)
                    @if let Some(own) = waits {
                        div class={ "callout " (State::of_thread(own).tone) } data-key="standing" {
                            p.grow { (standing(&thread.name, &own.summary)) }
                            @if let Some(release) = subject.release() { div.actions { (release) } }
                        }
                    }
                    (queue(&projection))
                }
                (composer(&thread, runs.iter().any(|run| run.status.is_active())))
            }
            (rail(&subject, &thread))
        }
    }))
}

/// The live turn alone, which the script fetches each time that the agent says more.
pub fn live_turn(cx: &mut Context, reference: &str) -> Result<Markup> {
    let thread = cx.thread(reference)?;
    let projection = project(cx, &thread, 0, None)?;
    let run = projection.runs.iter().find(|run| run.status.is_active());
    Ok(run.map(|run| turn(cx, &projection, run, Detail::Brief)).unwrap_or_default())
}

/// One turn, with nothing left out.
pub fn one_turn(cx: &mut Context, reference: &str, number: &str) -> Result<Markup> {
    let number: u32 = number.parse().map_err(|_| Error::not_found())?;
    let (subject, thread) = Subject::of_thread(cx, reference)?;
    let mut projection = project(cx, &thread, 0, None)?;
    if projection.runs.iter().all(|run| run.ordinal != number) {
        projection = project(cx, &thread, 1, Some(number.saturating_add(1)))?;
    }
    let run =
        projection.runs.iter().find(|run| run.ordinal == number).ok_or_else(Error::not_found)?;
    let link = address("threads", &thread.id);
    let fork = html! {
        form.action data-do="fork" {
            (hidden("thread", &thread.id)) (hidden("run", &run.id))
            button.button { (icon("fork")) "Fork from here" }
        }
    };
    Ok(subject.screen(Tab::Transcript).render(html! {
        div.page.transcript {
            div.actions {
                @if number > 1 { a.button href={ (link) "?before=" (number) } { "Earlier turns" } }
                a.button href=(link) { "Latest turns" }
                @if run.status.is_finished() { (fork) }
            }
            (turn(cx, &projection, run, Detail::Whole))
        }
    }))
}

fn queue(projection: &Projection) -> Markup {
    let order = &projection.delivery_order;
    let prompt =
        |id: &String| projection.messages.iter().find(|it| it.run_id == *id && it.index == 0);
    let entries = html! {
        @for (place, message) in order.iter().take(MAX_QUEUED).filter_map(prompt).enumerate() {
            (queued(projection, message, place))
        }
        @if order.len() > MAX_QUEUED { p.muted { "And " (order.len() - MAX_QUEUED) " more." } }
    };
    html! { @if !order.is_empty() { (ui::section("Queue", Some(order.len() as u64), entries)) } }
}

fn queued(projection: &Projection, message: &Message, place: usize) -> Markup {
    let (thread_id, run_id) = (|| projection.thread.id.clone(), || message.run_id.clone());
    let live = projection.runs.iter().find(|run| run.status.is_active()).map(|run| run.id.clone());
    let (start, is_cut) = clip(&message.text, 400);
    let is_plain = message.delegated_completion.is_none();
    html! {
        article.card.queued data-key=(message.run_id) {
            p.plain { (start) @if is_cut { "…" } }
            div.actions {
                @if is_plain && live.is_some() {
                    (action("Steer now", "Sent.", Command::PromoteToSteer { thread_id: thread_id(), queued_run_id: run_id(), target_run_id: live }).quiet())
                }
                @if is_plain && place > 0 {
                    @let before_run_id = projection.delivery_order.get(place - 1).cloned();
                    (action("Move up", "Moved.", Command::Reorder { thread_id: thread_id(), run_id: run_id(), before_run_id }).quiet())
                }
                (action("Remove", "Removed.", Command::CancelQueued { thread_id: thread_id(), run_id: run_id() }).quiet())
                @if is_plain && message.omitted_bytes.is_none() {
                    details.edit {
                        summary.button.quiet { "Edit" }
                        form.stack data-do="edit" data-draft={ "edit:" (thread_id()) ":" (message.run_id) } {
                            (hidden("thread", thread_id())) (hidden("run", run_id()))
                            textarea name="text" aria-label="Queued message" required { "\n" (message.text) }
                            (ui::form_error())
                            div.actions { button.button { "Save" } }
                        }
                    }
                }
            }
        }
    }
}

pub fn composer(thread: &Thread, is_live: bool) -> Markup {
    if thread.archived_at.is_some() {
        return html! {
            div.callout.grey data-key="archived" {
                p.grow { "This thread is archived, and takes no messages." }
                (action("Unarchive", "Unarchived.", Command::Unarchive { thread_id: thread.id.clone() }))
            }
        };
    }
    html! {
        div.dock data-key="composer" {
            form.composer data-do="send" data-draft={ "send:" (thread.id) } {
                (hidden("thread", &thread.id))
                textarea name="text" rows="1" required aria-label="Message" placeholder={ "Message " (thread.name) } {}
                (ui::form_error())
                div.actions {
                    label.button.quiet.attach title="Attach files" {
                        (icon("clip")) input type="file" name="files" multiple aria-label="Attach files";
                    }
                    span.files.grow.clipped data-keep {}
                    button.button.primary data-key="send" { @if is_live { "Queue" } @else { "Send" } }
                    @if is_live {
                        button.button name="steer" value="yes" title="Join the live turn" { "Steer" }
                    }
                }
            }
        }
    }
}

fn rail(subject: &Subject, thread: &Thread) -> Markup {
    html! {
        aside.rail.optional aria-label="Properties" {
            dl {
                dt { "Agent" } dd { (thread.model_selection) }
                dt { "Mode" } dd { (thread.runtime_mode) }
                dt { "Project" } dd { (thread.project_id) }
                @if let Some(branch) = &thread.branch { dt { "Branch" } dd { code { (branch) } } }
            }
            @if subject.tree.len() > 1 {
                nav.tree aria-label="Tree" {
                    h2 { "Tree" }
                    @for (depth, summary) in threads::in_order(&subject.tree).into_iter().take(MAX_TREE_ROWS) {
                        @let other = &summary.thread;
                        a href=(address("threads", &other.id)) data-depth=(depth)
                            aria-current=[(other.id == thread.id).then_some("page")] {
                            (State::of_thread(summary).mark())
                            span.clipped { (other.title.as_ref().unwrap_or(&other.name)) }
                        }
                    }
                }
            }
        }
    }
}
