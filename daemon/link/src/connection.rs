//! One stream of a link: frames in, and frames out.

use std::collections::VecDeque;
use std::io;

use rouse_os::jsonrpc;
use rouse_os::lines::{Line, Lines};
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};

use crate::bounds;
use crate::frames::{Down, Up};

/// A stream is given up once this much waits for its other end to read it.
const MAX_UNSENT_BYTES: usize = 256 << 20;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Duplex for T {}

pub type Stream = Box<dyn Duplex>;

/// No variant quotes a frame, since frames carry secrets.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum LinkError {
    /// The stream has ended, and another may work.
    #[error("the link was closed")]
    Closed,
    #[error("it sent a frame that can't be read")]
    Malformed,
    #[error("it sent more than the protocol allows")]
    TooLarge,
}

/// What one end receives.
pub trait Frame: Sized {
    const MAX_BYTES: usize;

    fn parse(line: &[u8]) -> Result<Self, LinkError>;
}

impl Frame for Up {
    const MAX_BYTES: usize = 64 << 20;

    fn parse(line: &[u8]) -> Result<Self, LinkError> {
        let line = str::from_utf8(line).map_err(|_| LinkError::Malformed)?;
        jsonrpc::check_limits(line).map_err(|_| LinkError::TooLarge)?;
        let frame = serde_json::from_str(line).map_err(|_| LinkError::Malformed)?;
        if bounds::frame_fits(&frame) { Ok(frame) } else { Err(LinkError::TooLarge) }
    }
}

impl Frame for Down {
    /// Enough for the largest plugin with the most attachments.
    const MAX_BYTES: usize = 192 << 20;

    fn parse(line: &[u8]) -> Result<Self, LinkError> {
        serde_json::from_slice(line).map_err(|_| LinkError::Malformed)
    }
}

/// The end of a stream that receives `F`.
pub struct Connection<F> {
    lines: Lines<ReadHalf<Stream>>,
    /// None after a failed write. What the other end has sent is still read.
    writer: Option<WriteHalf<Stream>>,
    unsent: VecDeque<u8>,
    needs_flush: bool,
    /// The length of the last frame that was received.
    pub last_bytes: usize,
    receives: std::marker::PhantomData<fn() -> F>,
}

impl<F: Frame> Connection<F> {
    pub fn new(stream: Stream) -> Self {
        let (reader, writer) = tokio::io::split(stream);
        Self {
            lines: Lines::new(reader, F::MAX_BYTES),
            writer: Some(writer),
            unsent: VecDeque::new(),
            needs_flush: false,
            last_bytes: 0,
            receives: std::marker::PhantomData,
        }
    }

    /// Queues a frame, which is written while [`Connection::next`] is awaited.
    pub fn send(&mut self, frame: &impl Serialize) {
        if self.writer.is_some() {
            serde_json::to_writer(&mut self.unsent, frame).expect("frames have string keys");
            self.unsent.push_back(b'\n');
        }
    }

    /// Waits for the next frame. This is cancel safe.
    pub async fn next(&mut self) -> Result<F, LinkError> {
        while self.unsent.len() <= MAX_UNSENT_BYTES {
            let Self { lines, writer, unsent, needs_flush, .. } = self;
            let writer = writer.as_mut().filter(|_| *needs_flush || !unsent.is_empty());
            tokio::select! {
                biased;
                Some(written) = async { Some(write(writer?, unsent).await) } => match written {
                    Ok(needs_flush) => self.needs_flush = needs_flush,
                    Err(_) => (self.writer, self.unsent) = (None, VecDeque::new()),
                },
                line = lines.next() => return match line {
                    // A cut in the middle of a frame is no fault of its sender.
                    Ok(Some(_)) if self.lines.is_cut() => Err(LinkError::Closed),
                    Ok(Some(Line::Whole(line))) => {
                        self.last_bytes = line.len();
                        F::parse(&line)
                    }
                    Ok(Some(Line::TooLong(_))) => Err(LinkError::TooLarge),
                    Ok(None) | Err(_) => Err(LinkError::Closed),
                },
            }
        }
        Err(LinkError::Closed)
    }

    /// Sends a last frame, and waits for the other end to hang up.
    pub async fn finish(mut self, frame: &impl Serialize) {
        self.send(frame);
        while !matches!(self.next().await, Err(LinkError::Closed)) {}
    }
}

/// Writes some of `unsent`, or flushes if it is empty. Returns whether a flush is still owed.
async fn write(writer: &mut WriteHalf<Stream>, unsent: &mut VecDeque<u8>) -> io::Result<bool> {
    if unsent.is_empty() {
        // A new buffer gives back the memory of a large frame.
        *unsent = VecDeque::new();
        return writer.flush().await.map(|()| false);
    }
    match writer.write(unsent.as_slices().0).await? {
        0 => return Err(io::ErrorKind::WriteZero.into()),
        bytes => drop(unsent.drain(..bytes)),
    }
    Ok(true)
}
