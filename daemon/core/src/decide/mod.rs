//! The decisions. Each makes every check that could refuse it before it changes anything, and
//! leaves the consequences to [`reconcile`].

mod clock;
pub mod command;
pub mod environments;
mod job;
pub mod prune;
mod reconcile;
mod recovery;
pub(crate) mod run;
mod scheduling;
mod slots;
mod task;
mod thread;

use rouse_api::{MAX_TEXT_BYTES, Refusal, RefusalCode};

#[cfg(test)]
pub(crate) use self::slots::MAX_ASKING;

type Result<T = (), E = Refusal> = std::result::Result<T, E>;

/// The longest title, id or other label.
const MAX_LABEL_BYTES: usize = 1024;

fn invalid(message: impl Into<String>) -> Refusal {
    Refusal::new(RefusalCode::InvalidValue, message)
}

fn check_size(what: &str, text: &str, limit: usize) -> Result {
    if text.len() <= limit {
        return Ok(());
    }
    let message = format!("The {what} has {} bytes, and the limit is {limit}.", text.len());
    let hint = match limit {
        MAX_TEXT_BYTES => "put it in a file, and tell the agent to read that",
        _ => "use a shorter one",
    };
    Err(Refusal::new(RefusalCode::LimitExceeded, message).hint(hint))
}

fn check_text(what: &str, text: &str) -> Result {
    if text.trim().is_empty() {
        return Err(invalid(format!("The {what} is empty.")).hint("say what the agent should do"));
    }
    check_size(what, text, MAX_TEXT_BYTES)
}

fn check_label(what: &str, label: &Option<String>) -> Result {
    label.as_ref().map_or(Ok(()), |label| check_size(what, label, MAX_LABEL_BYTES))
}

fn check_id(what: &str, id: &Option<String>) -> Result {
    if id.as_ref().is_some_and(|id| id.is_empty() || id.contains(char::is_control)) {
        return Err(invalid(format!("The {what} is empty or has a control character."))
            .hint("use printable text"));
    }
    check_label(what, id)
}

fn nonempty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}
