//! What every client of the daemon needs: a connection that survives restarts, starting and
//! stopping the daemon, following events, and assembling transcripts.
//!
//! This crate prints nothing and knows no exit codes. Each front end words an [`Error`]'s cure
//! for its own users.

pub mod backlog;
mod channel;
mod connection;
mod error;
mod follow;
pub mod launch;
pub mod mcp;
pub mod service;
pub mod subprocess;
pub mod text;
pub mod transcript;

pub use rouse_os::env::StartedBy;
pub use rouse_os::home::Home;
pub use rouse_os::process::tied;
pub use rouse_os::sandbox::probe as probe_sandbox;
pub use rouse_os::socket::MAX_PATH_BYTES as MAX_SOCKET_PATH_BYTES;

pub use self::channel::{DaemonInfo, VersionMismatch};
pub use self::connection::{Connection, tree_of};
pub use self::error::{Error, Result, check_deadline};
pub use self::follow::{Follower, Next};
