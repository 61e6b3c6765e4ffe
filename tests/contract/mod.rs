//! What a client or an agent can rely on, rule by rule. `faults` has what happens when things break.

mod api;
mod holds;
mod permissions;
mod process;
mod queue;
mod retention;
mod slots;
mod tasks;
mod threads;
mod tools;
