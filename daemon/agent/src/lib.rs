//! Runs agents. Each thread with an agent has its own task, an actor, which takes the core's
//! instructions and sends reports back through a [`Host`]. An actor drives one [`Session`] at a
//! time: a provider plugin's instance and its process.
//!
//! Nothing here knows any agent's protocol. That is the plugin's job.

mod actor;
mod agents;
mod check;
mod error;
mod extensions;
mod host;
mod session;
mod table;
mod translate;

pub use self::agents::Agents;
pub use self::check::{check, list_models};
pub use self::error::{AgentError, PluginFault};
pub use self::host::{AttachedFile, BoxFuture, Host, Prepared};
pub use self::session::{ProviderConfig, Session, SessionConfig, SessionOutput, Traffic};
