//! The daemon's end of a link: yamux, which gives each stream its own flow control, and a heartbeat.

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadBuf};
use tokio::sync::{mpsc, oneshot, watch};
use tokio_util::compat::{Compat, FuturesAsyncReadCompatExt, TokioAsyncReadCompatExt};

/// One is for the heartbeat, and each live or warm agent has one.
const MAX_STREAMS: usize = 2048;
const HEARTBEAT: Duration = Duration::from_secs(5);
/// A link that is silent for this long counts as broken, at both ends.
pub(crate) const MAX_SILENCE: Duration = Duration::from_secs(45);

pub(crate) type Mux<T> = yamux::Connection<Compat<T>>;
type Opening = oneshot::Sender<yamux::Stream>;

pub(crate) fn mux<T: AsyncRead + AsyncWrite + Unpin>(io: T, mode: yamux::Mode) -> Mux<T> {
    let mut config = yamux::Config::default();
    config.set_max_num_streams(MAX_STREAMS);
    yamux::Connection::new(io.compat(), config, mode)
}

/// Opens streams on a link, for as long as that lasts.
#[derive(Debug, Clone)]
pub struct Connection {
    openings: mpsc::Sender<Opening>,
    /// Each stream has a receiver, so that they can be counted.
    streams: watch::Sender<()>,
}

/// Dropping it ends it at both ends.
#[derive(Debug)]
pub struct Stream {
    inner: Compat<yamux::Stream>,
    _counted: Option<watch::Receiver<()>>,
}

impl Connection {
    /// The future carries the link, and resolves to why it broke.
    pub(crate) fn new<T>(io: T) -> (Self, impl Future<Output = String>)
    where
        T: AsyncRead + AsyncWrite + Unpin,
    {
        let (openings, wanted) = mpsc::channel(64);
        let connection = Self { openings, streams: watch::Sender::new(()) };
        let carry = async move {
            let mut mux = mux(io, yamux::Mode::Client);
            // The first stream is the heartbeat's.
            let first = match poll_fn(|cx| mux.poll_new_outbound(cx)).await {
                Ok(first) => first,
                Err(error) => return error.to_string(),
            };
            tokio::select! {
                biased;
                why = beat(first.compat()) => why,
                why = drive(&mut mux, wanted) => why,
            }
        };
        (connection, carry)
    }

    pub async fn open(&self) -> io::Result<Stream> {
        let broken = || io::Error::new(io::ErrorKind::BrokenPipe, "the link has closed");
        let counted = Some(self.streams.subscribe());
        // Yamux would end the whole link.
        if self.open_streams() >= MAX_STREAMS / 2 {
            return Err(io::Error::other(format!("the link has {} streams", MAX_STREAMS / 2)));
        }
        let (opening, opened) = oneshot::channel();
        self.openings.send(opening).await.map_err(|_| broken())?;
        Ok(Stream { inner: opened.await.map_err(|_| broken())?.compat(), _counted: counted })
    }

    pub fn open_streams(&self) -> usize {
        self.streams.receiver_count()
    }

    pub fn is_closed(&self) -> bool {
        self.openings.is_closed()
    }

    pub async fn closed(&self) {
        self.openings.closed().await;
    }
}

const CLOSED: &str = "the link was closed";

async fn drive<T>(mux: &mut Mux<T>, mut wanted: mpsc::Receiver<Opening>) -> String
where
    T: AsyncRead + AsyncWrite + Unpin,
{
    let mut next: Option<Opening> = None;
    poll_fn(|cx| {
        loop {
            if next.is_none()
                && let Poll::Ready(opening) = wanted.poll_recv(cx)
            {
                next = opening;
            }
            if next.is_none() {
                break;
            }
            match mux.poll_new_outbound(cx) {
                Poll::Ready(Ok(stream)) => drop(next.take().map(|opening| opening.send(stream))),
                Poll::Ready(Err(error)) => return Poll::Ready(error.to_string()),
                Poll::Pending => break,
            }
        }
        mux.poll_next_inbound(cx).map(|inbound| match inbound {
            // A host only ever answers.
            Some(Ok(_)) => "the host broke the protocol".into(),
            Some(Err(error)) => error.to_string(),
            None => CLOSED.into(),
        })
    })
    .await
}

async fn beat(mut stream: impl AsyncRead + AsyncWrite + Unpin) -> String {
    loop {
        let echo = async {
            stream.write_u8(0).await?;
            stream.read_u8().await
        };
        match tokio::time::timeout(MAX_SILENCE, echo).await {
            Ok(Ok(_)) => tokio::time::sleep(HEARTBEAT).await,
            Ok(Err(_)) => return CLOSED.into(),
            Err(_) => return format!("it has not answered for {} seconds", MAX_SILENCE.as_secs()),
        }
    }
}

impl From<yamux::Stream> for Stream {
    fn from(stream: yamux::Stream) -> Self {
        Self { inner: stream.compat(), _counted: None }
    }
}

impl AsyncRead for Stream {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        to: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_read(cx, to)
    }
}

impl AsyncWrite for Stream {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
        data: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.inner).poll_write(cx, data)
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(cx)
    }
}
