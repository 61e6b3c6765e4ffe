//! Decisions about delegated tasks and their results.

mod delegation;
mod wakes;
