//! What goes over Rouse's control socket: JSON-RPC 2.0, one value a line.
//!
//! ```no_run
//! use rouse_api::{Client, method};
//!
//! let mut client = Client::connect("/run/user/1000/rouse/rouse.sock")?;
//! for summary in client.call(&method::ListThreads::default())?.threads {
//!     println!("{}: {}", summary.thread.name, summary.summary);
//! }
//! # Ok::<(), rouse_api::ClientError>(())
//! ```
//!
//! Ids are opaque strings. A newer daemon may send fields, events and enum values that these types
//! don't know: fields are skipped, and such a value reads as `Unknown`.

mod client;
mod command;
mod env;
mod error;
mod event;
mod job;
pub mod method;
mod money;
mod openrpc;
mod record;
mod schedule;
mod time;
pub mod tools;
mod vocabulary;

pub use client::{Client, ClientError};
pub use command::*;
pub use env::{VariableValue, Variables};
pub use error::{Refusal, RefusalCode, RpcError};
pub use event::{EVENT_METHOD, Event, MessageUpdate, NodeUpdate, Payload};
pub use job::*;
pub use money::Usd;
pub use openrpc::openrpc;
pub use record::*;
pub use schedule::*;
pub use time::Timestamp;
pub use vocabulary::*;

/// The longest line that the daemon reads, in bytes.
pub const MAX_LINE_BYTES: usize = 16 << 20;

/// The longest text of a message, a task or standing instructions, in bytes.
pub const MAX_TEXT_BYTES: usize = 1 << 20;
