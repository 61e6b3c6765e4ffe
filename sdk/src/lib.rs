//! Write providers and policies for the Rouse daemon.
//!
//! A plugin is a type, one trait and one macro. It builds to a WebAssembly component that the
//! daemon runs in a sandbox, with no files, network, environment or clock.
//!
//! | To decide | Implement | Export with |
//! |---|---|---|
//! | in which order a queue starts | [`ordering::OrderingPolicy`] | [`export_ordering!`] |
//! | when results wake their parent | [`delivery::DeliveryPolicy`] | [`export_delivery!`] |
//! | whether an agent may do something | [`approval::ApprovalPolicy`] | [`export_approval!`] |
//! | which work gets the next slot | [`scheduling::SchedulingPolicy`] | [`export_scheduling!`] |
//! | whether a job may land | [`gate::GatePolicy`] | [`export_gate!`] |
//! | how a failed run goes on | [`recovery::RecoveryPolicy`] | [`export_recovery!`] |
//!
//! A policy's fields are its settings, read from `[policies.settings.NAME]` in the config and
//! checked on load. Unknown keys are refused. Give the fields defaults, with `#[serde(default)]`,
//! so that it loads before it is configured.
//!
//! A policy keeps nothing between calls, and every answer has a reason. If it panics or runs too
//! long, the daemon's default decides that call. The macros export on `wasm32` only, so
//! `cargo test` runs a policy natively, on inputs from [`testing`].
//!
//! With the `shell` feature, the module `shell` tells an approval policy what a command line runs.
//! To connect a new agent, see [`provider`].
//!
//! `rouse plugin new NAME --kind KIND --lang rust` makes a project that is ready to build.

#![deny(missing_docs)]

pub mod approval;
mod context;
pub mod delivery;
#[cfg(target_arch = "wasm32")]
#[allow(missing_docs, unsafe_code, clippy::undocumented_unsafe_blocks)]
mod export;
pub mod gate;
mod host;
mod macros;
pub mod ordering;
pub mod provider;
mod recent;
pub mod recovery;
pub mod scheduling;
mod settings;
#[cfg(feature = "shell")]
pub mod shell;
pub mod testing;

pub use context::{Context, Labels, LocalTime};
pub use host::log;
pub use recent::PastRequest;

#[cfg(doctest)]
#[doc = include_str!("../README.md")]
struct Readme;

/// What the export macros expand to. It is not part of the API.
#[doc(hidden)]
pub mod __private {
    #[cfg(target_arch = "wasm32")]
    pub use crate::export::{approval, delivery, gate, ordering, recovery, scheduling, wit};
    pub use crate::host::install_panic_hook;
}
