//! Runs a user's command for a job or a schedule, with bounded output and a time limit.

use std::collections::VecDeque;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;
use std::{fmt, io};

use rouse_core::effect::Obstacle;
use rouse_core::model::Location;
use rouse_os::env::Environment;
use rouse_os::sandbox::{self, Sandbox};
use rouse_workspace::LocationExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;
use tokio::process::Command;

/// How much of the end of a command's output is kept.
const TAIL_BYTES: usize = 32 << 10;

/// A command that has not started. It dies with the daemon, as does all that it starts.
pub struct Process {
    pub command: Command,
    pub environment: Environment,
    pub time_limit: Duration,
    program: String,
}

pub enum Status {
    Exited(ExitStatus),
    TimedOut(Duration),
    Cancelled,
}

pub struct Ended {
    pub status: Status,
    /// The end of what it wrote, as plain text with no secrets.
    pub tail: String,
}

impl Process {
    /// `words` run in `dir`, with the environment of whoever added the job or the schedule.
    pub fn new(
        words: &[impl AsRef<str>],
        dir: &Path,
        location: &Location,
        time_limit: Duration,
        sandbox: Option<&Sandbox>,
    ) -> Result<Self, Obstacle> {
        let program = words.first().map_or("", AsRef::as_ref).to_owned();
        let environment = location.environment();
        if !dir.is_dir() {
            return Err(Obstacle(format!("The folder {} is gone.", dir.display())));
        } else if !program.contains('/')
            && which::which_in(&program, environment.path(), dir).is_err()
        {
            return Err(Obstacle(format!(
                "The program `{program}` is not on the PATH. Install it or correct the config, \
                 which has one string for each word: [\"npm\", \"test\"]."
            )));
        }
        let mut command = sandbox::command(sandbox, &program);
        command.args(words.iter().skip(1).map(AsRef::as_ref)).current_dir(dir);
        environment.apply(command.as_std_mut());
        Ok(Self { command, environment, time_limit, program })
    }

    /// Runs it with both of its streams in the tail. `input` is written if its stdin is piped.
    pub async fn run(
        mut self,
        input: &[u8],
        cancelled: impl Future<Output = ()>,
    ) -> Result<Ended, Obstacle> {
        // One pipe for both streams keeps their lines in order.
        let piped = io::pipe().and_then(|(reader, writer)| {
            self.command.stdout(writer.try_clone()?).stderr(writer);
            pipe::Receiver::from_owned_fd(reader.into())
        });
        let reader = piped.map_err(|error| self.not_started(&error))?;
        Ok(self.finish(reader, input, 0, cancelled).await?.0)
    }

    /// Runs it, and returns its standard output apart. That is cut one byte past `max_bytes`.
    pub async fn output(mut self, max_bytes: usize) -> Result<(Ended, Vec<u8>), Obstacle> {
        let piped = io::pipe().and_then(|(reader, writer)| {
            self.command.stderr(writer);
            pipe::Receiver::from_owned_fd(reader.into())
        });
        let reader = piped.map_err(|error| self.not_started(&error))?;
        self.finish(reader, &[], max_bytes, std::future::pending()).await
    }

    async fn finish(
        mut self,
        reader: pipe::Receiver,
        input: &[u8],
        max_bytes: usize,
        cancelled: impl Future<Output = ()>,
    ) -> Result<(Ended, Vec<u8>), Obstacle> {
        let mut child = self.command.spawn().map_err(|error| self.not_started(&error))?;
        // It holds the writing end of the pipe, which would keep the output from ever ending.
        drop(self.command);
        let (stdin, stdout) = (child.stdin.take(), child.stdout.take());
        let (mut tail, mut output) = (VecDeque::new(), Vec::new());
        let write = async move {
            if let Some(mut stdin) = stdin {
                // The command need not read its input.
                let _ = stdin.write_all(input).await;
            }
        };
        let read = async {
            if let Some(stdout) = stdout {
                let _ = stdout.take(max_bytes as u64 + 1).read_to_end(&mut output).await;
            }
        };
        let talk = async { tokio::join!(write, read, keep_tail(reader, &mut tail)) };
        let stopped = tokio::select! {
            _ = talk => None,
            () = tokio::time::sleep(self.time_limit) => Some(Status::TimedOut(self.time_limit)),
            () = cancelled => Some(Status::Cancelled),
        };
        // The pipes are closed now, so the shim kills whatever still runs, and then exits.
        let exited = child.wait().await.map_err(|error| {
            Obstacle(format!("The command `{}` could not be waited for: {error}.", self.program))
        })?;
        let text = String::from_utf8_lossy(tail.make_contiguous());
        let plain = anstream::adapter::strip_str(&text).to_string();
        let tail = self.environment.redact(plain.trim().into());
        Ok((Ended { status: stopped.unwrap_or(Status::Exited(exited)), tail }, output))
    }

    fn not_started(&self, error: &io::Error) -> Obstacle {
        Obstacle(format!("The command `{}` could not be started: {error}.", self.program))
    }
}

async fn keep_tail(mut stream: impl AsyncRead + Unpin, tail: &mut VecDeque<u8>) {
    let mut buffer = vec![0; TAIL_BYTES];
    while let Ok(count @ 1..) = stream.read(&mut buffer).await {
        tail.extend(&buffer[..count]);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
}

impl Status {
    pub fn is_success(&self) -> bool {
        matches!(self, Self::Exited(status) if status.success())
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exited(status) => match status.code() {
                Some(code) => write!(f, "exit status {code}"),
                None => status.fmt(f),
            },
            Self::TimedOut(limit) => write!(f, "timed out after {} s", limit.as_secs_f64()),
            Self::Cancelled => f.write_str("cancelled"),
        }
    }
}
