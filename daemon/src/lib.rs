//! The Rouse daemon, and the `rouse` program around it. Start with `docs/code-map.md`.
//!
//! A module imports only those in the rows below its own:
//!
//! | Modules | Job |
//! |---|---|
//! | `program` | The command line |
//! | `serve`, `authoring` | Starting and stopping the daemon; plugin authors' commands |
//! | `rpc`, `effects` | Clients' requests; what the core asks for |
//! | `host`, `maintenance` | What agents need; config reloads and pruning |
//! | `tools` | The agents' tools |
//! | `commands` | Resolving and submitting commands |
//! | `daemon` | The struct that holds the parts |
//! | `engine`, `notifier` | The writer; the user's notifier |

mod authoring;
pub mod commands;
pub mod daemon;
mod effects;
pub mod engine;
mod environment;
mod host;
mod maintenance;
mod notifier;
mod program;
mod repair;
pub mod rpc;
mod serve;
pub mod tools;

pub use self::program::{Cli, main};
