//! What a client or an agent can rely on, rule by rule. `faults` has what happens when things break.

mod commands;
mod control;
mod delegation;
mod events;
mod holds;
mod permissions;
mod process;
mod queue;
mod reads;
mod retention;
mod slots;
mod threads;
mod tools;
mod wakes;
