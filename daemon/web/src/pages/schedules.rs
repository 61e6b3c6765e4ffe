//! The schedules, with what came of each one's last firing.

use maud::{Markup, html};
use rouse_api::method::ListSchedules;
use rouse_api::{Command, FiringOutcome, Schedule, ScheduleWhat, ScheduleWhen};

use super::board;
use super::context::Context;
use super::error::Result;
use super::text::{address, capitalized, clip, folder_name, prose, visible};
use super::ui::{self, action, icon};

const MAX_TEXT_BYTES: usize = 600;

pub fn screen(cx: &mut Context) -> Result<Markup> {
    let schedules = cx.call(&ListSchedules {})?.schedules;
    let mut screen = board::frame(true);
    screen.poll_ms = 2_000;
    screen.actions =
        html! { a.button.primary href="/new/schedule" { (icon("plus")) "New schedule" } };
    Ok(screen.render(html! {
        div.page {
            @if schedules.is_empty() {
                (ui::empty("clock", "No schedules yet", html! {
                    p { "A schedule adds a job, imports a backlog or sends a message at set times." }
                    a.button.primary href="/new/schedule" { "Add a schedule" }
                }))
            }
            @for schedule in &schedules { (card(cx, schedule)) }
        }
    }))
}

fn card(cx: &Context, schedule: &Schedule) -> Markup {
    let name = || schedule.name.clone();
    let excerpt = |text: &str| {
        let (start, is_cut) = clip(text, MAX_TEXT_BYTES);
        html! { (start) @if is_cut { "…" } }
    };
    html! {
        article.card data-key=(schedule.name) {
            header {
                span.badge.violet { (icon("clock")) }
                h2.name.grow { (schedule.name) }
                @match schedule.next_at {
                    _ if schedule.paused => span.pill.amber { "Paused" },
                    Some(at) => (cx.relative(at)),
                    None => span.muted { "Will not fire again" },
                }
            }
            @match &schedule.what {
                ScheduleWhat::Job { job } => p { "Adds a job: " (excerpt(&job.prompt)) },
                ScheduleWhat::Send { thread_id, text } => p {
                    "Sends " a href=(address("threads", thread_id)) { "a thread" } ": " (excerpt(text))
                },
                ScheduleWhat::Import { line } => p { "Imports the output of " code { (visible(line)) } },
            }
            div.meta {
                span { (when(cx, &schedule.when)) }
                span { (folder_name(&schedule.project_id)) }
                @if let Some(line) = &schedule.r#if { span { "if " code { (visible(line)) } } }
            }
            @if let Some(last) = &schedule.last {
                p.muted.bad[last.outcome == FiringOutcome::Failed] {
                    (capitalized(last.outcome.as_str())) " " (cx.relative(last.at)) ": " (prose(&last.summary))
                }
            }
            div.actions {
                (action("Run now", "Started.", Command::RunSchedule { name: name() }))
                @if schedule.paused { (action("Resume", "Resumed.", Command::ResumeSchedule { name: name() })) }
                @else { (action("Pause", "Paused.", Command::PauseSchedule { name: name() })) }
                (action("Remove", "Removed.", Command::RemoveSchedule { name: name() }).quiet()
                    .confirm(format!("Remove {}? The jobs that it added stay.", schedule.name)))
            }
        }
    }
}

fn when(cx: &Context, when: &ScheduleWhen) -> Markup {
    html! {
        @match when {
            ScheduleWhen::Cron { line, tz } => { code { (line) } @if let Some(zone) = tz { " " (zone) } },
            ScheduleWhen::Every { ms } => {
                @let interval = jiff::SignedDuration::from_millis((*ms).try_into().unwrap_or(i64::MAX));
                (format!("Every {interval:#}"))
            },
            ScheduleWhen::At { time } => { "At " (cx.clock(*time)) },
        }
    }
}
