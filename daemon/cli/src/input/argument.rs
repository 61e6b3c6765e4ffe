//! Reads a text argument, or standard input in place of `-`.

use std::io::{self, IsTerminal, Read};
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context as _, bail};
use rouse_api::{MAX_TEXT_BYTES, Refusal, RefusalCode};

use crate::exit::Exit;
use crate::output::out;

static STDIN_WAS_READ: AtomicBool = AtomicBool::new(false);

pub fn stdin_was_read() -> bool {
    STDIN_WAS_READ.load(Ordering::Relaxed)
}

/// Refuses a second use of standard input.
pub fn claim_stdin() -> anyhow::Result<()> {
    if STDIN_WAS_READ.swap(true, Ordering::Relaxed) {
        bail!(Exit::Usage.because("only one text can be read from standard input"));
    }
    Ok(())
}

/// Reads a text that may be empty.
pub fn text(argument: String) -> anyhow::Result<String> {
    text_within(argument, MAX_TEXT_BYTES)
}

pub fn text_within(argument: String, max_bytes: usize) -> anyhow::Result<String> {
    let mut bytes = argument.into_bytes();
    if bytes == b"-" {
        claim_stdin()?;
        if io::stdin().is_terminal() {
            out::note("Type the text, then Ctrl-D.");
        }
        bytes.clear();
        let mut stdin = io::stdin().take(max_bytes as u64 + 1);
        stdin.read_to_end(&mut bytes).context("can't read standard input")?;
    }
    if bytes.len() > max_bytes {
        let cause = format!("The text is over the limit of {} MiB.", max_bytes >> 20);
        let hint = "put it in a file, and tell the agent where that is";
        bail!(Refusal::new(RefusalCode::LimitExceeded, cause).hint(hint));
    }
    String::from_utf8(bytes).map_err(|error| {
        let at = error.utf8_error().valid_up_to();
        let error = Exit::Usage.because(format!("the text is not UTF-8, from byte {at} on"));
        error.hint("convert it with `iconv`, or tell the agent where the file is").into()
    })
}

/// Reads a text for an agent to act on, which must not be blank.
pub fn message(argument: String) -> anyhow::Result<String> {
    let message = text(argument)?;
    if message.trim().is_empty() {
        bail!(Exit::Usage.because("the text is empty"));
    }
    Ok(message)
}
