//! The command line. It is a client like any other, and reaches the daemon only through
//! `rouse-client`.
//!
//! Imports run one way: `commands` uses `top` and `watch`, which use `context`, `input` and `exit`,
//! which use `output`.

mod commands;
mod context;
pub mod exit;
mod input;
mod output;
pub mod top;
mod watch;

pub use rouse_client::Connection;

pub use self::commands::admin::AdminCommand;
pub use self::commands::job::BacklogCommand;
pub use self::commands::manual;
pub use self::commands::thread::ThreadCommand;
pub use self::context::Context;
pub use self::exit::{CliError, Exit, Outcome};
pub use self::input::{count, mode};
pub use self::output::{out, table, text, time};
