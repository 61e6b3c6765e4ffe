//! The control socket: its framing, commands, reads and events.

mod commands;
mod control;
mod events;
mod reads;
