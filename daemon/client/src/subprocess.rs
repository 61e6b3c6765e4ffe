//! Runs one of the system's programs, with a timeout.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

const TIMEOUT: Duration = Duration::from_secs(100);
const MAX_OUTPUT_BYTES: u64 = 16 << 10;

#[derive(Debug, thiserror::Error)]
pub enum RunError {
    #[error("`{program}` is not on the PATH")]
    NotFound { program: String },
    #[error("can't make a temporary file: {0}")]
    TempFile(io::Error),
    #[error("can't run `{line}`: {cause}")]
    Io { line: String, cause: io::Error },
    #[error("`{line}` did not finish in {} seconds", TIMEOUT.as_secs())]
    TimedOut { line: String },
    #[error("`{line}` ended with {status}: {stderr}")]
    Failed { line: String, status: ExitStatus, stderr: String },
}

/// Returns the program's standard output, trimmed.
pub fn run(program: &str, args: &[&str]) -> Result<String, RunError> {
    let line = || [&[program], args].concat().join(" ");
    let io_error = |cause| RunError::Io { line: line(), cause };
    // The output goes to files, since a daemon that the program starts could hold a pipe open.
    let temp_file = || tempfile::tempfile().map_err(RunError::TempFile);
    let (stdout, stderr) = (temp_file()?, temp_file()?);
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::null());
    command.stdout(stdout.try_clone().map_err(io_error)?);
    command.stderr(stderr.try_clone().map_err(io_error)?);
    let child = command.spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => RunError::NotFound { program: program.into() },
        _ => io_error(error),
    })?;
    match wait(child).map_err(io_error)? {
        None => Err(RunError::TimedOut { line: line() }),
        Some(status) if status.success() => contents(stdout).map_err(io_error),
        Some(status) => {
            let stderr = contents(stderr).map_err(io_error)?;
            Err(RunError::Failed { line: line(), status, stderr })
        }
    }
}

/// Returns `None` if the child had to be killed.
fn wait(mut child: Child) -> io::Result<Option<ExitStatus>> {
    let began = Instant::now();
    while began.elapsed() < TIMEOUT {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(status));
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    child.kill()?;
    child.wait().map(|_| None)
}

fn contents(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).trim().into())
}
