//! Compiles, links and runs components, under limits on their fuel, memory and output.

pub mod bindings;
mod code;
pub mod compile;
mod error;
mod instance;
mod log;
mod store;

pub use self::code::{BUNDLED, Bundled, Code};
pub use self::error::{CallError, CodeError, sanitize};
pub(crate) use self::instance::impl_exports;
pub use self::instance::{Exports, Instance};
pub use self::log::PluginLog;
pub use self::store::{Limits, Linked, Store};
