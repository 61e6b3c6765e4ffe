//! The config and the plugins that are in use, and how saved files replace them.
//!
//! `dir` tracks the files of one folder. `catalog` is a snapshot of the config and both folders,
//! and `reloader` replaces it. `resolver` finds providers in it, and `decider` calls its policies.

mod catalog;
mod decider;
mod dir;
mod file;
mod reloader;
mod requirements;
mod resolver;
mod scheduling;
mod watch;

pub use self::catalog::InvalidConfig;
pub use self::decider::{Decider, utc_offset};
pub use self::file::DirKind;
pub use self::reloader::Registry;
pub use self::resolver::{ProviderResolver, ProviderSpec};
pub use self::watch::spawn_watcher;
