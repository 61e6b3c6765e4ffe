//! The top of the screen: the totals, and the trees.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use rouse_api::{JobState, ThreadState};

use super::spans::{rows, span};
use super::table;
use crate::output::out::{BAD, BOLD, DIM, GOOD, PLAIN, WARN};
use crate::output::text::{one_line, plural, short_count};
use crate::output::threads::{state_label, token_usage};
use crate::top::app::{App, Pane};

const HEADINGS: [&str; 6] = ["NAME", "AGENT", "STATE", "QUEUED", "TOKENS", "LAST"];

pub fn title(frame: &mut Frame, area: Rect, app: &App) {
    let threads = || app.rows().iter().map(|row| &row.summary);
    let in_state = |state| threads().filter(|summary| summary.state == state).count();
    let roots = threads().filter(|summary| summary.thread.parent_thread_id.is_none());
    let tokens = roots.fold(0, |sum: u64, root| sum.saturating_add(root.thread.tokens));
    let totals =
        format!("  {}  {} tokens", plural(app.rows().len() as u64, "thread"), short_count(tokens));
    let mut line = Line::from(vec![span(BOLD, "rouse"), span(DIM, &totals)]);
    // A job whose agent asks is counted by its request.
    let stopped_jobs =
        app.jobs.iter().filter(|job| job.needs_person && job.state != JobState::Working);
    let counts = [
        (GOOD, in_state(ThreadState::Running), "running"),
        (WARN, in_state(ThreadState::Held), "held"),
        (WARN, app.requests.len() + stopped_jobs.count(), "waiting for you"),
    ];
    if app.offline.is_some() {
        line.push_span(span(BAD, "  not live"));
    } else {
        let counts = counts.into_iter().filter(|&(_, count, _)| count > 0);
        line.extend(counts.map(|(style, count, what)| span(style, &format!("  {count} {what}"))));
    }
    frame.render_widget(line, area);
}

pub fn table(frame: &mut Frame, area: Rect, app: &mut App) {
    if app.rows.as_ref().is_some_and(Vec::is_empty) {
        let advice = "No threads yet. Press N to start one, or try `rouse demo`.";
        return frame.render_widget(Paragraph::new(rows(PLAIN, advice, area.width)), area);
    }
    let cells = app.rows().iter().map(|row| {
        let (summary, thread) = (&row.summary, &row.summary.thread);
        let (style, state) = state_label(summary);
        [
            span(PLAIN, &format!("{}{}", row.branch, thread.name)),
            span(PLAIN, &thread.model_selection.instance_id),
            span(style, &state),
            span(PLAIN, &summary.queued.to_string()),
            span(PLAIN, &token_usage(thread.tokens, thread.token_budget)),
            span(PLAIN, &one_line(summary.last.as_deref().unwrap_or_default(), 200)),
        ]
    });
    let (cells, is_focused) = (cells.collect(), app.focus == Pane::Threads);
    app.table.select(app.selected_index());
    table::draw(frame, area, HEADINGS, cells, is_focused, &mut app.table);
}
