//! Delegated tasks, and how their results reach the parent.

mod delegation;
mod scenarios;
mod wakes;
