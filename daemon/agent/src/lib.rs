//! Runs agents. An actor takes the core's instructions for one thread, and sends reports back. It
//! drives one [`Session`] at a time: a provider plugin's instance and its process.
//!
//! The actor of an agent with a process runs in a [`supervisor`], which can outlive the daemon. In
//! the daemon, each thread has a driver, which starts that supervisor and keeps the link to it. It
//! reaches the rest of the daemon through a [`Host`].
//!
//! Nothing here knows any agent's protocol. That is the plugin's job.

mod actor;
mod agents;
mod check;
mod driver;
mod error;
mod extensions;
mod host;
mod session;
pub mod supervisor;
mod table;
mod translate;

pub use rouse_link::{AttachedFile, Bytes, Duplex, Stream};

pub use self::agents::Agents;
pub use self::check::{check, list_models};
pub use self::error::{AgentError, PluginFault, unauthorized};
pub use self::host::{BoxFuture, Cancelled, Host, Open, OpenError, Prepared, ToolRequest};
pub use self::session::{ProviderConfig, Session, SessionConfig, SessionOutput, Traffic};
