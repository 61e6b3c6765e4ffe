//! The pieces of one line of a hand-typed Markdown list.

const TAB_STOP: usize = 4;
/// Markdown's own, and those that come from word processors and chat.
const BULLETS: &str = "-*+•◦‣⁃▪●○·–—";

/// Splits a line into the width of its indentation, and the rest.
pub(super) fn indent(line: &str) -> (usize, &str) {
    let rest = line.trim_start();
    (line[..line.len() - rest.len()].chars().fold(0, advance), rest)
}

/// Removes up to `columns` of indentation.
pub(super) fn dedent(line: &str, columns: usize) -> &str {
    let mut column = 0;
    line.trim_start_matches(|c: char| {
        let is_margin = column < columns && c.is_whitespace();
        column = advance(column, c);
        is_margin
    })
}

fn advance(column: usize, space: char) -> usize {
    if space == '\t' { column + TAB_STOP - column % TAB_STOP } else { column + 1 }
}

/// A line that starts a list item.
pub(super) struct ListItem<'a> {
    pub is_ticked: bool,
    pub text: &'a str,
}

pub(super) fn list_item(line: &str) -> Option<ListItem<'_>> {
    if is_rule(line) {
        return None;
    }
    let Some(text) = after_marker(line) else { return after_box(line) };
    Some(after_box(text).unwrap_or(ListItem { is_ticked: false, text }))
}

fn after_marker(line: &str) -> Option<&str> {
    let number = line.strip_prefix('(').unwrap_or(line);
    let after_digits = number.trim_start_matches(|c: char| c.is_ascii_digit());
    let (rest, may_touch_a_word) = match line.strip_prefix(|c| BULLETS.contains(c)) {
        Some(rest) => (rest, !line.starts_with('*')),
        None if after_digits.len() < number.len() => (after_digits.strip_prefix(['.', ')'])?, true),
        None => {
            let after_letter = number.strip_prefix(|c: char| c.is_ascii_lowercase())?;
            (after_letter.strip_prefix(['.', ')'])?, false)
        }
    };
    // `-Fix it` is an item, but `*very*`, `--force`, `-1` and `1.5` are not.
    let is_marker = rest.chars().next().is_none_or(|next| {
        next.is_whitespace()
            || (may_touch_a_word && next.is_alphabetic())
            || after_box(rest).is_some()
    });
    is_marker.then(|| rest.trim_start())
}

fn after_box(text: &str) -> Option<ListItem<'_>> {
    if let Some(rest) = text.strip_prefix(['☐', '☑', '☒', '✅']) {
        let rest = rest.trim_start_matches('\u{fe0f}').trim_start();
        return Some(ListItem { is_ticked: !text.starts_with('☐'), text: rest });
    }
    let (mark, rest) = text.strip_prefix('[')?.split_once(']')?;
    let is_ticked = match mark.trim().trim_end_matches('\u{fe0f}') {
        "" => false,
        // GitLab and Obsidian mark an item that was dropped with `~` and `-`.
        "x" | "X" | "✓" | "✔" | "~" | "-" => true,
        _ => return None,
    };
    // `[x](url)` is a link.
    (!rest.starts_with('(')).then(|| ListItem { is_ticked, text: rest.trim_start() })
}

/// Whether a line is `---`, `* * *` or the like.
pub(super) fn is_rule(line: &str) -> bool {
    ['-', '*', '_', '='].iter().any(|&mark| {
        line.chars().all(|c| c == mark || c.is_whitespace()) && line.matches(mark).count() >= 3
    })
}

pub(super) fn is_heading(line: &str) -> bool {
    let title = line.trim_start_matches('#');
    line.starts_with('#') && !title.starts_with(|c: char| c.is_ascii_digit())
}

/// The backticks or tildes with which a line opens a code block.
pub(super) fn fence(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
    let info = line.trim_start_matches(mark);
    let fence = &line[..line.len() - info.len()];
    (fence.len() >= 3 && !info.contains(mark)).then_some(fence)
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Field {
    Name,
    Key,
    After,
    Priority,
    Agent,
}

impl Field {
    pub fn label(self) -> &'static str {
        match self {
            Self::Name => "name",
            Self::Key => "key",
            Self::After => "after",
            Self::Priority => "priority",
            Self::Agent => "agent",
        }
    }

    /// Splits `name: limit` or `**Name:** limit` into the field and its value.
    pub fn parse(line: &str) -> Option<(Self, &str)> {
        let (label, value) = line.split_once([':', '：'])?;
        let word = label.trim_start_matches(['*', '_']);
        let emphasis = &label[..label.len() - word.len()];
        let (word, value) = match word.trim_end().strip_suffix(emphasis) {
            Some(word) => (word, value),
            None => (word, value.strip_prefix(emphasis)?),
        };
        let fields = [Self::Name, Self::Key, Self::After, Self::Priority, Self::Agent];
        let field = fields.into_iter().find(|it| word.trim().eq_ignore_ascii_case(it.label()))?;
        Some((field, value.trim()))
    }
}
