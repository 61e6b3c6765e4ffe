//! What the loop waits for beside the daemon's events.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::net::UnixStream;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use rouse_api::method::Model;
use rouse_os::lines::{Line, Lines};

/// Room for several images in one prompt.
pub const MAX_LINE_BYTES: usize = 32 << 20;
const MAX_WAITING: usize = 16;

pub enum Input {
    Line(Line),
    /// The editor has closed the stream.
    End,
    Models {
        provider: String,
        models: Vec<Model>,
    },
}

pub struct Inbox {
    pub sender: Sender,
    receiver: mpsc::Receiver<Input>,
    /// Readable after each send, so that it can be polled with the daemon's socket.
    wake: UnixStream,
}

#[derive(Clone)]
pub struct Sender {
    inputs: mpsc::SyncSender<Input>,
    wake: Arc<UnixStream>,
}

impl Sender {
    pub fn send(&self, input: Input) {
        // The first fails only once the loop has ended, and the second if a wake is pending already.
        let _ = self.inputs.send(input);
        let _ = (&*self.wake).write(&[0]);
    }
}

impl Inbox {
    /// Starts the thread that reads standard input.
    pub fn of_stdin() -> io::Result<Self> {
        let (inputs, receiver) = mpsc::sync_channel(MAX_WAITING);
        let (wake, waker) = UnixStream::pair()?;
        wake.set_nonblocking(true)?;
        waker.set_nonblocking(true)?;
        let sender = Sender { inputs, wake: waker.into() };
        let (reader, runtime) =
            (sender.clone(), tokio::runtime::Builder::new_current_thread().build()?);
        std::thread::Builder::new().name("stdin".into()).spawn(move || {
            let mut lines = Lines::new(tokio::io::stdin(), MAX_LINE_BYTES);
            while let Ok(Some(line)) = runtime.block_on(lines.next()) {
                reader.send(Input::Line(line));
            }
            reader.send(Input::End);
        })?;
        Ok(Self { sender, receiver, wake })
    }

    pub fn take(&mut self) -> Option<Input> {
        let _ = self.wake.read(&mut [0; 64]);
        self.receiver.try_recv().ok()
    }

    pub fn wait_for(&self, timeout: Duration) -> Option<Input> {
        self.receiver.recv_timeout(timeout).ok()
    }

    pub fn wait(&self) -> Input {
        self.receiver.recv().unwrap_or(Input::End)
    }
}

impl AsFd for Inbox {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.wake.as_fd()
    }
}
