//! The link between the daemon and an agent's supervisor: lines of JSON, on any byte stream.
//!
//! The supervisor greets with its [`PROTOCOL`], and the daemon answers [`Down::Hello`]. The stream
//! may end at any byte. On the next one, the daemon repeats the instructions that were not
//! acknowledged, and the supervisor its uncommitted batches and its open calls.
//!
//! A supervisor may be on a machine that is less trusted. So no frame from it names a thread, and
//! [`Up::parse`] checks the size of all that it says.

pub mod bounds;
mod connection;
mod frames;
mod queue;
mod setup;
#[cfg(test)]
mod tests;

pub use self::connection::{Connection, Duplex, Frame, LinkError, Stream};
pub use self::frames::{Call, Down, Hello, LogLevel, Reply, Settings, Status, Up};
pub use self::queue::ReportQueue;
pub use self::setup::{AgentSpec, AttachedFile, Bytes, Setup};

/// Raise this with any change to a frame, or to a type of the core that is in one.
pub const PROTOCOL: u32 = 1;
/// The oldest protocol that this daemon can still speak. Older supervisors are told to quit.
pub const OLDEST_PROTOCOL: u32 = 1;
