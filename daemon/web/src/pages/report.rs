//! The report: what happened when, what it cost, and how near each provider is to its limits.

use jiff::ToSpan;
use maud::{Markup, html};
use rouse_api::method::{
    GetJob, GetReport, GetUsage, LimitWindow, ListProviders, Report, UsageRow,
};
use rouse_api::{Grouping, JobState, Status, Timestamp};

use super::charts::{self, Datum, Span};
use super::context::Context;
use super::error::Result;
use super::text::{address, compact, duration, spend};
use super::thread;
use super::ui::{self, Screen, State};

const HOUR_MS: u64 = 3_600_000;
const PERIODS: [(&str, u64); 3] = [("12 hours", 12), ("24 hours", 24), ("7 days", 168)];
const DAYS: i64 = 14;
/// The most rows of the timeline. Each costs a read.
const MAX_JOBS: usize = 40;
const MAX_THREADS: usize = 10;

/// One row of the timeline.
struct Lane {
    title: String,
    link: String,
    state: State,
    stretches: Vec<(Timestamp, Timestamp, State)>,
}

pub fn screen(cx: &mut Context) -> Result<Markup> {
    let hours = cx.param::<u16>("hours").map_or(24, u64::from);
    let report = cx.call(&GetReport { since_ms: Some(hours * HOUR_MS), ..GetReport::default() })?;
    let time_zone = cx.zone.iana_name().map(String::from);
    let first_day = Timestamp(cx.now.0.saturating_sub(DAYS as u64 * 24 * HOUR_MS));
    let days = cx.call(&GetUsage { since: Some(first_day), by: Some(Grouping::Day), time_zone })?;
    let agents = cx.call(&GetUsage { since: Some(report.since), ..GetUsage::default() })?;
    let (lanes, left_out) = lanes(cx, &report)?;
    let limits = limits(cx, &agents.limit_windows)?;

    let mut screen = Screen::new("report", "Report");
    screen.pace_ms = 2_000;
    let links = PERIODS.map(|(text, it)| (text, format!("/report?hours={it}"), it == hours));
    screen.tabs = ui::tabs("Period", links);
    Ok(screen.render(html! {
        div.page.roomy {
            @if lanes.is_empty() && days.rows.is_empty() {
                (ui::empty("report", "Nothing has happened yet", html! {
                    p { "Add some jobs in the evening. In the morning, this shows what landed and what it cost." }
                    a.button.primary href="/new/job" { "Add a job" }
                }))
            } @else {
                (totals(&report, &agents.rows))
                (ui::section("Timeline", None, timeline(cx, &lanes, report.since, left_out)))
                div.pair {
                    (ui::section("Spend by day", None, html! { div.card { (by_day(cx, &days.rows)) } }))
                    (ui::section("Spend by agent", None, html! { div.card { (by_agent(&agents.rows)) } }))
                }
                (ui::section("Providers' limits", None, html! { div.card { (limits) } }))
            }
        }
    }))
}

fn totals(report: &Report, spent: &[UsageRow]) -> Markup {
    let count =
        |test: fn(JobState) -> bool| report.jobs.iter().filter(|job| test(job.state)).count();
    let cost = spent.iter().filter_map(|row| row.usage.cost_usd).reduce(|a, b| a.plus(b));
    let sum = |of: fn(&UsageRow) -> u64| spent.iter().map(of).fold(0, u64::saturating_add);
    let spent = spend(cost, sum(|it| it.usage.tokens()), sum(|it| it.unpriced_tokens));
    let tiles = [
        ("Landed or done", count(JobState::is_success).to_string(), "/changes"),
        ("Failed", count(|it| it == JobState::Failed).to_string(), "/jobs?state=failed"),
        ("Need you", report.needs_person.len().to_string(), "/"),
        ("Spent", spent.unwrap_or_else(|| "0".into()), "/threads"),
    ];
    html! {
        div.tiles { @for (label, value, link) in tiles { a.tile href=(link) { span { (label) } strong { (value) } } } }
    }
}

/// The latest work in the order in which it began, and how much more there is.
fn lanes(cx: &mut Context, report: &Report) -> Result<(Vec<Lane>, usize)> {
    let mut jobs = Vec::from_iter(report.jobs.iter().filter(|job| job.started_at.is_some()));
    jobs.sort_by_key(|job| job.updated_at);
    let mut lanes = Vec::new();
    for job in jobs.iter().rev().take(MAX_JOBS) {
        let history = cx.call(&GetJob { job_id: job.id.clone() })?.history;
        let ends = history.iter().skip(1).map(|entry| entry.at).chain([cx.now]);
        let stretches = history.iter().zip(ends).filter(|(it, _)| {
            !it.state.is_finished() && !matches!(it.state, JobState::Blocked | JobState::Ready)
        });
        let stretches = stretches.map(|(it, end)| (it.at, end, State::of_job(it.state))).collect();
        let (title, link) = (job.title.clone(), address("jobs", &job.id));
        lanes.push(Lane { title, link, state: State::of_job(job.state), stretches });
    }
    for summary in report.threads.iter().rev().take(MAX_THREADS) {
        let own = &summary.thread;
        let runs = thread::project(cx, own, 20, None)?.runs;
        let stretches = runs.iter().filter_map(|run| {
            let state =
                if run.status == Status::Failed { JobState::Failed } else { JobState::Working };
            Some((run.started_at?, run.completed_at.unwrap_or(cx.now), State::of_job(state)))
        });
        let (title, link) =
            (own.title.as_ref().unwrap_or(&own.name).clone(), address("threads", &own.id));
        lanes.push(Lane {
            title,
            link,
            state: State::of_thread(summary),
            stretches: stretches.collect(),
        });
    }
    let left_out = jobs.len() + report.threads.len() - lanes.len();
    lanes.iter_mut().for_each(|lane| lane.stretches.retain(|&(_, end, _)| end >= report.since));
    lanes.sort_by_key(|lane| lane.stretches.first().map(|&(start, ..)| start));
    Ok((lanes, left_out))
}

fn timeline(cx: &Context, lanes: &[Lane], since: Timestamp, left_out: usize) -> Markup {
    let stretches = || lanes.iter().flat_map(|lane| &lane.stretches);
    let start = stretches().map(|it| it.0).min().unwrap_or(since).max(since).0;
    let length = stretches().map(|it| it.1).max().unwrap_or(cx.now).0.saturating_sub(start).max(1);
    let share = |at: Timestamp| at.0.saturating_sub(start) as f64 / length as f64;
    let span = |&(from, to, state): &(Timestamp, Timestamp, State)| Span {
        from: share(from),
        to: share(to),
        tone: state.tone,
        title: format!(
            "{} from {}, for {}",
            state.label,
            cx.clock(from),
            duration(to.0.saturating_sub(from.0))
        ),
    };
    let format = match length / 60_000 {
        ..10 => "%H:%M:%S",
        10..1_500 => "%H:%M",
        _ => "%a %H:%M",
    };
    html! {
        div.card.timeline {
            @if lanes.is_empty() { p.muted { "No agent worked in this period." } } @else {
                div.axis { @for step in 0..4 { span { (cx.local(Timestamp(start + length * step / 3)).strftime(format)) } } }
                @for lane in lanes {
                    @let spans = Vec::from_iter(lane.stretches.iter().map(span));
                    a href=(lane.link) data-key=(lane.link) data-row {
                        span.label { (lane.state.mark()) span.clipped { (lane.title) } }
                        (charts::track(&spans))
                        @if let Some(first) = spans.first() { span.unseen { (first.title) } }
                    }
                }
                div.meta.legend {
                    span.blue { "Working" } span.violet { "Merge queue" } span.amber { "Waiting for review" }
                    @if left_out > 0 { p { (left_out) " earlier ones are left out." } }
                }
            }
        }
    }
}

/// Dollars if any of `rows` has a price, and else tokens.
fn datum(label: String, row: Option<&UsageRow>, rows: &[UsageRow]) -> Datum {
    let usage = row.map(|it| it.usage).unwrap_or_default();
    if rows.iter().all(|it| it.usage.cost_usd.is_none()) {
        return Datum {
            label,
            value: usage.tokens() as f64,
            text: format!("{} tokens", compact(usage.tokens())),
        };
    }
    let text = spend(usage.cost_usd, usage.tokens(), row.map_or(0, |it| it.unpriced_tokens));
    Datum {
        label,
        value: usage.cost_usd.map_or(0.0, f64::from),
        text: text.unwrap_or_else(|| "$0.00".into()),
    }
}

fn by_day(cx: &Context, rows: &[UsageRow]) -> Markup {
    let today = cx.local(cx.now).date();
    let day = |back: i64| {
        let date = today.saturating_sub(back.days());
        let key = date.to_string();
        datum(date.strftime("%b %-d").to_string(), rows.iter().find(|row| row.key == key), rows)
    };
    match rows {
        [] => html! { p.muted { "Nothing was spent in the last two weeks." } },
        _ => charts::columns("Spend by day", &Vec::from_iter((0..DAYS).rev().map(day))),
    }
}

fn by_agent(rows: &[UsageRow]) -> Markup {
    let mut data = Vec::from_iter(rows.iter().map(|row| datum(row.key.clone(), Some(row), rows)));
    data.sort_by(|a, b| b.value.total_cmp(&a.value));
    let top = charts::largest(&data).max(f64::MIN_POSITIVE);
    html! {
        @if data.is_empty() { p.muted { "Nothing was spent in this period." } }
        @for it in &data { (charts::bar(&it.label, html! { (it.text) }, it.value / top, "violet")) }
    }
}

fn limits(cx: &mut Context, windows: &[LimitWindow]) -> Result<Markup> {
    let providers = cx.call(&ListProviders::default())?.providers;
    let holds = Vec::from_iter(
        providers.iter().flat_map(|it| it.holds.iter().map(|hold| (&it.name, hold))),
    );
    Ok(html! {
        @if windows.is_empty() && holds.is_empty() { p.muted { "No agent has reported a limit." } }
        @for (name, hold) in holds {
            p.callout.amber {
                (name) @if let Some(model) = &hold.model { ":" (model) } " is at its limit"
                @if let Some(until) = hold.until { " until " (cx.clock(until)) } "."
            }
        }
        @for window in windows {
            @let tone = match window.used_percent { ..70 => "green", 70..90 => "amber", _ => "red" };
            @let text = html! {
                (window.used_percent) "% used"
                @if let Some(at) = window.resets_at { ", resets " (cx.relative(at)) }
            };
            (charts::bar(&format!("{}, {}", window.provider, window.name), text, f64::from(window.used_percent) / 100.0, tone))
        }
    })
}
