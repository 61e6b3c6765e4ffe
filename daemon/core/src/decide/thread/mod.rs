//! Decisions about a thread as a whole.

pub mod agents;
mod files;
mod holds;
mod lifecycle;
pub mod settings;
