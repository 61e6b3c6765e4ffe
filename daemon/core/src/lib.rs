//! Rouse's state machine: threads, queues, tasks and wakes. It has no clock, randomness or I/O.
//!
//! [`Core`] holds the open work. Each [`Core::apply`] takes one input and adds to a [`Batch`]: rows
//! to write, events and effects. The caller commits the rows, and only then replies and performs
//! the effects. Finished work leaves memory, and is read back through [`Rows`].

mod config;
mod decide;
pub mod effect;
pub mod ids;
pub mod input;
mod line;
mod loaded;
pub mod model;
pub mod policy;
pub mod read;
mod refusals;
pub mod report;
pub mod rows;
mod step;
mod summary;
#[cfg(test)]
mod tests;
mod wire;

pub use config::{CoreConfig, Limits, Recovery};
pub use decide::command::{IdempotencyKey, Repository, Resolved, ResolvedCommand};
pub use decide::environments::Holder;
pub use decide::prune::Sweep;
pub use ids::ThreadNo;
pub use input::{Input, Output, TypedInput};
pub use rows::{Batch, Rows, Tables};
pub use step::{Core, Env};

use step::Step;
