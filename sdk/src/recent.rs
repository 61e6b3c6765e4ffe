//! The requests that an agent has already made in its turn.

use serde::Deserialize;

/// An earlier request of the same turn. See [`Context::recent`](crate::Context::recent).
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[non_exhaustive]
pub struct PastRequest {
    /// `command`, `edit`, `read`, `fetch`, `tool` or `question`.
    pub kind: String,
    /// The agent's description of it.
    pub title: String,
    /// The first 2 KiB of its shell line.
    pub command: Option<String>,
    /// The first 8 of its files.
    pub paths: Vec<String>,
    /// `allowed`, `denied`, `pending` or `expired`.
    pub outcome: String,
}
