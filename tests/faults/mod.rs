//! Agents and plugins that fail, and daemons that are killed.

mod agents;
mod failover;
mod log;
mod output;
mod plugins;
mod processes;
mod restarts;
mod usage_limits;
