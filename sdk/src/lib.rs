//! Write providers and policies for the Rouse daemon.

#![deny(missing_docs)]

mod host;
pub mod provider;
mod settings;

pub use host::log;

/// What the export macros expand to. It is no part of the API.
#[doc(hidden)]
pub mod __private {
    pub use crate::host::install_panic_hook;
    pub use crate::settings::parse_settings;
}
