//! Decisions about a thread as a whole.

pub mod agents;
mod attach;
mod files;
mod fork;
mod holds;
mod lifecycle;
mod placement;
mod purge;
mod sandbox;
pub mod settings;
