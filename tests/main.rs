//! Every test that needs the real binary, in one test program: linking it is slow.

pub mod agents;
mod daily;
pub mod harness;

mod authoring;
mod cli;
mod contract;
mod disk;
mod docs;
mod editor;
mod faults;
mod fixture;
mod frozen_wit;
mod hosts;
mod jobs;
#[cfg(target_os = "linux")]
mod kubernetes;
mod policies;
mod released;
mod reload;
#[cfg(target_os = "linux")]
mod sandbox;
mod soak;
mod web;
