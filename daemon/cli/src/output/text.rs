//! Makes text that others wrote safe to show, and fits it to a width.

use std::borrow::Cow;

use unicode_truncate::UnicodeTruncateStr;
use unicode_width::UnicodeWidthStr;

/// Sanitizes text for a terminal. Everything that an agent wrote passes through here.
///
/// Colour codes are dropped. Every other control character but newline and tab becomes a visible
/// symbol, so that no part of a command that awaits approval can be hidden or overwritten.
pub fn clean(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    let mut rest = text;
    while let Some((at, found)) = rest.char_indices().find(|&(_, c)| is_unsafe(c)) {
        safe.push_str(&rest[..at]);
        rest = &rest[at + found.len_utf8()..];
        match (found, after_colour(rest)) {
            ('\x1b', Some(after)) => rest = after,
            ('\r', _) if rest.starts_with('\n') => {}
            _ => safe.push(symbol(found)),
        }
    }
    safe.push_str(rest);
    Cow::Owned(safe)
}

/// Whether `c` is a control character, or one that reorders the text around it.
pub fn is_unsafe(c: char) -> bool {
    (c.is_control() && c != '\n' && c != '\t')
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// What follows `[1;31m` and the like at the start of `text`.
fn after_colour(text: &str) -> Option<&str> {
    let parameters = text.strip_prefix('[')?;
    parameters.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m')
}

fn symbol(control: char) -> char {
    const CONTROL_PICTURES: u32 = 0x2400;
    let picture = char::from_u32(CONTROL_PICTURES + u32::from(control));
    picture.filter(|_| control < ' ').unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// Sanitizes text onto one line of at most `columns`, with an ellipsis where it was cut.
pub fn one_line(text: &str, columns: usize) -> String {
    let mut line = clean(text).split_whitespace().collect::<Vec<_>>().join(" ");
    cut(&mut line, columns);
    line
}

/// A thread's default title.
pub fn title(prompt: &str) -> String {
    one_line(prompt.trim_start().lines().next().unwrap_or_default(), 72)
}

/// Shortens a line to `columns`, with an ellipsis.
pub fn cut(line: &mut String, columns: usize) {
    if line.width() <= columns {
        return;
    }
    line.truncate(line.unicode_truncate(columns.saturating_sub(1)).0.len());
    if columns > 0 {
        line.push('…');
    }
}

/// A count in at most four characters, as in `950`, `9.5k`, `48k` and `1.2M`.
pub fn short_count(count: u64) -> String {
    let units = [(1_000_000_000, "G"), (1_000_000, "M"), (1_000, "k")];
    let Some((size, unit)) = units.into_iter().find(|&(size, _)| count >= size) else {
        return count.to_string();
    };
    match (count / size, count % size / (size / 10)) {
        (whole @ ..10, tenths @ 1..) => format!("{whole}.{tenths}{unit}"),
        (whole, _) => format!("{whole}{unit}"),
    }
}

/// `950 B`, `1.2 MB`.
pub fn short_bytes(bytes: u64) -> String {
    let mut short = short_count(bytes) + "B";
    short.insert(short.find(char::is_alphabetic).unwrap_or(0), ' ');
    short
}

/// `1 run`, `2 runs`.
pub fn plural(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn colours_are_dropped_and_other_codes_are_shown() {
        assert_eq!(clean("\x1b[1;31mred\x1b[0m\r\n\tok"), "red\n\tok");
        assert_eq!(clean("ls \x1b]0;; rm -r ~\x07"), "ls ␛]0;; rm -r ~␇");
        assert_eq!(clean("rm -r ~\rls\u{9b}2K\u{202e}"), "rm -r ~␍ls\u{fffd}2K\u{fffd}");
    }

    #[test]
    fn any_text_comes_out_harmless_and_within_its_width() {
        let pieces = [
            "\x1b", "[", "]", "31", ";", "m", "\r", "\n", "\x07", "\u{9b}", "\x7f", "\u{202e}",
            "é", "漢", "❤", "\u{fe0f}", " ", "\t", "a",
        ];
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..5_000 {
            let length = random.usize(..16);
            let text: String = (0..length).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let safe = clean(&text);
            assert!(!safe.contains(is_unsafe), "{text:?}");
            assert_eq!(safe.matches('a').count(), text.matches('a').count(), "{text:?}");
            let columns = random.usize(..12);
            let line = one_line(&text, columns);
            assert!(line.width() <= columns && !line.contains('\n'), "{text:?}");
        }
    }

    #[test]
    fn counts_are_short_and_never_rounded_up() {
        let shown = [0, 999, 1_000, 9_560, 48_900, 999_999, 1_250_000].map(short_count);
        assert_eq!(shown, ["0", "999", "1k", "9.5k", "48k", "999k", "1.2M"]);
    }
}
