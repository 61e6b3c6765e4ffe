//! Calls provider plugins.

mod instance;
mod plugin;

pub use self::instance::ProviderInstance;
pub use self::plugin::Provider;
