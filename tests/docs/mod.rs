//! The reference pages in `docs/` agree with the code.

mod api;
mod cli;
mod config;
