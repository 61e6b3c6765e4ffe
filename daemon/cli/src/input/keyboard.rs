//! Asks the user at the terminal.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsFd, BorrowedFd};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::termios::{QueueSelector, tcflush, tcgetpgrp};

use super::argument::stdin_was_read;
use crate::output::out::{self, BOLD, paint};
use crate::output::text::clean;

/// A terminal at which a person can be asked.
#[derive(Debug)]
pub struct Keyboard(File);

impl Keyboard {
    /// Returns `None` in a script, and in a shell's background job.
    pub fn find() -> Option<Self> {
        let (stdin, stderr) = (io::stdin(), io::stderr());
        // When the text was piped in, a user may still be at the terminal of standard error.
        let piped_text = stdin_was_read() && !stdin.is_terminal();
        let keys = if piped_text { stderr.as_fd() } else { stdin.as_fd() };
        let in_background = tcgetpgrp(keys).is_ok_and(|group| group != rustix::process::getpgrp());
        if !keys.is_terminal() || !stderr.is_terminal() || in_background {
            return None;
        }
        keys.try_clone_to_owned().ok().map(|keys| Self(keys.into()))
    }

    /// Shows a question. Earlier input is discarded, so that it can't be taken for the answer.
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

    /// Returns `None` at Ctrl-D, or if the terminal has gone.
    pub fn line(&mut self) -> Option<String> {
        // A terminal gives one line a read, and no line is longer than this.
        let mut line = [0; 4096];
        let length = self.0.read(&mut line).ok().filter(|&length| length > 0)?;
        Some(clean(String::from_utf8_lossy(&line[..length]).trim()).into())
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
