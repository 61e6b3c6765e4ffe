//! An agent's running process and its three pipes.

use std::collections::VecDeque;
use std::time::Duration;

use rouse_api::MAX_LINE_BYTES;
use rouse_os::lines::{Line, Lines};
use rouse_os::process::shim::{self, Stop};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use tokio::time::timeout;

use crate::error::AgentError;

/// How much of the end of standard error is shown.
const STDERR_BYTES: usize = 2048;
/// How much input may wait for an agent that does not read it.
const MAX_UNSENT_BYTES: usize = 64 << 20;
/// How long an idle agent has to save its session and exit, once its input is closed.
const GRACEFUL_WAIT: Duration = Duration::from_secs(2);
/// How long to wait for the shim to kill everything. The shim gives up a little sooner.
const KILL_WAIT: Duration = Duration::from_secs(12);

pub struct Process {
    child: Child,
    stdin: Option<ChildStdin>,
    stdout: Option<Lines<ChildStdout>>,
    stderr: Option<ChildStderr>,
    unsent: VecDeque<u8>,
    /// Standard input is to be closed once `unsent` is empty.
    closes_stdin: bool,
    stderr_tail: Vec<u8>,
    /// Output is passed on as it arrives, not by the line.
    pub is_raw: bool,
}

pub enum ProcessEvent {
    Line(Line),
    Output(Vec<u8>),
    /// The exit status, or none if a signal ended the process.
    Exited(Option<i32>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Shutdown {
    /// Closes standard input, and kills the process only if it does not exit soon.
    Graceful,
    Kill,
}

impl Process {
    pub fn new(mut child: Child) -> Self {
        tracing::debug!(pid = child.id(), "launched the agent");
        Self {
            stdin: child.stdin.take(),
            stdout: child.stdout.take().map(|stdout| Lines::new(stdout, MAX_LINE_BYTES)),
            stderr: child.stderr.take(),
            child,
            unsent: VecDeque::new(),
            closes_stdin: false,
            stderr_tail: Vec::new(),
            is_raw: false,
        }
    }

    /// Queues `text`, which is written while [`Process::next`] is awaited.
    pub fn write(&mut self, text: &str) -> Result<(), AgentError> {
        if self.unsent.len() + text.len() > MAX_UNSENT_BYTES {
            return Err(AgentError::InputFull);
        }
        if self.stdin.is_some() {
            self.unsent.extend(text.as_bytes());
        }
        Ok(())
    }

    pub fn close_stdin(&mut self) {
        self.closes_stdin = true;
    }

    pub fn signal(&self, stop: Stop) {
        shim::signal(&self.child, stop);
    }

    /// Waits for a line of output, or for the exit. This is cancel safe.
    pub async fn next(&mut self) -> ProcessEvent {
        let mut chunk = [0; 1024];
        loop {
            if self.unsent.is_empty() {
                // A new buffer gives back the memory of a large write.
                self.unsent = VecDeque::new();
                self.stdin.take_if(|_| self.closes_stdin);
            }
            let Self { stdin, stdout, stderr, unsent, is_raw, .. } = self;
            let stdin = stdin.as_mut().filter(|_| !unsent.is_empty());
            tokio::select! {
                Some(sent) = async { Some(stdin?.write(unsent.as_slices().0).await) } => match sent {
                    Ok(bytes) => drop(self.unsent.drain(..bytes)),
                    // The exit that follows will give the cause.
                    Err(_) => (self.stdin, self.unsent) = (None, VecDeque::new()),
                },
                Some(read) = async { Some(read(stdout.as_mut()?, *is_raw).await) } => match read {
                    Ok(Some(event)) => return event,
                    Ok(None) | Err(_) => (self.stdout, self.stdin) = (None, None),
                },
                Some(read) = async { Some(stderr.as_mut()?.read(&mut chunk).await) } => match read {
                    Ok(bytes @ 1..) => self.keep_stderr(&chunk[..bytes]),
                    Ok(0) | Err(_) => self.stderr = None,
                },
                else => return ProcessEvent::Exited(self.exit_code().await),
            }
        }
    }

    /// How the last line that was too long ended.
    pub fn take_line_end(&mut self) -> Vec<u8> {
        self.stdout.as_mut().map(Lines::take_tail).unwrap_or_default()
    }

    /// The end of standard error. It is redacted before it is cut, so no secret is cut in half.
    pub fn stderr_tail(&self, redact: impl FnOnce(String) -> String) -> String {
        let text = redact(String::from_utf8_lossy(&self.stderr_tail).into_owned());
        let text = &text[text.ceil_char_boundary(text.len().saturating_sub(STDERR_BYTES))..];
        text.trim().into()
    }

    /// Returns when the process and all that it started are gone.
    pub async fn end(mut self, how: Shutdown) {
        tracing::debug!(pid = self.child.id(), ?how, "ending the agent");
        if how == Shutdown::Graceful {
            self.close_stdin();
            let exit = async { while !matches!(self.next().await, ProcessEvent::Exited(_)) {} };
            let _ = timeout(GRACEFUL_WAIT, exit).await;
        }
        // The shim kills its descendants when its standard output is closed.
        (self.stdin, self.stdout, self.stderr) = (None, None, None);
        let _ = timeout(KILL_WAIT, self.child.wait()).await;
    }

    /// Keeps twice what is shown, so that a secret which spans the cut is still found.
    fn keep_stderr(&mut self, chunk: &[u8]) {
        self.stderr_tail.extend(chunk);
        self.stderr_tail.drain(..self.stderr_tail.len().saturating_sub(2 * STDERR_BYTES));
    }

    async fn exit_code(&mut self) -> Option<i32> {
        let code = self.child.wait().await.ok()?.code();
        // The shim reports a signal as 128 plus its number.
        code.filter(|code| !(129..160).contains(code))
    }
}

async fn read(
    stdout: &mut Lines<ChildStdout>,
    is_raw: bool,
) -> std::io::Result<Option<ProcessEvent>> {
    Ok(match is_raw {
        true => stdout.next_chunk().await?.map(ProcessEvent::Output),
        false => stdout.next().await?.map(ProcessEvent::Line),
    })
}
