//! The Rouse daemon, and the `rouse` program around it. `docs/code-map.md` is the way in.

mod authoring;
pub mod commands;
pub mod daemon;
pub mod engine;
mod program;
pub mod rpc;
pub mod tools;

pub use self::program::{Cli, main};
