//! A table with a selected row.

use ratatui::Frame;
use ratatui::layout::{Constraint, Rect};
use ratatui::style::Modifier;
use ratatui::text::Span;
use ratatui::widgets::{HighlightSpacing, Row, Table, TableState};

use super::spans::span;
use crate::output::out::DIM;
use crate::output::text::cut;

const GAP: u16 = 2;
const MARK: &str = "› ";

pub fn draw<const N: usize>(
    frame: &mut Frame,
    area: Rect,
    headings: [&str; N],
    mut cells: Vec<[Span; N]>,
    is_focused: bool,
    state: &mut TableState,
) {
    let widths = widths(headings, &cells, usize::from(area.width) - 2);
    for (cell, &width) in cells.iter_mut().flat_map(|row| row.iter_mut().zip(&widths)) {
        cut(cell.content.to_mut(), width);
    }
    let selected = if is_focused { Modifier::REVERSED } else { Modifier::BOLD };
    // No rows stay hidden above while there is room below.
    let last_start = cells.len().saturating_sub(area.height.saturating_sub(1).into());
    *state.offset_mut() = state.offset().min(last_start);
    let columns = widths.iter().map(|&width| Constraint::Length(width as u16));
    let table = Table::new(cells.into_iter().map(Row::new), columns)
        .header(Row::new(headings.map(|heading| span(DIM, heading))))
        .column_spacing(GAP)
        .row_highlight_style(selected)
        .highlight_symbol(MARK)
        .highlight_spacing(HighlightSpacing::Always);
    frame.render_stateful_widget(table, area, state);
}

/// Columns are dropped from the right. Long names are cut so that the state is still seen.
fn widths<const N: usize>(headings: [&str; N], cells: &[[Span; N]], mut room: usize) -> Vec<usize> {
    let widest_name = room / 3;
    let mut widths = Vec::new();
    for (column, heading) in headings.into_iter().enumerate() {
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
