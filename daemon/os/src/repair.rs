//! Repairs the known ways in which agents corrupt a line of their protocol.

use std::borrow::Cow;

const ESCAPE: char = '\x1b';

/// Returns `line` as valid UTF-8, with no terminal codes in front and no lone
/// surrogate in a JSON escape.
pub fn repair(line: Vec<u8>) -> String {
    let line = String::from_utf8(line)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    match without_lone_surrogates(after_terminal_codes(&line)) {
        Cow::Borrowed(same) if same.len() == line.len() => line,
        repaired => repaired.into_owned(),
    }
}

/// Only leading codes are skipped, so that the message itself stays as the agent wrote it.
fn after_terminal_codes(line: &str) -> &str {
    let line = line.strip_prefix('\u{feff}').unwrap_or(line);
    if !line.trim_ascii_start().starts_with(ESCAPE) {
        return line;
    }
    let mut printable = anstream::adapter::strip_bytes(line.as_bytes()).flatten();
    let first = printable.find(|byte| !byte.is_ascii_whitespace());
    first.and_then(|byte| line.get(line.as_bytes().element_offset(byte)?..)).unwrap_or_default()
}

fn without_lone_surrogates(line: &str) -> Cow<'_, str> {
    let unit = |at: usize| {
        let digits = line.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut repaired = Cow::Borrowed(line);
    let mut from = 0;
    while let Some(at) = line[from..].find('\\').map(|offset| from + offset) {
        from = match (unit(at), unit(at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => at + 12,
            (Some(0xd800..=0xdfff), _) => {
                repaired.to_mut().replace_range(at..at + 6, "\\ufffd");
                at + 6
            }
            _ => line.ceil_char_boundary(at + 2),
        };
    }
    repaired
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_codes_before_a_message_are_skipped_and_the_message_is_kept() {
        let message = "{\"text\":\"é\x7f\u{9c}\"}";
        for codes in [
            "",
            "\u{feff}",
            "\x1b[?25l\x1b[0m",
            " \r\x1b[2K\r \x1b(B",
            "\x1b]0;✜ title\x07",
            "\x1b]0;title\x1b\\\x1bP+q\x1b\\",
        ] {
            assert_eq!(repair(format!("{codes}{message}").into()), message, "{codes:?}");
        }
    }

    #[test]
    fn invalid_bytes_and_lone_surrogates_are_replaced() {
        let line = [&br#"\ud83d\ude00 \ud83d \\ud83d "#[..], b"\xff"].concat();
        assert_eq!(repair(line), "\\ud83d\\ude00 \\ufffd \\\\ud83d \u{fffd}");
    }
}
