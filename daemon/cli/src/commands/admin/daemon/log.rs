//! `rouse daemon log`. It reads the files, so it works while the daemon is down.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use anyhow::Context as _;

use crate::context::Context;
use crate::exit::{Exit, Outcome};
use crate::output::out;
use crate::output::text::clean;

const FOLLOW_EVERY: Duration = Duration::from_millis(200);

#[derive(Debug, clap::Args)]
pub struct Log {
    /// Go on printing as the log grows
    #[arg(short, long)]
    follow: bool,
    /// How many of the last lines
    #[arg(short = 'n', long, value_name = "N", default_value_t = 100)]
    lines: usize,
}

impl Log {
    pub fn run(self, cx: &Context) -> Outcome {
        let path = cx.home.log();
        let unreadable = || format!("can't read {}", path.display());
        let mut tail = Tail::default();
        let mut lines =
            Tail::default().read(&path.with_added_extension("1")).with_context(unreadable)?;
        lines.extend(tail.read(&path).with_context(unreadable)?);
        if lines.is_empty() && !self.follow {
            out::note("The daemon has logged nothing yet.");
        }
        lines.drain(..lines.len().saturating_sub(self.lines));
        loop {
            for line in &lines {
                match cx.json {
                    true => out::json(&serde_json::json!({ "line": line }))?,
                    false => out::line(clean(line))?,
                }
            }
            if !self.follow {
                return Ok(Exit::Done);
            }
            std::thread::sleep(FOLLOW_EVERY);
            lines = tail.read(&path).with_context(unreadable)?;
        }
    }
}

/// Reads a log as it grows, and goes on with the next file when it is rotated.
#[derive(Default)]
struct Tail {
    file: Option<BufReader<File>>,
    partial: Vec<u8>,
}

impl Tail {
    /// Returns the complete lines that were added since the last call.
    fn read(&mut self, path: &Path) -> io::Result<Vec<String>> {
        // The path is checked first, so that a rotated file is read to its end before it is closed.
        let at_path = fs::metadata(path).map(|file| file.ino()).ok();
        let mut lines = self.drain()?;
        let open = self.file.as_ref().map(|file| file.get_ref().metadata()).transpose()?;
        if open.map(|file| file.ino()) != at_path || at_path.is_none() {
            self.file = match File::open(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                file => Some(BufReader::new(file?)),
            };
            lines.extend(self.drain()?);
        }
        Ok(lines)
    }

    fn drain(&mut self) -> io::Result<Vec<String>> {
        let mut lines = Vec::new();
        while let Some(file) = &mut self.file
            && file.read_until(b'\n', &mut self.partial)? > 0
            && let Some(line) = self.partial.strip_suffix(b"\n")
        {
            lines.push(String::from_utf8_lossy(line).into_owned());
            self.partial.clear();
        }
        Ok(lines)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn no_line_is_lost_or_split_when_the_log_is_rotated() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log");
        let mut tail = Tail::default();
        assert!(tail.read(&path).unwrap().is_empty());

        let mut first = File::create(&path).unwrap();
        first.write_all(b"one\ntw").unwrap();
        assert_eq!(tail.read(&path).unwrap(), ["one"]);

        first.write_all(b"o\n").unwrap();
        fs::rename(&path, folder.path().join("log.1")).unwrap();
        fs::write(&path, "three\n").unwrap();
        assert_eq!(tail.read(&path).unwrap(), ["two", "three"]);
    }
}
