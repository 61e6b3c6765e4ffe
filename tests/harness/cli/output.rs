//! What a program printed, and the form in which snapshots show it.
//!
//! After a change to the output, `cargo insta review` updates the snapshots.

use std::fmt;
use std::path::Path;
use std::process::Command;
use std::sync::LazyLock;

use regex_lite::Regex;
use serde::de::DeserializeOwned;

use crate::harness::ROUSE;

/// It displays as the command line, the standard output, the standard error with `!` before each
/// line, and the exit status.
#[derive(Debug)]
#[must_use = "check how it exited"]
pub struct Output {
    pub command: String,
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    /// Runs a command that may be slow, such as a build, with no deadline.
    #[track_caller]
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().expect("the program to start");
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        Self { command: command_line(command), code: output.status.code(), stdout, stderr }
    }

    /// Asserts that it exited with 0, and returns its standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{self:#?}");
        self.stdout
    }

    /// Asserts that it exited with `code`, and returns its standard error.
    #[track_caller]
    pub fn fails(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{self:#?}");
        self.stderr
    }

    #[track_caller]
    pub fn json<T: DeserializeOwned>(self) -> T {
        serde_json::from_str(&self.ok()).expect("JSON on standard output")
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "$ {}", normalise(&self.command))?;
        for (prefix, text) in [("", &self.stdout), ("! ", &self.stderr)] {
            for line in normalise(text).lines() {
                writeln!(f, "{}", format!("{prefix}{line}").trim_end())?;
            }
            if !text.is_empty() && !text.ends_with('\n') {
                writeln!(f, "[no final newline]")?;
            }
        }
        match self.code {
            Some(code) => writeln!(f, "[exit {code}]"),
            None => writeln!(f, "[killed]"),
        }
    }
}

pub(super) fn command_line(command: &Command) -> String {
    let program = Path::new(command.get_program()).file_name().unwrap_or_default();
    let words = [program].into_iter().chain(command.get_args()).map(|word| {
        let word = word.to_string_lossy();
        if word.is_empty() || word.contains(' ') { format!("'{word}'") } else { word.into() }
    });
    Vec::from_iter(words).join(" ")
}

/// Replaces what differs between runs or machines, and escapes control characters.
pub fn normalise(text: &str) -> String {
    static PATTERNS: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
        let scratch = tempfile::env::temp_dir().canonicalize().unwrap().join("rouse-");
        let root = regex_lite::escape(scratch.to_str().unwrap()) + "[[:alnum:]]{6}";
        let patterns = [
            (&*root, "[ROOT]"),
            (&regex_lite::escape(ROUSE), "[ROUSE]"),
            (&regex_lite::escape(env!("CARGO_PKG_VERSION")), "[VERSION]"),
            (r"(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d(:\d\d)?(\.\d+)?Z?", "[TIME]"),
            (r"\b(in|for|after) \d[\d.]*(ms|s|m)\b( \d+s\b)?", "$1 [DURATION]"),
            (r"\b(process|pid)( +)\d+", "$1$2[PID]"),
            (r"\b\d[\d.]* [kMG]?B\b", "[SIZE]"),
            (r"\bsession-\d+", "[SESSION]"),
            (r"\b[0-9a-f]{8,}\b", "[HASH]"),
        ];
        patterns.map(|(pattern, with)| (Regex::new(pattern).unwrap(), with)).into()
    });
    let escaped = text.chars().map(|c| match c.is_control() && c != '\n' {
        true => c.escape_default().to_string(),
        false => c.to_string(),
    });
    let replace =
        |text: String, (pattern, with): &(Regex, &str)| pattern.replace_all(&text, *with).into();
    PATTERNS.iter().fold(escaped.collect(), replace)
}
