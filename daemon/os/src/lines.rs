//! Splits a stream on the byte 0x0A, in bounded memory.

use std::io;

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

/// How much of a line that is too long is kept at each end, to say what it was.
const HEAD_BYTES: usize = 4096;

#[derive(Debug, PartialEq)]
pub enum Line {
    Whole(Vec<u8>),
    /// The start of a line that is over the limit.
    TooLong(Vec<u8>),
}

pub struct Lines<R> {
    reader: BufReader<R>,
    limit: usize,
    line: Vec<u8>,
    is_skipping: bool,
    tail: Vec<u8>,
    is_cut: bool,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub fn new(reader: R, limit: usize) -> Self {
        let reader = BufReader::new(reader);
        Self {
            reader,
            limit,
            line: Vec::new(),
            is_skipping: false,
            tail: Vec::new(),
            is_cut: false,
        }
    }

    /// How the last [`Line::TooLong`] ended.
    pub fn take_tail(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.tail)
    }

    /// Whether the stream ended before the last line did.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    /// Whatever has arrived, up to the last whole character. Cancel safe.
    pub async fn next_chunk(&mut self) -> io::Result<Option<Vec<u8>>> {
        loop {
            let buffer = self.reader.fill_buf().await?;
            let arrived = buffer.len();
            self.line.extend_from_slice(buffer);
            self.reader.consume(arrived);
            let last = self.line.utf8_chunks().last().filter(|_| arrived > 0);
            let whole = self.line.len() - last.map_or(0, |chunk| chunk.invalid().len());
            if whole > 0 || arrived == 0 {
                return Ok((whole > 0).then(|| self.line.drain(..whole).collect()));
            }
        }
    }

    /// The next line, without its line feed, which the last one need not have. Cancel safe.
    pub async fn next(&mut self) -> io::Result<Option<Line>> {
        loop {
            let buffer = self.reader.fill_buf().await?;
            if buffer.is_empty() && self.line.is_empty() && !self.is_skipping {
                return Ok(None);
            }
            let end = buffer.iter().position(|&byte| byte == b'\n');
            let part = &buffer[..end.unwrap_or(buffer.len())];
            let is_complete = end.is_some() || buffer.is_empty();
            if !self.is_skipping && self.line.len() + part.len() > self.limit {
                self.tail = self.line[self.line.len().saturating_sub(HEAD_BYTES)..].into();
                self.line = self.line.iter().chain(part).take(HEAD_BYTES).copied().collect();
                self.is_skipping = true;
            } else if !self.is_skipping {
                self.line.extend_from_slice(part);
            }
            if self.is_skipping {
                self.tail.extend_from_slice(part);
                self.tail.drain(..self.tail.len().saturating_sub(HEAD_BYTES));
            }
            let used = part.len() + usize::from(end.is_some());
            self.reader.consume(used);
            if is_complete {
                self.is_cut = end.is_none();
                let line = std::mem::take(&mut self.line);
                let was_skipped = std::mem::take(&mut self.is_skipping);
                return Ok(Some(if was_skipped { Line::TooLong(line) } else { Line::Whole(line) }));
            }
        }
    }
}
