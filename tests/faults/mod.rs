//! Agents that fail, and daemons that are killed.

mod agents;
mod output;
mod processes;
mod restarts;
mod usage_limits;
