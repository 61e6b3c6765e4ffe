//! Turns text into ratatui's spans and lines, and sanitizes it.

use ratatui::style::{Color, Modifier, Style};
use ratatui::text::{Line, Span};

use crate::output::text::clean;
use crate::top::wrap::wrap;

/// Wraps text, which may have several lines.
pub fn rows(style: anstyle::Style, text: &str, columns: u16) -> Vec<Line<'static>> {
    let text = clean(text);
    let rows = text.split('\n').flat_map(|line| wrap(line, columns.into()));
    rows.map(|row| Span::styled(row, convert(style)).into()).collect()
}

pub fn span(style: anstyle::Style, text: &str) -> Span<'static> {
    Span::styled(clean(text).replace(['\n', '\t'], " "), convert(style))
}

/// Converts one of the command line's styles to ratatui's.
fn convert(from: anstyle::Style) -> Style {
    let mut style = Style::new();
    if let Some(anstyle::Color::Ansi(colour)) = from.get_fg_color() {
        style = style.fg(Color::Indexed(anstyle::Ansi256Color::from_ansi(colour).index()));
    }
    let effects =
        [(anstyle::Effects::BOLD, Modifier::BOLD), (anstyle::Effects::DIMMED, Modifier::DIM)];
    let used = effects.into_iter().filter(|&(effect, _)| from.get_effects().contains(effect));
    used.fold(style, |style, (_, modifier)| style.add_modifier(modifier))
}
