//! Every test that needs the real binary, in one test program: linking it is slow.

pub mod agents;
mod daily;
pub mod harness;

mod contract;
mod faults;
mod reference;
mod soak;
