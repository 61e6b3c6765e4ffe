//! Decisions about a thread as a whole.

pub mod agents;
mod files;
mod holds;
mod lifecycle;
mod purge;
pub mod settings;
