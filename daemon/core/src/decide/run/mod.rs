//! Decisions about runs, from the queue to the end of the last turn.

mod attachments;
mod messages;
mod queue;
mod requests;
mod retries;
pub(crate) mod spend;
mod status;
mod transcript;
pub mod turns;
mod unanswered;
