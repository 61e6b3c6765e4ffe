//! The host's end of a link.

use std::future::poll_fn;
use std::io;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::task::JoinSet;
use tokio::time::timeout;

use crate::PROTOCOL;
use crate::connection::{MAX_SILENCE, Stream, mux};
use crate::launch::READY;

/// How long work that is under way, such as a checkout, may go on after the link has broken.
const GRACE: Duration = Duration::from_secs(60);

/// Runs `handle` on each stream that the daemon opens, until the link breaks. `on_beat` is called
/// every few seconds until then.
pub async fn serve<F: Future<Output = ()> + Send + 'static>(
    mut io: impl AsyncRead + AsyncWrite + Unpin,
    on_beat: impl Fn(),
    handle: impl Fn(Stream) -> F,
) -> io::Result<()> {
    io.write_all(format!("\n{READY}{PROTOCOL}\n").as_bytes()).await?;
    io.flush().await?;
    let (mut mux, mut tasks) = (mux(io, yamux::Mode::Server), JoinSet::new());
    let first = timeout(MAX_SILENCE, poll_fn(|cx| mux.poll_next_inbound(cx))).await;
    let Ok(Some(Ok(first))) = first else { return Ok(()) };
    let mut heartbeat = Stream::from(first);
    let echo = async {
        while let Ok(Ok(byte)) = timeout(MAX_SILENCE, heartbeat.read_u8()).await
            && let Ok(Ok(())) = timeout(MAX_SILENCE, heartbeat.write_u8(byte)).await
        {
            on_beat();
        }
    };
    let accept = async {
        while let Some(Ok(stream)) = poll_fn(|cx| mux.poll_next_inbound(cx)).await {
            while tasks.try_join_next().is_some() {}
            tasks.spawn(handle(stream.into()));
        }
    };
    tokio::select! {
        () = echo => {}
        () = accept => {}
    }
    drop(mux);
    let _ = timeout(GRACE, async { while tasks.join_next().await.is_some() {} }).await;
    Ok(())
}
