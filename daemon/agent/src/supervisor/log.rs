//! Passes a supervisor's log to the daemon's. Lines are dropped if too many wait for a link.

use std::io;
use std::sync::Arc;

use rouse_core::model::head;
use rouse_link::LogLevel;
use rouse_link::bounds::PROSE_BYTES;
use tracing::{Level, Metadata};
use tracing_subscriber::fmt::MakeWriter;

use super::owner::Shared;

pub fn start(shared: Arc<Shared>, is_verbose: bool) {
    let format = tracing_subscriber::fmt().without_time().with_level(false).with_target(false);
    let level = if is_verbose { Level::DEBUG } else { Level::INFO };
    format.with_max_level(level).with_writer(Log { shared, level: LogLevel::Info }).init();
}

#[derive(Clone)]
struct Log {
    shared: Arc<Shared>,
    level: LogLevel,
}

impl MakeWriter<'_> for Log {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        self.clone()
    }

    fn make_writer_for(&self, metadata: &Metadata) -> Self {
        let level = match *metadata.level() {
            Level::ERROR | Level::WARN => LogLevel::Warn,
            Level::INFO => LogLevel::Info,
            _ => LogLevel::Debug,
        };
        Self { level, ..self.clone() }
    }
}

impl io::Write for Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        let text = String::from_utf8_lossy(line);
        self.shared.log(self.level, head(text.trim(), PROSE_BYTES).into());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
