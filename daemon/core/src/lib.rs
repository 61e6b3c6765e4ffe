//! Rouse's state machine: threads, queues, tasks and wakes. It has no clock, randomness or I/O.
//!
//! [`Core`] holds the open work. Each [`Core::apply`] takes one input and adds to a [`Batch`]: rows
//! to write, events and effects. The caller commits the rows, and only then replies and performs
//! the effects. Finished work leaves memory, and is read back through [`Rows`].

#[cfg(test)]
mod check;
mod decide;
pub mod effect;
pub mod ids;
pub mod input;
pub mod model;
mod open;
pub mod policy;
pub mod read;
pub mod report;
pub mod rows;
mod rules;
mod step;
#[cfg(test)]
mod tests;
mod wire;

pub use decide::command::{IdempotencyKey, Repository, Resolved, ResolvedCommand};
pub use decide::prune::Sweep;
pub use ids::ThreadNo;
pub use input::{Input, Output, TypedInput};
pub use rows::{Batch, Rows, Tables};
pub use rules::{CoreConfig, Limits, Recovery};
pub use step::{Core, Step, World};
