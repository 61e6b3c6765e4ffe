//! The real agents, at the versions that `package.json` pins, on a mock model.
//!
//! ```ignore
//! let lab = Lab::start(&[CLAUDE]);
//! assert_eq!(lab.thread(CLAUDE).send("% say hello").await_answer(), "hello");
//! ```
//!
//! `scripts/install-agents` installs them. `mock/script.rs` lists what a prompt can ask of the model.

mod acp;
mod lab;
pub mod mock;
mod native;
mod night;
mod pi;
mod projects;
mod ssh;
mod terminals;
mod tools;

pub use lab::{CLAUDE, CODEX, GEMINI, Lab, OPENCODE, PI};
