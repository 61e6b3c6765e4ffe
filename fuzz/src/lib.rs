//! What must hold of each of Rouse's parsers, whatever it is given. Each module has a `check`,
//! which panics if that does not hold, and the `PIECES` that its inputs are commonly made of.
//! libFuzzer drives them from `targets/`, and a seeded generator from `tests/`.

pub mod providers;
pub mod shell;
pub mod text;
pub mod wire;

// The daemon's own files, since linking the daemon would compile wasmtime with instrumentation.
#[path = "../../daemon/src/config/mod.rs"]
pub mod config;
#[path = "../../daemon/src/cli/count.rs"]
mod count;
#[path = "../../daemon/src/rpc/frame.rs"]
pub mod frame;
#[path = "../../daemon/src/lines.rs"]
mod lines;
#[path = "../../daemon/src/workspace/listing.rs"]
pub mod listing;
#[path = "../../policies/rules/src/paths.rs"]
mod paths;
#[path = "../../daemon/src/store/record.rs"]
mod record;
#[path = "../../daemon/src/agent/repair.rs"]
mod repair;
#[path = "../../daemon/src/cli/text.rs"]
pub mod terminal;
#[path = "../../daemon/src/user_file.rs"]
pub mod user_file;
#[path = "../../daemon/src/cli/top/wrap.rs"]
mod wrap;
