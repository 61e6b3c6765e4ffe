//! Reads what a user gives: texts, counts, lengths of time, and answers at a terminal.

mod agents;
mod argument;
mod attachments;
pub mod count;
mod default_agent;
mod directory;
mod keyboard;
mod moment;
mod values;

pub use self::agents::Agents;
pub use self::argument::{claim_stdin, message, text, text_within};
pub use self::attachments::Attachments;
pub use self::default_agent::{installed_agents, with_an_agent};
pub use self::directory::{current_project, working_directory};
pub use self::keyboard::{Keyboard, is_yes};
pub use self::moment::moment;
pub use self::values::{duration, mode, seconds};

/// The caller's PATH, so that agents find the same tools whoever started the daemon.
pub fn path() -> Option<String> {
    std::env::var_os("PATH").map(|path| path.to_string_lossy().into_owned())
}
