//! One job: why it is where it is, its check and its history.

use maud::{Markup, html};
use rouse_api::method::{GetBoard, GetJob, JobDetails};
use rouse_api::{Command, Job, JobCheck, JobState, LandMode, PublishState};

use super::context::Context;
use super::error::Result;
use super::markdown;
use super::subject::{Subject, Tab};
use super::text::{address, capitalized, folder_name, plural, spend, standing, visible};
use super::ui::{self, State, action, hidden};

pub fn screen(cx: &mut Context, reference: &str) -> Result<Markup> {
    let details = cx.call(&GetJob { job_id: reference.into() })?;
    let paused = cx.call(&GetBoard { states: Some(Vec::new()), ..GetBoard::default() })?.paused;
    let JobDetails { job, prompt, history, last_check } = &details;
    let subject = Subject::of_job(cx, job.clone())?;
    let requests = subject.requests(cx)?;
    Ok(subject.screen(Tab::Overview).render(html! {
        div.split {
            div.page {
                @if requests.0.is_empty() {
                    div class={ "callout " (State::of_job(job.state).tone) } {
                        p.grow { (standing(&job.name, &job.summary)) }
                        @if let Some(release) = subject.release() { div.actions { (release) } }
                        @if let Some(id) = job.thread_id.as_ref().filter(|_| job.state == JobState::WaitingForReview) {
                            a.button href=(address("changes", id)) { "Review changes" }
                        }
                    }
                }
                (requests)
                (ui::section("Task", None, html! { div.card { (markdown::render(prompt)) } }))
                @if let Some(check) = last_check { (ui::section("Latest check", None, output(cx, check))) }
                @if let Some(id) = job.thread_id.as_ref().filter(|_| job.fixes > 0) {
                    p.muted { "What it was sent back with, such as a failed check's output, is in " a href=(address("threads", id)) { "its transcript" } "." }
                }
                (ui::section("History", None, html! {
                    ol.history {
                        @for entry in history {
                            li {
                                (State::of_job(entry.state).mark())
                                span.grow { (standing(&job.name, &capitalized(&entry.text))) }
                                time datetime=(entry.at) { (cx.clock(entry.at)) }
                            }
                        }
                    }
                }))
            }
            (properties(job, paused.contains(&job.project_id)))
        }
    }))
}

/// What a person can do to move a job on.
pub fn decisions(job: &Job) -> Markup {
    let job_id = || job.id.clone();
    let retry = action("Retry", "Retrying.", Command::RetryJob { job_id: job_id() });
    let land = Command::LandJob { job_id: job_id(), if_updated_at: Some(job.updated_at) };
    let size =
        format!("{}, +{} −{}", plural(job.files_changed, "file"), job.insertions, job.deletions);
    let land = action("Land", "Approved. It lands once its check has passed.", land)
        .confirm(format!("Land all of {} ({size}) on {}?", job.name, job.target));
    let wants_retry = job.hint.as_ref().is_some_and(|hint| hint.starts_with("rouse job retry "));
    html! {
        @match job.state {
            JobState::WaitingForReview if wants_retry => { (retry.primary()) (land) },
            JobState::WaitingForReview => (land.primary()),
            JobState::Failed | JobState::Cancelled => (retry.primary()),
            _ if job.publish == Some(PublishState::Failed) => (retry.primary()),
            _ => {},
        }
        @if let Some(id) = job.thread_id.clone().filter(|_| job.state == JobState::Failed && job.needs_person) {
            (action("Dismiss", "Dismissed.", Command::Archive { thread_id: id }).quiet())
        }
    }
}

pub fn cancel(job: &Job) -> ui::Action {
    action("Cancel job", "Cancelled.", Command::CancelJob { job_id: job.id.clone() })
        .confirm(format!("Cancel {}? Its work is kept, and it can be retried.", job.name))
}

pub fn facts(job: &Job) -> Markup {
    html! {
        span.spare { (job.name) }
        span { span.spare { (folder_name(&job.project_id)) " " } "→ " (job.target) }
        @if job.files_changed > 0 {
            span { (plural(job.files_changed, "file")) " " (ui::diffstat(job.insertions, job.deletions)) }
        }
    }
}

pub fn verdict(check: &JobCheck) -> State {
    match check.passed {
        true => State { label: "Check passed", symbol: "check", tone: "green" },
        false => State { label: "Check failed", symbol: "failed", tone: "red" },
    }
}

fn output(cx: &Context, check: &JobCheck) -> Markup {
    html! {
        div.card {
            header {
                (verdict(check).pill())
                span.grow.muted { (check.status) ", on " code { (format!("{:.10}", check.commit)) } }
                (cx.relative(check.finished_at))
            }
            pre.command data-lang="sh" { code { (visible(&check.command)) } }
            @if !check.output.is_empty() { pre.output tabindex="0" { (visible(&check.output.replace("\r\n", "\n"))) } }
        }
    }
}

fn properties(job: &Job, is_paused: bool) -> Markup {
    let project_id = job.project_id.clone();
    let landing = match job.land {
        LandMode::Auto => "Once its check passes",
        LandMode::Ask => "When you say so",
        LandMode::Branch => "Stays on its branch",
    };
    html! {
        aside.rail aria-label="Properties" {
            dl {
                dt { "Project" } dd { (job.project_id) }
                dt { "Onto" } dd { code { (job.target) } }
                dt { "Lands" } dd { (landing) }
                dt { "Agent" } dd { (job.agent) }
                dt { "Fixes" } dd { (job.fixes) " of " (job.max_fixes) }
                @if !job.after.is_empty() {
                    dt { "After" }
                    dd { @for name in &job.after { a href=(address("jobs", name)) { (name) } " " } }
                }
                @if let Some(id) = &job.reviewer_thread_id {
                    dt { "Review" } dd { a href=(address("threads", id)) { "Read it" } }
                }
                @if let Some(commit) = &job.commit { dt { "Commit" } dd { code { (format!("{commit:.10}")) } } }
                @if let Some(spent) = spend(job.cost_usd, job.tokens, job.unpriced_tokens) {
                    dt { "Spent" } dd { (spent) }
                }
            }
            @if !job.state.is_finished() {
                form.inline data-do="priority" {
                    (hidden("job", &job.id))
                    label { "Priority" input type="number" name="priority" value=(job.priority) required; }
                    button.button { "Set" }
                }
                div.actions {
                    @if is_paused { (action("Resume the project", "Resumed.", Command::ResumeJobs { project_id })) }
                    @else { (action("Pause the project", "Paused. Live work goes on.", Command::PauseJobs { project_id })) }
                    (cancel(job))
                }
            }
        }
    }
}
