//! The board of jobs, and the list of those in one state.

use maud::{Markup, html};
use rouse_api::JobState::{self, *};
use rouse_api::method::{Board, Column, GetBoard};
use rouse_api::{Command, Job};

use super::context::Context;
use super::error::{Error, Result};
use super::job;
use super::text::{address, folder_name, standing};
use super::ui::{self, Screen, State, action, icon};

/// For each state on the board.
const CARDS: u32 = 8;
const ROWS_PER_PAGE: usize = 50;

/// Each lane's title, class, states, and what it says when it is empty.
const LANES: [(&str, &str, &[JobState], &str); 5] = [
    ("Up next", "next", &[Ready, Blocked], "Nothing waits to start."),
    ("Working", "working", &[Working], "No agent is at work."),
    ("Merge queue", "queue", &[Checking, Reviewing], "Nothing is being checked."),
    ("To review", "yours", &[WaitingForReview, Failed], "Nothing to decide."),
    ("Finished", "finished", &[Landed, Done, Cancelled], "Nothing has landed yet."),
];

/// The frame that the board shares with the schedules.
pub fn frame(is_schedules: bool) -> Screen<'static> {
    let mut screen = Screen::new("jobs", "Jobs");
    let links = [("Board", "/jobs", !is_schedules), ("Schedules", "/schedules", is_schedules)];
    screen.tabs = ui::tabs("Jobs", links.map(|(text, link, is)| (text, link.into(), is)));
    screen.actions = html! {
        a.button href="/new/import" { "Import" }
        a.button.primary href="/new/job" { (icon("plus")) "New job" }
    };
    screen
}

pub fn screen(cx: &mut Context) -> Result<Markup> {
    if let Some(state) = cx.param::<String>("state") {
        return list(cx, serde_json::from_value(state.into()).unwrap_or(Unknown));
    }
    let board = cx.call(&GetBoard { limit: Some(CARDS), ..GetBoard::default() })?;
    Ok(frame(false).render(html! {
        div.page.wide {
            @for project in &board.paused {
                div.callout.amber {
                    p.grow { strong { (folder_name(project)) } " is paused, so none of its jobs starts." }
                    (action("Resume", "Resumed.", Command::ResumeJobs { project_id: project.clone() }))
                }
            }
            @if board.columns.iter().all(|column| column.total == 0) {
                (ui::empty("jobs", "No jobs yet", html! {
                    p { "A job is a change that should end up tested and on a branch. Rouse gives it an agent and a worktree, checks the work and lands it." }
                    div.actions {
                        a.button.primary href="/new/job" { "Add a job" }
                        a.button href="/new/import" { "Import a backlog" }
                    }
                }))
            } @else { (lanes(cx, &board)) }
        }
    }))
}

fn lanes(cx: &Context, board: &Board) -> Markup {
    let column = |state: &JobState| board.columns.iter().find(|column| column.state == *state);
    html! {
        div.board {
            @for (title, class, states, vacant) in LANES {
                @let columns = Vec::from_iter(states.iter().filter_map(column));
                @let total: u64 = columns.iter().map(|column| column.total).sum();
                section class={ "lane " (class) } aria-label=(title) {
                    h2 { (State::of_job(states[0]).mark()) (title) " " span.count { (total) } }
                    @if total == 0 { p.vacant { (vacant) } }
                    @for column in columns { (cards(cx, column)) }
                }
            }
        }
    }
}

fn cards(cx: &Context, column: &Column) -> Markup {
    let more = column.total.saturating_sub(column.jobs.len() as u64);
    html! {
        @for (index, job) in column.jobs.iter().enumerate() {
            @let state = State::of_job(job.state);
            @let asks = job.needs_person && !job.state.is_finished();
            a.job href=(address("jobs", &job.id)) data-key=(job.id) data-row {
                span.meta {
                    (state.mark())
                    span.grow.clipped { (job.name) }
                    @if job.state == Checking { span.tag { "#" (index + 1) } }
                    @if job.priority != 0 { span.tag title="Priority" { (format!("P{:+}", job.priority)) } }
                }
                strong { (job.title) }
                @if !job.state.is_success() { span.why.asks[asks] { (standing(&job.name, &job.summary)) } }
                span.meta {
                    span.clipped { (job.agent) }
                    @if job.files_changed > 0 { (ui::diffstat(job.insertions, job.deletions)) }
                    span.end { (cx.relative(job.updated_at)) }
                }
            }
        }
        @if more > 0 {
            a.more href={ "/jobs?state=" (column.state) } {
                (more) " more: " (State::of_job(column.state).label.to_lowercase())
            }
        }
    }
}

fn list(cx: &mut Context, state: JobState) -> Result<Markup> {
    let (offset, limit) = (Some((cx.page() * ROWS_PER_PAGE) as u32), Some(ROWS_PER_PAGE as u32));
    let mut board = cx.call(&GetBoard { states: Some(vec![state]), offset, limit })?;
    let column = board.columns.pop().ok_or_else(Error::not_found)?;
    let rows = html! {
        div.rows { @for job in &column.jobs { (row(cx, job, &address("jobs", &job.id))) } }
        (ui::pager(&format!("/jobs?state={state}&"), cx.page(), ROWS_PER_PAGE, column.total as usize))
    };
    let section = ui::section(State::of_job(state).label, Some(column.total), rows);
    Ok(frame(false).render(html! { div.page { (section) } }))
}

pub fn row(cx: &Context, job: &Job, link: &str) -> Markup {
    html! {
        a.row href=(link) data-key=(job.id) data-row {
            (State::of_job(job.state).mark())
            span.grow {
                strong { (job.title) }
                span.why { (standing(&job.name, &job.summary)) }
                span.meta { (job::facts(job)) }
            }
            (cx.relative(job.updated_at))
        }
    }
}
