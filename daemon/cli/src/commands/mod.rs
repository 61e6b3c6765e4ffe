//! The commands. Each is a clap `Args` type with a `run(self, &Context) -> Outcome`, and a variant
//! of [`thread::ThreadCommand`], [`job::BacklogCommand`] or [`admin::AdminCommand`].

pub mod admin;
pub mod job;
pub mod manual;
pub mod thread;
