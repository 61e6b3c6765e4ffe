//! Agents and plugins that fail, and daemons that are killed.

mod agents;
#[cfg(target_os = "linux")]
mod clock;
mod failover;
mod growth;
mod log;
mod output;
mod plugins;
mod processes;
mod restarts;
mod supervisors;
mod usage_limits;
