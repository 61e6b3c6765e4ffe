//! Decisions about runs, from the queue to the end of the last turn.

mod approval;
mod attachments;
pub mod link;
mod messages;
mod queue;
mod requests;
mod retries;
mod spend;
mod status;
pub mod tool_approval;
mod transcript;
pub mod turns;
mod unanswered;
