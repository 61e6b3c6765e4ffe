//! Reads the files that a user writes: the config, plugins and scripts.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use encoding_rs::{DecoderResult, UTF_8};
use rustix::fs::{Mode, OFlags};

/// The rule of [`is_name`], as told to a user.
pub const NAME_RULE: &str =
    "a name has 1 to 64 letters, digits, `-`, `_` and `.`, and starts with a letter or a digit";

/// Whether `name` is valid for a plugin or a provider.
pub fn is_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.chars().count() <= 64
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

/// Why a file can't be used. The caller names the file.
#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("it can't be read: {0}")]
    Io(io::Error),
    #[error("it is not a regular file")]
    NotRegular,
    #[error("it is too large: {size} bytes, and the size limit is {} MiB", limit >> 20)]
    TooLarge { size: u64, limit: u64 },
    #[error("line {line} is not {encoding}: save the file as UTF-8")]
    Encoding { line: usize, encoding: &'static str },
}

/// Reads a regular file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>, ReadError> {
    // Opening a named pipe would otherwise wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let opened = rustix::fs::open(path, flags, Mode::empty());
    let file = File::from(opened.map_err(|error| ReadError::Io(error.into()))?);
    let metadata = file.metadata().map_err(ReadError::Io)?;
    if !metadata.is_file() {
        return Err(ReadError::NotRegular);
    }
    if metadata.len() > limit {
        return Err(ReadError::TooLarge { size: metadata.len(), limit });
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(limit).read_to_end(&mut bytes).map_err(ReadError::Io)?;
    Ok(bytes)
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, as some editors save. The mark is dropped.
pub fn text(bytes: Vec<u8>) -> Result<String, ReadError> {
    let mut decoder = UTF_8.new_decoder();
    let capacity = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    let mut text = String::with_capacity(capacity.expect("the file's size is limited"));
    match decoder.decode_to_string_without_replacement(&bytes, &mut text, true).0 {
        DecoderResult::InputEmpty => Ok(text),
        _ => Err(ReadError::Encoding {
            line: 1 + text.matches('\n').count(),
            encoding: decoder.encoding().name(),
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_decoded_by_its_byte_order_mark() {
        for bytes in
            [&b"\xC3\xA9"[..], b"\xEF\xBB\xBF\xC3\xA9", b"\xFF\xFE\xE9\0", b"\xFE\xFF\0\xE9"]
        {
            assert_eq!(text(bytes.into()).unwrap(), "é");
        }
    }

    #[test]
    fn malformed_text_is_refused_at_its_line() {
        for (bytes, message) in [
            (&b"\xEF\xBF\xBD\n\ncaf\xE9"[..], "line 3 is not UTF-8: save the file as UTF-8"),
            (b"\xFF\xFE\n\0a", "line 2 is not UTF-16LE: save the file as UTF-8"),
        ] {
            assert_eq!(text(bytes.into()).unwrap_err().to_string(), message);
        }
    }
}
