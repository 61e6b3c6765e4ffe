//! Styled text that is built a piece at a time. All that goes in is cleaned.

use anstyle::Style;

use super::out::{ACCENT, BAD, BOLD, GOOD, PLAIN};
use super::text::clean;

/// A line with no newline and no terminal codes in it.
#[derive(Debug, Clone, PartialEq)]
pub struct Line {
    pub style: Style,
    pub text: String,
}

#[derive(Debug, Default)]
pub struct Page {
    pieces: Vec<(Style, String)>,
    mid_line: bool,
    /// Whose text came last.
    owner: Option<String>,
}

impl Page {
    /// Streamed text. It goes on from where `owner` left off, unless something came in between.
    pub fn flow(&mut self, owner: &str, style: Style, text: &str) {
        let text = if self.is_at(owner) { text } else { text.trim_start_matches('\n') };
        if text.is_empty() {
            return;
        }
        if !self.is_at(owner) {
            self.end_line();
            self.mark(owner);
        }
        self.mid_line = !text.ends_with('\n');
        self.pieces.push((style, clean(text).into()));
    }

    pub fn line(&mut self, style: Style, text: &str) {
        self.end_line();
        self.owner = None;
        self.pieces.push((style, format!("{}\n", clean(text))));
    }

    /// Text that hangs from `bullet`, which is two columns wide. No text gives no line.
    pub fn item(&mut self, style: Style, bullet: &str, text: &str) {
        for (number, line) in text.trim_end().lines().enumerate() {
            let margin = if number == 0 { bullet } else { "  " };
            self.line(
                style,
                &if line.is_empty() { String::new() } else { [margin, line].concat() },
            );
        }
    }

    /// A unified diff, in git's colours.
    pub fn diff(&mut self, margin: &str, patch: &str) {
        for line in patch.lines() {
            let style = match line.as_bytes() {
                [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => BOLD,
                [b'+', ..] => GOOD,
                [b'-', ..] => BAD,
                [b'@', ..] => ACCENT,
                [b' ' | b'\\', ..] => PLAIN,
                _ => BOLD,
            };
            self.line(style, &[margin, line].concat());
        }
    }

    pub fn end_line(&mut self) {
        if std::mem::take(&mut self.mid_line) {
            self.pieces.push((PLAIN, "\n".into()));
        }
    }

    pub fn is_mid_line(&self) -> bool {
        self.mid_line
    }

    /// Notes that the text so far ends with `owner`'s.
    pub fn mark(&mut self, owner: &str) {
        self.owner = Some(owner.into());
    }

    pub fn is_at(&self, owner: &str) -> bool {
        self.owner.as_deref() == Some(owner)
    }

    /// What was added since the last call, with its styles as terminal codes.
    pub fn take(&mut self) -> String {
        let styled = |(style, text): (Style, String)| match text.strip_suffix('\n') {
            Some(line) => format!("{style}{line}{style:#}\n"),
            None => format!("{style}{text}{style:#}"),
        };
        self.pieces.drain(..).map(styled).collect()
    }

    pub fn into_lines(self) -> Vec<Line> {
        let mut lines: Vec<Line> = Vec::new();
        let mut open = false;
        for (style, text) in &self.pieces {
            for part in text.split_inclusive('\n') {
                let text = part.trim_end_matches('\n');
                match lines.last_mut() {
                    Some(line) if open => line.text.push_str(text),
                    _ => lines.push(Line { style: *style, text: text.into() }),
                }
                open = !part.ends_with('\n');
            }
        }
        lines
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn streamed_text_joins_up_until_something_comes_in_between() {
        let mut page = Page::default();
        page.flow("a", PLAIN, "\nHel");
        page.flow("a", PLAIN, "lo\nthere\x1b[2J");
        page.item(BOLD, "› ", "two\nlines\n");
        page.flow("a", PLAIN, "again");
        page.flow("b", PLAIN, "another");
        let lines: Vec<_> = page.into_lines().into_iter().map(|line| line.text).collect();
        assert_eq!(lines, ["Hello", "there␛[2J", "› two", "  lines", "again", "another"]);
    }
}
