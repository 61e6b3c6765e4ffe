//! Every test that needs the real binary, in one test program: linking it is slow.

pub mod agents;
mod daily;
pub mod harness;

mod api_reference;
mod authoring;
mod bad_plugins;
mod cli;
mod config_manual;
mod contract;
mod disk;
mod faults;
mod fixture;
mod frozen_wit;
mod policies;
mod reference;
mod reload;
mod soak;
mod write_a_provider;
