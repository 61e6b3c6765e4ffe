//! The links to other machines. Each is one command's standard streams, which carry many streams
//! at once. This crate makes and keeps the links, and knows nothing of what is said on them.

mod connection;
mod kubernetes;
mod launch;
mod links;
mod serve;
#[cfg(test)]
mod tests;
pub mod transport;
pub mod wire;

use std::pin::Pin;

pub use self::connection::{Connection, Stream};
pub use self::launch::{SUBCOMMAND, dial};
pub use self::links::{LinkState, Links, Observer};
pub use self::serve::serve;

pub type BoxFuture<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

/// The version of all that is said on a link. Both ends must have the same.
pub const PROTOCOL: u32 = 1;

/// The far end of one link.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Place {
    pub host: String,
    /// The name of a worktree's copy, if the host has a link for each.
    pub worktree: Option<String>,
}

/// Why there is no link, in sentences for the user.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum LinkError {
    /// It may be back later.
    #[error("{0}")]
    Away(String),
    /// Trying again won't help.
    #[error("{0}")]
    Refused(String),
    /// What was there must be given up.
    #[error("{0}")]
    Lost(String),
}

/// The end of a text from a host, with no terminal codes.
pub fn plain(text: &str, max_bytes: usize) -> String {
    let text = anstream::adapter::strip_str(text).to_string().replace('\r', "");
    text[text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..].trim().into()
}
