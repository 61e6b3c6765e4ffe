//! The web page and its server. It is a client like any other, and reaches the daemon only through
//! `rouse-client`.
//!
//! `server` decides who gets in, and `pages` what they see. `pages` knows nothing of HTTP.

pub mod address;
mod devices;
mod error;
mod origin;
mod pages;
mod server;

pub use self::devices::{Device, Devices, LINK_LIFETIME};
pub use self::error::Error;
pub use self::origin::Origin;
pub use self::server::{Options, Server, Tls};

/// A page's answer to a request.
#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub content_type: &'static str,
    pub body: String,
}
