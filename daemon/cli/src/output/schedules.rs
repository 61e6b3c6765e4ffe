//! Schedules as a table.

use std::io;
use std::time::Duration;

use rouse_api::{Firing, FiringOutcome, Schedule, ScheduleWhat, ScheduleWhen};

use super::out::{self, BAD, DIM, PLAIN, WARN, paint};
use super::table::{Cell, Table};
use super::text::one_line;
use super::time::clock;

/// What came of the last firing is on a line of its own, where no narrow terminal drops it.
pub fn schedule_table(schedules: &[Schedule]) -> String {
    let mut table = Table::new(["NAME", "NEXT", "WHEN", "WHAT"]);
    for schedule in schedules {
        let next = match schedule.next_at {
            _ if schedule.paused => Cell::new(WARN, "paused"),
            Some(at) => clock(at).into(),
            None => Cell::new(DIM, "never"),
        };
        table.row([
            schedule.name.as_str().into(),
            next,
            when(schedule).into(),
            what(schedule).into(),
        ]);
    }
    let rows = table.render(out::columns(io::stdout()));
    let lasts =
        [None].into_iter().chain(schedules.iter().map(|it| it.last.as_ref().map(last_line)));
    rows.lines()
        .zip(lasts)
        .map(|(row, last)| format!("{row}\n{}", last.unwrap_or_default()))
        .collect()
}

fn when(schedule: &Schedule) -> String {
    match &schedule.when {
        ScheduleWhen::Cron { line, tz: Some(zone) } => format!("{line} ({zone})"),
        ScheduleWhen::Cron { line, tz: None } => line.clone(),
        ScheduleWhen::Every { ms } => {
            let interval = jiff::SignedDuration::try_from(Duration::from_millis(*ms));
            format!("every {:#}", interval.unwrap_or(jiff::SignedDuration::MAX))
        }
        ScheduleWhen::At { time } => format!("at {}", clock(*time)),
    }
}

fn what(schedule: &Schedule) -> String {
    let (verb, text) = match &schedule.what {
        ScheduleWhat::Job { job } => ("job".into(), &job.prompt),
        ScheduleWhat::Send { thread_id, text } => (format!("send {thread_id}"), text),
        ScheduleWhat::Import { line } => ("import".into(), line),
    };
    let condition = schedule.r#if.as_deref().map(|line| format!(", if {}", one_line(line, 40)));
    format!("{verb}: {}{}", one_line(text, 60), condition.unwrap_or_default())
}

fn last_line(Firing { at, outcome, summary }: &Firing) -> String {
    let style = match outcome {
        FiringOutcome::Failed => BAD,
        FiringOutcome::Running => PLAIN,
        _ => DIM,
    };
    let text = format!("└ {} {outcome}: {}", clock(*at), one_line(summary, 400));
    format!("{}\n", paint(style, &text))
}
