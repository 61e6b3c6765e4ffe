//! The daemon's log: on standard error, and in a file of bounded size.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

/// A file that has reached this becomes `NAME.1`, in place of the one before.
const MAX_BYTES: u64 = 4 << 20;

pub fn start(path: PathBuf) {
    let file = open(&path);
    let bytes = file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |found| found.len());
    let log = Mutex::new(Log { path, file, bytes });
    tracing_subscriber::fmt().with_target(false).with_writer(log).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
}

struct Log {
    path: PathBuf,
    file: Option<File>,
    bytes: u64,
}

fn open(path: &Path) -> Option<File> {
    OpenOptions::new().append(true).create(true).mode(0o600).open(path).ok()
}

impl Write for Log {
    /// Never fails: a full disk or a closed standard error must not stop the daemon.
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let _ = io::stderr().write_all(line);
        if self.bytes >= MAX_BYTES {
            let _ = std::fs::rename(&self.path, self.path.with_added_extension("1"));
            (self.file, self.bytes) = (open(&self.path), 0);
        }
        self.bytes += line.len() as u64;
        let _ = self.file.as_mut().map(|file| file.write_all(line));
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
