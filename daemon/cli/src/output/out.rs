//! Results go to standard output, and progress to standard error. Styles are dropped unless
//! the stream is a terminal with colours on.
//!
//! The functions that take a `Display`, and [`write`], [`exact`] and [`progress`], don't sanitize
//! their text: pass what others wrote through [`clean`] first.

use std::fmt::{Display, Write as _};
use std::io::{self, Write};
use std::os::fd::AsFd;

use anstyle::{AnsiColor, Style};
use anyhow::Context as _;
use serde::Serialize;

use super::text::{clean, is_unsafe};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const WARN: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const ACCENT: Style = AnsiColor::Cyan.on_default();

/// Sanitizes `text`, and wraps it in the codes of `style`.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", clean(text))
}

/// Writes a result as it is, with no newline added.
pub fn write(text: &str) -> anyhow::Result<()> {
    send(anstream::stdout(), text.as_bytes())
}

/// Writes a line of the result.
pub fn line(text: impl Display) -> anyhow::Result<()> {
    write(&format!("{text}\n"))
}

/// Writes bytes that a program will read, such as a patch, with nothing taken out.
pub fn exact(bytes: &[u8]) -> anyhow::Result<()> {
    send(io::stdout(), bytes)
}

fn send(mut stream: impl Write, bytes: &[u8]) -> anyhow::Result<()> {
    stream.write_all(bytes).and_then(|()| stream.flush()).context("can't write the result")
}

/// Writes a result as one line of JSON.
pub fn json(value: &impl Serialize) -> anyhow::Result<()> {
    let mut escaped = String::new();
    for c in serde_json::to_string(value)?.chars() {
        // JSON lets DEL and the C1 controls stand unescaped, and some terminals obey them.
        if is_unsafe(c) {
            write!(escaped, "\\u{:04x}", u32::from(c))?;
        } else {
            escaped.push(c);
        }
    }
    escaped.push('\n');
    exact(escaped.as_bytes())
}

/// Writes progress with no newline added. A closed standard error does not stop the command.
pub fn progress(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

/// Writes a line of progress.
pub fn note(text: impl Display) {
    progress(&format!("{text}\n"));
}

pub fn warn(text: &str) {
    note(format_args!("{} {}", paint(WARN, "warning:"), clean(text)));
}

pub fn hint(hint: Option<&str>) {
    if let Some(hint) = hint {
        note(format_args!("{} {}", paint(DIM, "hint:"), clean(hint)));
    }
}

/// The width of `stream`, if it is a terminal that knows it.
pub fn columns(stream: impl AsFd) -> Option<usize> {
    let size = rustix::termios::tcgetwinsize(stream).ok()?;
    (size.ws_col > 0).then_some(size.ws_col.into())
}
