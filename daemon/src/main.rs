use std::process::ExitCode;

use rouse_agent::supervisor;
use rouse_os::process::{shim, tied};
use rouse_wasm::compile;

fn main() -> ExitCode {
    let mut args = std::env::args_os().skip(1);
    match args.next() {
        Some(first) if first == tied::SUBCOMMAND => tied::main(args),
        Some(first) if first == shim::SUBCOMMAND => shim::main(args),
        Some(first) if first == rouse_os::sandbox::SUBCOMMAND => rouse_os::sandbox::main(args),
        Some(first) if first == compile::SUBCOMMAND => compile::main(args),
        Some(first) if first == supervisor::SUBCOMMAND => supervisor::main(args),
        _ => roused::main(),
    }
}
