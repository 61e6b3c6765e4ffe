//! A real daemon in a scratch home, with the test playing its agents.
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
//! deadline, which `ROUSE_TEST_PATIENCE` sets in seconds.

mod agent;
mod api;
mod cli;
mod compiled;
mod daemon;
mod history;
mod lines;
mod process;
mod repo;
mod scene;
mod stage;
mod thread;
mod turn;
mod wait;

pub use agent::Agent;
pub use api::unique;
pub use cli::{Output, Running};
pub use daemon::{PLAYED, ROUSE, Rouse};
pub use lines::{Lines, request};
pub use process::{Signal, is_alive, signal, status_field};
pub use repo::Repo;
pub use scene::QueuedWake;
pub use stage::{Behaviour, Stage};
pub use thread::{Run, Task, Thread};
pub use turn::{Ask, Turn, Verdict};
pub use wait::{PATIENCE, until, until_eq, until_some};
