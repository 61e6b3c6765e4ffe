//! Mends the ways in which agents are known to spoil a line of their protocol.

use std::borrow::Cow;

const ESCAPE: char = '\x1b';

/// Valid UTF-8, with no terminal codes in front and no lone surrogate in a JSON escape.
pub fn repair(line: Vec<u8>) -> String {
    let line = String::from_utf8(line)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
    match without_lone_surrogates(after_terminal_codes(&line)) {
        Cow::Borrowed(same) if same.len() == line.len() => line,
        mended => mended.into_owned(),
    }
}

fn after_terminal_codes(line: &str) -> &str {
    let mut rest = line.strip_prefix('\u{feff}').unwrap_or(line);
    while let Some(code) = rest.trim_start_matches([' ', '\r']).strip_prefix(ESCAPE) {
        let after = |text: &'_ str, is_last: fn(char) -> bool| text.find(is_last).map(|at| at + 1);
        let length = if let Some(control) = code.strip_prefix('[') {
            after(control, |c| ('@'..='~').contains(&c)).map(|length| 1 + length)
        } else if code.starts_with([']', 'P', '_', '^']) {
            // A string, up to a bell or to the escape that begins its terminator.
            code.find(['\x07', ESCAPE]).map(|at| at + usize::from(code[at..].starts_with('\x07')))
        } else {
            after(code, |c| ('0'..='~').contains(&c))
        };
        match length {
            Some(length) => rest = &code[length..],
            None => break,
        }
    }
    rest
}

fn without_lone_surrogates(line: &str) -> Cow<'_, str> {
    let unit = |at: usize| {
        let digits = line.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut mended = Cow::Borrowed(line);
    let mut from = 0;
    while let Some(at) = line[from..].find('\\').map(|offset| from + offset) {
        from = match (unit(at), unit(at + 6)) {
            (Some(0xd800..=0xdbff), Some(0xdc00..=0xdfff)) => at + 12,
            (Some(0xd800..=0xdfff), _) => {
                mended.to_mut().replace_range(at..at + 6, "\\ufffd");
                at + 6
            }
            _ => line.ceil_char_boundary(at + 2),
        };
    }
    mended
}
