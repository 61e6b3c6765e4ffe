//! What the commands that wait on a thread share: following it, prompting the user, and Ctrl-C.

pub mod interrupt;
pub mod jobs;
pub mod prompter;
pub mod watcher;
