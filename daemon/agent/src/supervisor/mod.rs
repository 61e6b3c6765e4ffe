//! `rouse __supervise`: the process that runs one thread's actor, beside its agent.
//!
//! It needs nothing from the daemon's machine but its link, and outlives the daemon for as long as
//! it was told to. It exits once it has no agent, and the daemon has all its reports.

mod launch;
mod log;
mod owner;
mod serve;
mod tools;

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixListener;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use rouse_os::home::Home;

pub use self::launch::{open, quit, sweep};

/// `rouse __supervise ID CONFIG STATE CACHE` has the listener for its link as its standard input.
pub const SUBCOMMAND: &str = "__supervise";

pub fn main(args: impl Iterator<Item = OsString>) -> ExitCode {
    let Ok([id, config, state, cache]) = <[OsString; 4]>::try_from(Vec::from_iter(args)) else {
        eprintln!("{SUBCOMMAND} is for the daemon, which starts it for each agent");
        return ExitCode::from(2);
    };
    let (id, home) =
        (id.to_string_lossy(), Home::from_dirs([config, state, cache].map(PathBuf::from)));
    match run(&home, &id) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("the supervisor {id} failed: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(home: &Home, id: &str) -> io::Result<()> {
    // No signal for the daemon's terminal or group may reach the agent.
    rustix::process::setsid()?;
    std::sync::LazyLock::force(&rouse_os::process::INSTALLED_AT);
    let listener = UnixListener::from(io::stdin().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdin(File::open("/dev/null")?)?;
    let mut runtime = tokio::runtime::Builder::new_current_thread();
    runtime.enable_all().max_blocking_threads(2).thread_keep_alive(Duration::from_millis(500));
    let runtime = runtime.build()?;
    let result = runtime.block_on(serve::serve(home, id, listener));
    runtime.shutdown_background();
    result
}
