//! Decisions about runs, from the queue to the end of the last turn.

mod messages;
mod queue;
mod requests;
mod retries;
mod status;
mod transcript;
pub mod turns;
mod unanswered;
