//! The plugin host: loads providers and policies, runs them in a sandbox, and reloads them and the
//! config when their files change.
//!
//! The daemon uses [`Plugins`]. A command that needs no daemon uses [`Loader`].
//!
//! Each layer imports only those before it: `sandbox`, then `policy` and `provider`, then `loader`,
//! `registry` and `plugins`.

mod loader;
mod plugins;
mod policy;
mod provider;
mod registry;
mod sandbox;
#[cfg(test)]
mod tests;
pub mod toolchain;

pub use self::loader::{LoadError, Loader, MAX_SCRIPT_BYTES, MAX_WASM_BYTES, Plugin};
pub use self::plugins::{Plugins, StartError};
pub use self::policy::{CallOutcome, Policy, PolicyInput};
pub use self::provider::{Provider, ProviderInstance};
pub use self::registry::{Decider, InvalidConfig, ProviderSpec, utc_offset};
pub use self::sandbox::{CallError, CodeError, compile};

/// The types of the provider interface, generated from `sdk/wit/provider.wit`.
pub mod wit {
    pub use crate::sandbox::bindings::provider::*;
}
