//! The programs that Rouse is compared with. Each syncs every write that it acknowledges.

mod http;
mod restate;
mod temporal;
mod valkey;

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::Duration;

pub use self::restate::Restate;
pub use self::temporal::Temporal;
pub use self::valkey::Valkey;
use crate::Options;
use crate::measure::await_answer;

const LOOPBACK: &str = "127.0.0.1";

/// Each call stores one message durably.
pub type Enqueue = Box<dyn FnMut() + Send>;

pub trait Peer: Sized {
    const NAME: &str;

    /// Returns `None` if it is not installed.
    fn start(options: &Options) -> Option<Self>;

    /// A new queue that nothing drains, with a connection of its own.
    fn queue(&self) -> Enqueue;
}

/// A file that `scripts/install-peers` has made.
fn installed(options: &Options, path: &str) -> Option<PathBuf> {
    Some(options.peers.as_ref()?.join(path)).filter(|path| path.exists())
}

fn free_ports<const N: usize>() -> [u16; N] {
    let listeners = [(); N].map(|()| TcpListener::bind((LOOPBACK, 0)).unwrap());
    listeners.map(|free| free.local_addr().unwrap().port())
}

/// Dropping it kills the process.
struct Server(Child);

impl Server {
    /// Runs `command` in `dir`, with no environment, and waits until it `answers`.
    fn start(command: &mut Command, dir: &Path, mut answers: impl FnMut() -> bool) -> Self {
        let log = dir.join("log");
        let output = || File::options().append(true).create(true).open(&log).unwrap();
        command.env_clear().env("HOME", dir).current_dir(dir).stdout(output()).stderr(output());
        let spawned = command.spawn();
        let mut server = Self(spawned.unwrap_or_else(|error| panic!("{command:?}: {error}")));
        await_answer(Duration::from_millis(2), || {
            let has_exited = server.0.try_wait().unwrap().is_some();
            assert!(!has_exited, "{command:?} exited: {}", fs::read_to_string(&log).unwrap());
            answers()
        });
        server
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
