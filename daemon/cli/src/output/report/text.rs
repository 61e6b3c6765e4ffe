//! The report for a terminal.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::{Entry, Outline};
use crate::output::out::{BOLD, DIM, PLAIN, paint};

/// A longer name pushes its own title aside, rather than every title.
const MAX_NAME_COLUMNS: usize = 24;
/// With less room than this beside the names, the terminal wraps the lines itself.
const MIN_TEXT_COLUMNS: usize = 30;

impl Outline {
    pub fn text(&self, columns: Option<usize>) -> String {
        let names = self.sections.iter().flat_map(|it| &it.entries).map(|it| it.name.width());
        let margin = 4 + names.filter(|&width| width <= MAX_NAME_COLUMNS).max().unwrap_or(0);
        let room = columns.map(|columns| columns.saturating_sub(margin));
        let layout = Layout { margin, room: room.filter(|&room| room >= MIN_TEXT_COLUMNS) };
        let mut text = format!("{}\n", self.headline);
        for section in &self.sections {
            text += &format!("\n{}\n", paint(section.style.bold(), section.heading));
            text.extend(section.entries.iter().map(|entry| layout.entry(entry)));
            if section.more > 0 {
                text += &paint(DIM, &format!("  … and {} more: `rouse jobs`", section.more));
                text.push('\n');
            }
        }
        text.extend(self.footnote.iter().map(|note| format!("\n{}\n", paint(DIM, note))));
        text
    }
}

struct Layout {
    /// The column at which titles start.
    margin: usize,
    room: Option<usize>,
}

impl Layout {
    fn entry(&self, Entry { name, title, detail, hint }: &Entry) -> String {
        let gap = " ".repeat(self.margin.saturating_sub(2 + name.width()).max(2));
        let first = format!("  {}{gap}{title}", paint(BOLD, name));
        let detail = self.paragraph(if hint.is_some() { PLAIN } else { DIM }, detail);
        // A command is not wrapped, so that it can be copied.
        let hint = hint.iter().map(|hint| self.line(&format!("{} {hint}", paint(DIM, "next:"))));
        format!("{}\n{detail}{}", first.trim_end(), hint.collect::<String>())
    }

    fn paragraph(&self, style: Style, text: &str) -> String {
        let lines = self.room.map_or_else(|| vec![text.into()], |room| textwrap::wrap(text, room));
        lines.iter().map(|line| self.line(&paint(style, line))).collect()
    }

    fn line(&self, text: &str) -> String {
        format!("{}{text}\n", " ".repeat(self.margin))
    }
}
