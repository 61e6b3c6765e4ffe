//! The Rouse daemon and its command line. `docs/code-map.md` is the way in.

pub mod cli;
pub mod config;
pub mod home;
pub mod plugin;
pub mod process;
pub mod socket;
mod user_file;
pub mod workspace;
