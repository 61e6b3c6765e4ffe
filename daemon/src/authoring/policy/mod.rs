//! The authors' commands for policies: the conformance suite, the decision log and its replay.
//!
//! A kind of policy is one file in `kinds/`, with its samples and a `Describe` for each hook.

mod describe;
mod kinds;
pub mod log;
pub mod replay;
mod sample;
pub mod suite;
pub mod try_one;
