//! What people write and read: the config, counts, delays in errors, and text on a terminal.

use std::path::Path;

use rouse_sdk::provider::{Failure, FailureClass, retry_delay_ms};
use unicode_width::UnicodeWidthStr;

use rouse_cli::count::count;
use rouse_cli::text::{clean, is_unsafe, one_line};
use rouse_cli::top::wrap::wrap;
use rouse_config::Config;

#[rustfmt::skip]
pub const PIECES: &[&str] = &[
    "\n", "\r", "\t", " ", "\x1b", "[31m", "\u{9b}", "\u{202e}", "é", "漢", "❤", "\u{fe0f}",
    "\u{200d}", "0", "15", "99999999999", ".", "k", "M", "s", "h", "retry in ", "429", "\"", "=",
    "[", "]", "[limits]\n", "max_running = ", "[providers.a]\n", "plugin = \"acp\"\n", "env = ",
    "command = ", "[policies.settings.a]\n", "[projects.\"/a\"]\n", "{ A = 1 }",
];

pub fn check(input: &[u8]) {
    let text = &*String::from_utf8_lossy(input);
    let columns = input.len() % 24;
    a_terminal_is_safe(text, columns);

    if let Ok(count) = count(text) {
        let spelt = text.to_lowercase().replace('k', "e3").replace('m', "e6").replace('g', "e9");
        assert_eq!(spelt.parse(), Ok(count as f64));
    }
    assert_eq!(retry_delay_ms(&format!("Retry in 1m5s! {text}")), Some(65_000));
    let failure = Failure::explained(FailureClass::of(None, text, u64::MAX), text, "login");
    assert!(failure.message.ends_with('.'));

    if let Err(error) = Config::parse(text, Path::new("/nowhere")) {
        let lines = 1..=text.split('\n').count();
        assert!(error.line.is_none_or(|line| lines.contains(&line)), "{error}");
    }
}

fn a_terminal_is_safe(text: &str, columns: usize) {
    let safe = clean(text);
    assert!(!safe.contains(is_unsafe) && clean(&safe) == safe);
    assert_eq!(safe.matches('a').count(), text.matches('a').count(), "a letter is hidden");
    let line = one_line(text, columns);
    assert!(line.width() <= columns && !line.contains('\n'), "{line:?} in {columns}");

    let line = format!("x{}", safe.replace(['\n', '\t'], " "));
    assert_eq!(wrap(&line, columns).concat(), line);
}
