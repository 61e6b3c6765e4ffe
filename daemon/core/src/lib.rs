//! Rouse's state machine: threads, queues, tasks, wakes and jobs. It has no clock or randomness, and
//! no I/O but the lookup of a schedule's time zone.
//!
//! [`Core`] holds the open work. Each [`Core::apply`] takes one input and adds to a [`Batch`]: rows
//! to write, events and effects. The caller commits the rows, and only then replies and performs
//! the effects. Finished work leaves memory, and is read back through [`Rows`].

mod backlog;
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

pub use config::{CoreConfig, JobSettings, Limits, Price, Recovery};
pub use decide::command::{IdempotencyKey, NewAttachment, Repository, Resolved, ResolvedCommand};
pub use decide::environments::Holder;
pub use decide::prune::Sweep;
pub use ids::{JobNo, ThreadNo};
pub use input::{Input, Output, TypedInput};
pub use rows::{Batch, Rows, Tables};
pub use step::{Core, Env};

use step::Step;
