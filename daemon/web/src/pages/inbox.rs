//! The inbox: all that waits for a person, with the means to settle it.

use maud::{Markup, html};
use rouse_api::method::{
    Attention, GetJob, GetReport, GetStatus, ListRuntimeRequests, ThreadSummary,
};
use rouse_api::{Command, HoldReason, JobState, RuntimeRequest, ThreadState};
use rouse_client::tree_of;

use super::context::Context;
use super::error::Result;
use super::text::{address, folder_name, prose, standing};
use super::ui::{self, Screen, State, action, hidden, icon};
use super::{job, requests};

/// The most requests that are shown at once.
const MAX_REQUESTS: usize = 30;
const MAX_OTHERS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
enum Group {
    Review,
    Held,
    Failed,
}

fn gather(cx: &mut Context) -> Result<(Vec<RuntimeRequest>, Vec<Attention>)> {
    let requests = cx.call(&ListRuntimeRequests {})?.runtime_requests;
    let query = GetReport { only_needs_person: Some(true), ..GetReport::default() };
    let mut others = cx.call(&query)?.needs_person;
    // A job or a thread that waits for an answer is here already, as its request.
    others.retain(|it| !it.hint.as_ref().is_some_and(|hint| hint.starts_with("rouse approve ")));
    Ok((requests, others))
}

/// The number on the navigation's badge.
pub fn count(cx: &mut Context) -> Result<Markup> {
    let (requests, others) = gather(cx)?;
    Ok(html! { (requests.len() + others.len()) })
}

pub fn screen(cx: &mut Context) -> Result<Markup> {
    let (requests, others) = gather(cx)?;
    let status = cx.call(&GetStatus {})?;
    let mut asked = Vec::new();
    for request in requests.iter().take(MAX_REQUESTS) {
        let thread = unless_gone(cx.thread(&request.thread_id))?;
        asked.extend(thread.map(|thread| requests::pending(cx, &thread, request)));
    }
    let mut cards = Vec::new();
    for attention in others.iter().take(MAX_OTHERS) {
        cards.extend(unless_gone(card(cx, attention))?);
    }
    let total = requests.len() + others.len();
    let left_out = total - asked.len() - cards.len();
    let groups = [(Group::Review, "To review"), (Group::Held, "Held"), (Group::Failed, "Failed")];

    let mut screen = Screen::new("inbox", "Inbox");
    screen.actions = html! { a.button href="/new/job" { (icon("plus")) "New job" } };
    Ok(screen.render(html! {
        div.page {
            @for (what, error) in [("The config was refused", &status.config_error), ("Nothing can be saved", &status.store_error)] {
                @if let Some(error) = error { p.callout.red { strong { (what) ": " } (prose(error)) } }
            }
            @if total == 0 {
                (ui::empty("sunrise", "Nothing needs you", html! {
                    p { "Requests, questions, jobs to review and failures arrive here. Give an agent something to do, or see what happened overnight." }
                    div.actions {
                        a.button.primary href="/new/job" { "Add a job" }
                        a.button href="/report" { "Read the report" }
                    }
                }))
            }
            @if !asked.is_empty() {
                (ui::section("Requests", Some(requests.len() as u64), html! { @for card in &asked { (card) } }))
            }
            @for (group, title) in groups {
                @let own = Vec::from_iter(cards.iter().filter(|(it, _)| *it == group));
                @if !own.is_empty() {
                    (ui::section(title, Some(own.len() as u64), html! { @for (_, card) in own { (card) } }))
                }
            }
            @if left_out > 0 { p.muted { (left_out) " more will appear as you settle these." } }
        }
    }))
}

/// One thing that was deleted between two reads must not take the whole inbox with it.
fn unless_gone<T>(result: Result<T>) -> Result<Option<T>> {
    result.map(Some).or_else(|error| if error.status == 404 { Ok(None) } else { Err(error) })
}

fn card(cx: &mut Context, attention: &Attention) -> Result<(Group, Markup)> {
    let name = attention.name.clone();
    let (group, title, link, actions) = match attention.kind.as_str() {
        "job" => return job_card(cx, attention),
        "thread" => {
            let thread = cx.thread(&name)?;
            let (title, link) = (thread.title.clone(), address("threads", &thread.id));
            let (group, actions) = match release(&cx.threads(tree_of(&thread))?) {
                Some(actions) => (Group::Held, actions),
                None => (
                    Group::Failed,
                    html! {
                        (action("Retry", "Sent again.", Command::Retry { thread_id: thread.id.clone() }).primary())
                        (action("Archive", "Archived.", Command::Archive { thread_id: thread.id }))
                    },
                ),
            };
            (group, title.unwrap_or(name), link, actions)
        }
        "project" => {
            let title = format!("{} is paused", folder_name(&name));
            let resume = action("Resume", "Resumed.", Command::ResumeJobs { project_id: name });
            (Group::Held, title, "/jobs".into(), html! { (resume.primary()) })
        }
        _ => {
            let run = action("Run again", "Started.", Command::RunSchedule { name: name.clone() });
            (Group::Failed, name, "/schedules".into(), html! { (run.primary()) })
        }
    };
    Ok((
        group,
        frame(group, attention, html! { a.name.grow href=(link) { (title) } }, html! {}, actions),
    ))
}

fn job_card(cx: &mut Context, attention: &Attention) -> Result<(Group, Markup)> {
    let details = cx.call(&GetJob { job_id: attention.name.clone() })?;
    let job = &details.job;
    let group = match job.state {
        JobState::WaitingForReview => Group::Review,
        JobState::Working | JobState::Reviewing => Group::Held,
        _ => Group::Failed,
    };
    let worker = match job.state {
        JobState::Reviewing => &job.reviewer_thread_id,
        _ => &job.thread_id,
    };
    let actions = match (group, worker) {
        (Group::Held, Some(id)) => {
            let thread = cx.thread(id)?;
            release(&cx.threads(tree_of(&thread))?).unwrap_or_default()
        }
        (Group::Review, Some(id)) => html! {
            a.button href=(address("changes", id)) { "Review changes" }
            (job::decisions(job))
            (job::cancel(job).quiet())
        },
        _ => job::decisions(job),
    };
    let title = html! {
        a.name.grow href=(address("jobs", &job.id)) { (job.title) }
        (cx.relative(job.updated_at))
    };
    let facts = html! {
        div.meta {
            (job::facts(job))
            @if let Some(check) = &details.last_check { (job::verdict(check).pill()) }
        }
    };
    Ok((group, frame(group, attention, title, facts, actions)))
}

fn frame(
    group: Group,
    attention: &Attention,
    title: Markup,
    facts: Markup,
    actions: Markup,
) -> Markup {
    let State { symbol, tone, .. } = match group {
        Group::Review => State { label: "", symbol: "changes", tone: "violet" },
        Group::Held => State { label: "", symbol: "pause", tone: "amber" },
        Group::Failed => State::of_job(JobState::Failed),
    };
    html! {
        article.card data-key={ (attention.kind) ":" (attention.name) } data-guard {
            header { span class={ "badge " (tone) } { (icon(symbol)) } (title) }
            p.muted { (standing(&attention.name, &attention.summary)) }
            (facts)
            div.actions { (actions) }
        }
    }
}

/// The buttons that lift the hold on a tree, if it has one. The first of `tree` is its top.
pub fn release(tree: &[ThreadSummary]) -> Option<Markup> {
    let is_held = |it: &&ThreadSummary| it.state == ThreadState::Held && it.own_state.is_none();
    let held = tree.iter().filter(is_held).filter_map(|it| Some((&it.thread, it.thread.hold?)));
    let (thread, hold) = held.min_by_key(|(_, hold)| hold.until.is_some())?;
    let resume =
        |label, id: &str| action(label, "Resumed.", Command::Resume { thread_id: id.into() });
    Some(html! {
        @match hold.reason {
            HoldReason::Attached => {},
            HoldReason::Budget => (resume("Grant the budget again", &tree[0].thread.id).primary()),
            HoldReason::RunFailed => {
                (action("Retry", "Sent again.", Command::Retry { thread_id: thread.id.clone() }).primary())
                (resume("Skip and resume", &thread.id))
            },
            HoldReason::ProviderDisabled => {
                form.action data-do="enable" data-key=(thread.model_selection.instance_id) {
                    (hidden("thread", &thread.id))
                    button.button.primary { "Enable " (thread.model_selection.instance_id) }
                }
            },
            _ => (resume("Resume", &thread.id).primary()),
        }
        a.button.quiet href={ (address("threads", &thread.id)) "/settings" } { "Change agent" }
    })
}
