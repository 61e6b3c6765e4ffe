//! The Rouse daemon, and the `rouse` program around it. Start with `docs/code-map.md`.
//!
//! A module imports only those in the rows below its own:
//!
//! | Modules | Job |
//! |---|---|
//! | `program` | The command line |
//! | `serve`, `serve_host`, `authoring` | Starting and stopping the daemon; serving one on a host; plugin authors' commands |
//! | `rpc`, `effects` | Clients' requests; what the core asks for |
//! | `host`, `jobs`, `maintenance`, `web` | What agents and jobs need; config reloads and pruning; the web page's process |
//! | `tools` | The agents' tools |
//! | `commands` | Resolving and submitting commands |
//! | `hosts` | Other machines, and the copies of worktrees on them |
//! | `daemon` | The struct that holds the parts |
//! | `engine`, `checks`, `notifier`, `shutdown` | The writer; the running checks; the user's notifier; requests to stop |

mod attachments;
mod authoring;
mod checks;
pub mod commands;
pub mod daemon;
mod effects;
pub mod engine;
mod environment;
mod host;
mod hosts;
mod jobs;
mod maintenance;
mod notifier;
mod program;
mod repair;
pub mod rpc;
mod sandbox;
mod serve;
mod serve_host;
mod shutdown;
pub mod terminal;
mod tools;
mod web;

pub use self::program::{Cli, main};
