//! Messages and files on one stream. Each follows its length, which the reader checks first.

use std::fs::File;
use std::io::{self, Seek};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

pub const MAX_MESSAGE_BYTES: u32 = 1 << 20;
const COPY_BYTES: usize = 64 << 10;

pub async fn send(to: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    let json = serde_json::to_vec(message)?;
    let length = within(json.len() as u64, MAX_MESSAGE_BYTES.into())? as u32;
    to.write_all(&[&length.to_be_bytes()[..], &json].concat()).await?;
    to.flush().await
}

/// An error of the kind `InvalidData` means that the other end broke the protocol.
pub async fn receive<T: DeserializeOwned>(from: &mut (impl AsyncRead + Unpin)) -> io::Result<T> {
    let length = within(from.read_u32().await?.into(), MAX_MESSAGE_BYTES.into())?;
    let mut json = vec![0; length as usize];
    from.read_exact(&mut json).await?;
    serde_json::from_slice(&json).map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error))
}

/// Sends all of `file`, or an empty one.
pub async fn send_file(to: &mut (impl AsyncWrite + Unpin), file: Option<File>) -> io::Result<()> {
    let length = file.as_ref().map_or(Ok(0), |file| file.metadata().map(|it| it.len()))?;
    to.write_u64(length).await?;
    if let Some(mut file) = file {
        file.rewind()?;
        let file = tokio::fs::File::from_std(file).take(length);
        tokio::io::copy_buf(&mut BufReader::with_capacity(COPY_BYTES, file), to).await?;
    }
    to.flush().await
}

/// Writes a file of at most `max_bytes` to the one that `create` makes, unless it is empty.
pub async fn receive_file(
    from: &mut (impl AsyncRead + Unpin),
    max_bytes: u64,
    create: impl FnOnce() -> io::Result<File>,
) -> io::Result<Option<File>> {
    let length = within(from.read_u64().await?, max_bytes)?;
    if length == 0 {
        return Ok(None);
    }
    let mut file = tokio::fs::File::from_std(create()?);
    let mut content = BufReader::with_capacity(COPY_BYTES, from.take(length));
    if tokio::io::copy_buf(&mut content, &mut file).await? < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    let mut file = file.into_std().await;
    file.rewind()?;
    Ok(Some(file))
}

fn within(bytes: u64, limit: u64) -> io::Result<u64> {
    let message = || format!("{bytes} bytes are over the limit of {} MiB", limit >> 20);
    if bytes <= limit {
        Ok(bytes)
    } else {
        Err(io::Error::new(io::ErrorKind::InvalidData, message()))
    }
}
