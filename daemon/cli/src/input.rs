//! Reads what a user gives: texts, counts, lengths of time, and answers at a terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, bail};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use rouse_protocol::{MAX_TEXT_BYTES, Refusal, RefusalCode, RuntimeMode};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};

pub use super::count::count;
use super::out::{self, BOLD, paint};
use super::{Exit, text};

static STDIN_IS_SPENT: AtomicBool = AtomicBool::new(false);

/// A text that may be empty. `-` stands for standard input.
pub fn text(argument: String) -> anyhow::Result<String> {
    text_within(argument, MAX_TEXT_BYTES)
}

pub fn text_within(argument: String, most_bytes: usize) -> anyhow::Result<String> {
    let mut bytes = argument.into_bytes();
    if bytes == b"-" {
        if STDIN_IS_SPENT.swap(true, Ordering::Relaxed) {
            bail!(Exit::Usage.because("only one text can be read from standard input"));
        }
        if io::stdin().is_terminal() {
            out::note("Type the text, then Ctrl-D.");
        }
        bytes.clear();
        let mut stdin = io::stdin().take(most_bytes as u64 + 1);
        stdin.read_to_end(&mut bytes).context("can't read standard input")?;
    }
    if bytes.len() > most_bytes {
        let cause = format!("The text is over the limit of {} MiB.", most_bytes >> 20);
        let cure = "put it in a file, and tell the agent where that is";
        bail!(Refusal::new(RefusalCode::LimitExceeded, cause).hint(cure));
    }
    String::from_utf8(bytes).map_err(|error| {
        let at = error.utf8_error().valid_up_to();
        let problem = Exit::Usage.because(format!("the text is not UTF-8, from byte {at} on"));
        problem.hint("convert it with `iconv`, or tell the agent where the file is").into()
    })
}

/// A text for an agent to act on.
pub fn message(argument: String) -> anyhow::Result<String> {
    let message = text(argument)?;
    if message.trim().is_empty() {
        bail!(Exit::Usage.because("the text is empty"));
    }
    Ok(message)
}

/// `90s`, `12h`, `30d` or `2w`.
pub fn duration(word: &str) -> Result<Duration, String> {
    let days = jiff::SpanRelativeTo::days_are_24_hours();
    let span = word.parse::<jiff::Span>().and_then(|span| span.to_duration(days));
    span.and_then(Duration::try_from)
        .map_err(|_| "give a length of time such as 90s, 15m, 12h or 30d".into())
}

/// As [`duration`], and a bare number is seconds.
pub fn seconds(word: &str) -> Result<Duration, String> {
    match word.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds)
            .map_err(|_| "give a number of seconds, 0 or more".into()),
        Err(_) => duration(word),
    }
}

pub fn mode() -> impl TypedValueParser<Value = RuntimeMode> {
    use RuntimeMode::{ApprovalRequired, AutoAcceptEdits, FullAccess, ReadOnly};
    let modes = [ReadOnly, ApprovalRequired, AutoAcceptEdits, FullAccess];
    PossibleValuesParser::new(modes.map(RuntimeMode::as_str))
        .try_map(|word| serde_json::from_value(word.into()))
}

/// The caller's PATH, so that agents find the same tools whoever started the daemon.
pub fn path() -> Option<String> {
    std::env::var_os("PATH").map(|path| path.to_string_lossy().into_owned())
}

/// A terminal at which a person can be asked.
#[derive(Debug)]
pub struct Keyboard(File);

impl Keyboard {
    /// `None` in a script, and in a shell's background job.
    pub fn find() -> Option<Self> {
        let (stdin, stderr) = (io::stdin(), io::stderr());
        // A prompt that was piped in says nothing of whether someone is watching.
        let piped_text = STDIN_IS_SPENT.load(Ordering::Relaxed) && !stdin.is_terminal();
        let keys = if piped_text { stderr.as_fd() } else { stdin.as_fd() };
        let in_background = tcgetpgrp(keys).is_ok_and(|group| group != rustix::process::getpgrp());
        if !keys.is_terminal() || !stderr.is_terminal() || in_background {
            return None;
        }
        keys.try_clone_to_owned().ok().map(|keys| Self(keys.into()))
    }

    /// Shows a question. What was typed before it can't answer it.
    pub fn prompt(&self, question: &str) {
        // If this fails, so will the read.
        let _ = tcflush(&self.0, QueueSelector::IFlush);
        out::progress(&format!("{} ", paint(BOLD, question)));
    }

    /// Whether [`Keyboard::line`] would return at once.
    pub fn has_line(&self) -> bool {
        let mut keys = [PollFd::new(&self.0, PollFlags::IN)];
        poll(&mut keys, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
    }

    /// `None` at Ctrl-D, or if the terminal has gone.
    pub fn line(&mut self) -> Option<String> {
        // A terminal gives one line a read, and no line is longer than this.
        let mut line = [0; 4096];
        let length = self.0.read(&mut line).ok().filter(|&length| length > 0)?;
        Some(text::clean(String::from_utf8_lossy(&line[..length]).trim()).into())
    }
}

impl AsFd for Keyboard {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub fn is_yes(answer: &str) -> bool {
    ["y", "yes"].iter().any(|yes| answer.eq_ignore_ascii_case(yes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_length_of_time_needs_a_unit_unless_it_is_in_seconds() {
        assert_eq!(duration("2w"), Ok(Duration::from_secs(14 * 86_400)));
        assert_eq!(["90", "1m30s"].map(seconds), [90; 2].map(Duration::from_secs).map(Ok));
        assert!(duration("30").is_err() && duration("-1d").is_err());
        assert!(["-1", "nan", "inf", "soon"].iter().all(|word| seconds(word).is_err()));
    }
}
