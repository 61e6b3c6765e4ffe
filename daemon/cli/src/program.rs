//! Runs one of the system's programs, for a bounded time.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};

const TIMEOUT: Duration = Duration::from_secs(100);
const MAX_OUTPUT_BYTES: u64 = 16 << 10;

/// What it printed, trimmed. The error has what it complained of.
pub fn run(program: &str, args: &[&str]) -> anyhow::Result<String> {
    let line = [&[program], args].concat().join(" ");
    // Files, since a daemon that it starts could hold a pipe open.
    let scratch = || tempfile::tempfile().context("can't make a temporary file");
    let (stdout, stderr) = (scratch()?, scratch()?);
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let mut child = match command.spawn() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            bail!("`{program}` is not on the PATH")
        }
        child => child.with_context(|| format!("can't run `{line}`"))?,
    };
    let began = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if began.elapsed() > TIMEOUT {
            child.kill().and_then(|()| child.wait())?;
            bail!("`{line}` did not finish in {} seconds", TIMEOUT.as_secs());
        }
        std::thread::sleep(Duration::from_millis(5));
    };
    if !status.success() {
        bail!("`{line}` ended with {status}: {}", contents(stderr)?);
    }
    Ok(contents(stdout)?)
}

fn contents(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().into())
}
