//! Styled text that is built a piece at a time. All text that is added is sanitized.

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
pub struct StyledText {
    spans: Vec<(Style, String)>,
    mid_line: bool,
    /// The id of the message or node whose text came last.
    source: Option<String>,
}

impl StyledText {
    /// Adds streamed text. It continues the line of `source`, unless other text came in between.
    pub fn stream(&mut self, source: &str, style: Style, text: &str) {
        let text = if self.ends_with_source(source) { text } else { text.trim_start_matches('\n') };
        if text.is_empty() {
            return;
        }
        if !self.ends_with_source(source) {
            self.end_line();
            self.set_source(source);
        }
        self.mid_line = !text.ends_with('\n');
        self.spans.push((style, clean(text).into()));
    }

    pub fn line(&mut self, style: Style, text: &str) {
        self.end_line();
        self.source = None;
        self.spans.push((style, format!("{}\n", clean(text))));
    }

    /// Adds text with a hanging indent, after a bullet of two columns. Empty text adds no line.
    pub fn item(&mut self, style: Style, bullet: &str, text: &str) {
        for (number, line) in text.trim_end().lines().enumerate() {
            let margin = if number == 0 { bullet } else { "  " };
            self.line(
                style,
                &if line.is_empty() { String::new() } else { [margin, line].concat() },
            );
        }
    }

    /// Adds a unified diff, in git's colours.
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
            self.spans.push((PLAIN, "\n".into()));
        }
    }

    pub fn is_mid_line(&self) -> bool {
        self.mid_line
    }

    /// Records that the last text came from `source`.
    pub fn set_source(&mut self, source: &str) {
        self.source = Some(source.into());
    }

    pub fn ends_with_source(&self, source: &str) -> bool {
        self.source.as_deref() == Some(source)
    }

    /// Takes what was added since the last call, with its styles as terminal codes.
    pub fn take(&mut self) -> String {
        let styled = |(style, text): (Style, String)| match text.strip_suffix('\n') {
            Some(line) => format!("{style}{line}{style:#}\n"),
            None => format!("{style}{text}{style:#}"),
        };
        self.spans.drain(..).map(styled).collect()
    }

    pub fn into_lines(self) -> Vec<Line> {
        let mut lines: Vec<Line> = Vec::new();
        let mut open = false;
        for (style, text) in &self.spans {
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
        let mut styled = StyledText::default();
        styled.stream("a", PLAIN, "\nHel");
        styled.stream("a", PLAIN, "lo\nthere\x1b[2J");
        styled.item(BOLD, "› ", "two\nlines\n");
        styled.stream("a", PLAIN, "again");
        styled.stream("b", PLAIN, "another");
        let lines: Vec<_> = styled.into_lines().into_iter().map(|line| line.text).collect();
        assert_eq!(lines, ["Hello", "there␛[2J", "› two", "  lines", "again", "another"]);
    }
}
