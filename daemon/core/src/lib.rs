pub mod policy;
mod rules;

pub use rules::{Limits, Recovery, Rules};
