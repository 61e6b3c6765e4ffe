//! Compresses large values and records with Zstandard.
//!
//! Compressed bytes are told from plain ones by the frame's magic number. That is not valid UTF-8,
//! and format 1 stored only JSON and text.

use std::borrow::Cow;
use std::cell::RefCell;
use std::io;

use zstd::bulk::{Compressor, Decompressor};
use zstd::zstd_safe::{MAGICNUMBER, get_frame_content_size};

const LEVEL: i32 = 1;

thread_local! {
    // Making a context takes longer than using it on a row.
    static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<Decompressor<'static>> = RefCell::default();
}

pub fn is_compressed(bytes: &[u8]) -> bool {
    bytes.starts_with(&MAGICNUMBER.to_le_bytes())
}

/// The form in which `bytes` are stored. Up to `plain_limit`, compressing is not worth its time.
pub fn compress(bytes: &[u8], plain_limit: usize) -> io::Result<Cow<'_, [u8]>> {
    // An attachment may be a frame itself, and must come back as one.
    let may_stay_plain = !is_compressed(bytes);
    if may_stay_plain && bytes.len() <= plain_limit {
        return Ok(bytes.into());
    }
    let frame = COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.set_compression_level(LEVEL)?;
        compressor.include_checksum(true)?;
        compressor.compress(bytes)
    })?;
    Ok(if may_stay_plain && frame.len() >= bytes.len() { bytes.into() } else { frame.into() })
}

/// Fails if a frame is damaged, or holds more than `limit` bytes.
pub fn decompress(stored: &[u8], limit: usize) -> io::Result<Cow<'_, [u8]>> {
    if !is_compressed(stored) {
        return Ok(stored.into());
    }
    let size = get_frame_content_size(stored).ok().flatten().and_then(|it| it.try_into().ok());
    let size = size.filter(|&size| size <= limit).ok_or(io::ErrorKind::InvalidData)?;
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(size)?;
    DECOMPRESSOR.with_borrow_mut(|it| it.decompress_to_buffer(stored, &mut bytes))?;
    Ok(bytes.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_bytes_come_back_and_only_a_frame_grows() {
        let mut rng = fastrand::Rng::with_seed(1);
        let (text, noise) = (b"word ".repeat(200), Vec::from_iter((0..999).map(|_| rng.u8(..))));
        let frame = compress(&text, 0).unwrap().into_owned();
        assert!(frame.len() < 100);
        for bytes in [&[][..], &text, &noise, &frame, &frame[..4]] {
            for plain_limit in [0, 5000] {
                let stored = compress(bytes, plain_limit).unwrap();
                assert_eq!(decompress(&stored, 1000).unwrap(), bytes);
                assert!(stored.len() <= bytes.len() || is_compressed(bytes));
            }
        }
    }

    #[test]
    fn a_damaged_frame_never_gives_other_bytes() {
        let text = b"some words, and some more words ".repeat(40);
        let frame = compress(&text, 0).unwrap().into_owned();
        for (at, bit) in (4..frame.len()).flat_map(|at| (0..8).map(move |bit| (at, bit))) {
            let mut damaged = frame.clone();
            damaged[at] ^= 1 << bit;
            assert!(decompress(&damaged, 9999).ok().is_none_or(|bytes| bytes == text), "at {at}");
        }
    }
}
