//! The agent's process, as the suite runs it.

use std::io;
use std::path::Path;
use std::process::Stdio;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStdout};
use tokio::sync::mpsc;
use tokio::task::JoinHandle;

use crate::plugin::wit::{Exit, Input, Launch};
use crate::process::contained;

/// A longer line is given in pieces, which a plugin takes for junk.
const MAX_LINE: u64 = 16 << 20;
const MAX_UNREAD_WRITES: usize = 1024;
const STDERR_TAIL: usize = 2048;

pub struct Process {
    child: Child,
    /// None once standard input is to be closed.
    writes: Option<mpsc::Sender<String>>,
    stdout: BufReader<ChildStdout>,
    /// What has been read of the next line, kept here so that reading can be cancelled.
    line: Vec<u8>,
    stderr: JoinHandle<Vec<u8>>,
}

impl Process {
    pub fn spawn(command: &[String], launch: Launch, cwd: &Path) -> io::Result<Self> {
        let (program, args) =
            command.split_first().ok_or_else(|| io::Error::other("it has no command"))?;
        let mut command = contained(program);
        for name in launch.unset {
            command.env_remove(name);
        }
        command.args(args).args(launch.args).envs(launch.env).current_dir(cwd);
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let pipes = (child.stdin.take(), child.stdout.take(), child.stderr.take());
        let (Some(mut stdin), Some(stdout), Some(mut stderr)) = pipes else {
            unreachable!("all three are piped")
        };
        let (writes, mut unread) = mpsc::channel::<String>(MAX_UNREAD_WRITES);
        tokio::spawn(async move {
            while let Some(text) = unread.recv().await
                && stdin.write_all(text.as_bytes()).await.is_ok()
            {}
        });
        let stderr = tokio::spawn(async move {
            let mut tail = Vec::new();
            while let Ok(1..) = stderr.read_buf(&mut tail).await {
                tail.drain(..tail.len().saturating_sub(STDERR_TAIL));
            }
            tail
        });
        let stdout = BufReader::new(stdout);
        Ok(Self { child, writes: Some(writes), stdout, line: Vec::new(), stderr })
    }

    pub fn write(&mut self, text: String) -> Result<(), String> {
        match self.writes.as_ref().map(|writes| writes.try_send(text)) {
            Some(Err(mpsc::error::TrySendError::Full(_))) => {
                Err("it keeps writing to an agent that does not read".into())
            }
            _ => Ok(()),
        }
    }

    pub fn close_stdin(&mut self) {
        self.writes = None;
    }

    /// The next line, or None at the end of the output.
    pub async fn line(&mut self) -> Option<Input> {
        let _ = (&mut self.stdout).take(MAX_LINE).read_until(b'\n', &mut self.line).await;
        let line = Some(std::mem::take(&mut self.line)).filter(|line| !line.is_empty())?;
        Some(Input::Line(String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or(&line)).into()))
    }

    /// Kills it and all that it started, unless they have ended.
    pub async fn end(self) -> Exit {
        let Self { mut child, stdout, stderr, .. } = self;
        drop(stdout);
        let code = child.wait().await.ok().and_then(|status| status.code());
        let stderr = String::from_utf8_lossy(&stderr.await.unwrap_or_default()).into();
        Exit { code, stderr }
    }
}
