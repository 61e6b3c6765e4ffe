//! The table of jobs, and what is shown of a job that has no thread.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::widgets::Paragraph;
use rouse_api::Job;

use super::spans::{rows, span};
use super::{rule, table};
use crate::output::jobs::state_label;
use crate::output::out::{BOLD, DIM, PLAIN};
use crate::output::text::one_line;
use crate::top::app::{App, Pane};

const HEADINGS: [&str; 4] = ["JOB", "STATE", "FIXES", "NOW"];

/// The jobs give way to a pane that is being read, and to a request on a small screen.
pub fn height(app: &App, room: usize) -> usize {
    let left_by_request = if app.request().is_some() { room.saturating_sub(8) } else { room };
    let share = match app.focus {
        Pane::Jobs if app.diff.is_none() => room / 2,
        Pane::Threads if app.diff.is_none() => room / 4 + 1,
        Pane::Jobs => 2,
        _ => 0,
    };
    Some((app.jobs.len() + 1).min(share).min(left_by_request)).filter(|&rows| rows > 1).unwrap_or(0)
}

pub fn table(frame: &mut Frame, area: Rect, app: &mut App) {
    let cells = app.jobs.iter().map(|job| {
        let (style, state) = state_label(job);
        [
            span(PLAIN, &job.name),
            span(style, state),
            span(PLAIN, &job.fixes.to_string()),
            span(PLAIN, &one_line(&job.summary, 200)),
        ]
    });
    let (cells, is_focused) = (cells.collect(), app.focus == Pane::Jobs);
    app.job_table.select(app.job_index().filter(|_| is_focused));
    table::draw(frame, area, HEADINGS, cells, is_focused, &mut app.job_table);
}

pub fn details(frame: &mut Frame, area: Rect, job: &Job) {
    let body = rule(frame, area, false, &job.name, state_label(job).1);
    let texts = [(BOLD, Some(&job.title)), (PLAIN, Some(&job.summary)), (DIM, job.hint.as_ref())];
    let lines = texts.into_iter().filter_map(|(style, text)| Some(rows(style, text?, area.width)));
    frame.render_widget(Paragraph::new(lines.flatten().collect::<Vec<_>>()), body);
}
