//! The daemon's log: on standard error, and in a file of bounded size.

use std::fs::{File, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use tracing::Level;
use tracing_subscriber::filter::{ParseError, Targets};
use tracing_subscriber::prelude::*;

/// The environment variable that says what is logged, such as `debug` or `roused::rpc=debug`.
const FILTER_VARIABLE: &str = "ROUSE_LOG";
/// A file that has reached this size becomes `NAME.1`, and replaces the previous one.
const MAX_BYTES: u64 = 4 << 20;

pub fn start(path: PathBuf) {
    let file = open(&path);
    let bytes = file.as_ref().and_then(|file| file.metadata().ok()).map_or(0, |found| found.len());
    let log = Mutex::new(Log { path, file, bytes });
    let setting = std::env::var_os(FILTER_VARIABLE).unwrap_or_default();
    let (filter, error) = match filter(&setting.to_string_lossy()) {
        Ok(filter) => (filter, None),
        Err(error) => (default_filter(), Some(error)),
    };
    // Whoever sets a filter needs to see the targets that it can name.
    let format = tracing_subscriber::fmt().with_target(!setting.is_empty()).with_writer(log);
    format.with_max_level(Level::TRACE).finish().with(filter).init();
    std::panic::set_hook(Box::new(|panic| tracing::error!("{panic}")));
    if let Some(error) = error {
        tracing::warn!(
            "{FILTER_VARIABLE}={setting:?} is ignored: {error}. Try `debug` or `roused::rpc=debug`"
        );
    }
}

fn default_filter() -> Targets {
    Targets::new().with_default(Level::INFO)
}

/// Targets that `setting` does not name stay at `info`, so that a misspelt one hides no warning.
fn filter(setting: &str) -> Result<Targets, ParseError> {
    let directives = setting.split(',').map(str::trim).filter(|directive| !directive.is_empty());
    Vec::from_iter(["info"].into_iter().chain(directives)).join(",").parse()
}

/// Rotation is done here because `file-rotate` panics if it can't make the folder, or loses the file.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_changes_only_the_targets_that_it_names() {
        let enables =
            |setting, target, level| filter(setting).unwrap().would_enable(target, &level);
        assert!(enables("", "roused::rpc", Level::INFO));
        assert!(!enables("", "roused::rpc", Level::DEBUG));
        assert!(enables("debug", "rouse_store", Level::DEBUG));
        assert!(!enables("warn", "rouse_store", Level::INFO));

        let setting = "rouse_agent=warn, roused::rpc=debug,";
        assert!(enables(setting, "roused::rpc::methods", Level::DEBUG));
        assert!(!enables(setting, "rouse_agent", Level::INFO));
        assert!(enables(setting, "rouse_store", Level::INFO));
        assert!(!enables(setting, "rouse_store", Level::DEBUG));
        assert!(filter("roused=loud").is_err());
    }
}
