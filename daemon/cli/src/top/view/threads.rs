//! The top of the screen: the totals, and the trees.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::{Modifier, Style};
use ratatui::text::{Line, Span};
use ratatui::widgets::{HighlightSpacing, Paragraph, Row, Table};
use rouse_api::ThreadState;

use super::spans::{rows, span};
use crate::output::out::{BAD, BOLD, DIM, GOOD, PLAIN, WARN};
use crate::output::text::{cut, one_line, plural, short_count};
use crate::output::threads::{state_label, token_usage};
use crate::top::app::{App, Pane};

const HEADINGS: [&str; 6] = ["NAME", "AGENT", "STATE", "QUEUED", "TOKENS", "LAST"];
const GAP: u16 = 2;
const MARK: &str = "› ";

pub fn title(frame: &mut Frame, area: Rect, app: &App) {
    let threads = || app.rows().iter().map(|row| &row.summary);
    let in_state = |state| threads().filter(|summary| summary.state == state).count();
    let roots = threads().filter(|summary| summary.thread.parent_thread_id.is_none());
    let tokens = roots.fold(0, |sum: u64, root| sum.saturating_add(root.thread.tokens));
    let totals =
        format!("  {}  {} tokens", plural(app.rows().len() as u64, "thread"), short_count(tokens));
    let mut line = Line::from(vec![span(BOLD, "rouse"), span(DIM, &totals)]);
    let counts = [
        (GOOD, in_state(ThreadState::Running), "running"),
        (WARN, in_state(ThreadState::Held), "held"),
        (WARN, app.requests.len(), "waiting for you"),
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
        let advice = "No threads yet. Start one with `rouse run PROMPT`, or try `rouse demo`.";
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
    let mut cells: Vec<_> = cells.collect();
    let widths = widths(&cells, usize::from(area.width) - 2);
    for (cell, &width) in cells.iter_mut().flat_map(|row| row.iter_mut().zip(&widths)) {
        cut(cell.content.to_mut(), width);
    }
    let selected = match app.focus {
        Pane::Threads => Style::new().add_modifier(Modifier::REVERSED),
        _ => Style::new().add_modifier(Modifier::BOLD),
    };
    let columns = widths.iter().map(|&width| Constraint::Length(width as u16));
    let table = Table::new(cells.into_iter().map(Row::new), columns)
        .header(Row::new(HEADINGS.map(|heading| span(DIM, heading))))
        .column_spacing(GAP)
        .row_highlight_style(selected)
        .highlight_symbol(MARK)
        .highlight_spacing(HighlightSpacing::Always);
    // No rows stay hidden above while there is room below.
    let last_start = app.rows().len().saturating_sub(area.height.saturating_sub(1).into());
    *app.table.offset_mut() = app.table.offset().min(last_start);
    app.table.select(app.selected_index());
    frame.render_stateful_widget(table, area, &mut app.table);
}

/// Columns are dropped from the right. Long names are cut so that the state is still seen.
fn widths(cells: &[[Span; 6]], mut room: usize) -> Vec<usize> {
    let widest_name = room / 3;
    let mut widths = Vec::new();
    for (column, heading) in HEADINGS.into_iter().enumerate() {
        let wanted = cells.iter().map(|row| row[column].width()).fold(heading.len(), usize::max);
        let width = wanted.min(if column < 2 { widest_name } else { room });
        if width < heading.len() || width > room {
            break;
        }
        widths.push(width);
        room = room.saturating_sub(width + usize::from(GAP));
    }
    widths
}
