//! The Rouse daemon and its command line. `docs/code-map.md` is the way in.

pub mod cli;
pub mod home;
pub mod process;
pub mod socket;
pub mod workspace;
