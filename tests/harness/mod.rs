//! A real daemon in a scratch home, with fake agents that the test controls.
//!
//! ```ignore
//! let rouse = Rouse::start();
//! let lead = rouse.thread();
//! let (_, turn) = lead.begin("plan the work");
//! let (review, child) = lead.delegate("review");
//! turn.finish("delegated");
//! child.finish("two findings");
//! assert!(review.wake().text.ends_with("two findings"));
//! ```
//!
//! Whatever goes wrong panics, and a failing test prints the daemon's log. Each wait has a
//! deadline, which `ROUSE_TEST_TIMEOUT` sets in seconds.

mod api;
mod backlog;
mod cli;
mod cluster;
mod daemon;
mod fake_agent;
mod generated;
mod host;
mod plugin_cache;
mod process;
mod repo;
mod setups;
mod shell_agent;
mod sshd;
mod tools;
mod wait;

pub use api::{JsonLines, Run, Task, Thread, request, unique};
pub use backlog::{Backlog, CHECK, JobTurn};
pub use cli::{Output, Running, Terminal, normalise};
pub use cluster::Namespace;
pub use daemon::{FAKE, ROUSE, Rouse};
pub use fake_agent::{AgentRequest, Behaviour, FakeAgent, FakeAgents, Turn, Verdict};
pub use generated::assert_generated;
pub use host::{HOST_PROGRAMS, Host};
pub use process::{Signal, is_alive, signal, status_field, supervisor_of};
pub use repo::Repo;
pub use setups::QueuedWake;
pub use shell_agent::shell_prompt;
pub use sshd::Sshd;
pub use tools::{installed_tool, skip};
pub use wait::{TIMEOUT, until, until_eq, until_some};
