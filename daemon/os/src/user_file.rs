//! Reads the files that a user writes: the config, plugins and scripts.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use rustix::fs::{Mode, OFlags};

/// What [`is_name`] asks for.
pub const NAME_RULE: &str =
    "a name has 1 to 64 letters, digits, `-`, `_` and `.`, and starts with a letter or a digit";

/// Whether a plugin or a provider may be called so.
pub fn is_name(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.chars().count() <= 64
        && name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
}

/// All of a regular file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let unreadable = |error: io::Error| format!("it can't be read: {error}");
    // Opening a named pipe would otherwise wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let opened = rustix::fs::open(path, flags, Mode::empty());
    let file = File::from(opened.map_err(|error| unreadable(error.into()))?);
    let metadata = file.metadata().map_err(unreadable)?;
    if !metadata.is_file() {
        return Err("it is not a regular file".into());
    }
    if metadata.len() > limit {
        return Err(format!(
            "it is too large: {} bytes, and the size limit is {} MiB",
            metadata.len(),
            limit >> 20
        ));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    file.take(limit).read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

/// Decodes UTF-8, or UTF-16 with a byte order mark, as some editors save.
pub fn text(bytes: Vec<u8>) -> Result<String, String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks();
        let units: Vec<_> = pairs.iter().copied().map(unit).collect();
        let text = String::from_utf16(&units).ok().filter(|_| odd.is_empty());
        text.ok_or_else(|| "it is broken UTF-16: save it as UTF-8".to_owned())
    };
    match bytes.as_slice() {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => match str::from_utf8(&bytes) {
            Ok(text) => Ok(text.trim_start_matches('\u{FEFF}').to_owned()),
            Err(error) => {
                let good = &bytes[..error.valid_up_to()];
                let line = 1 + good.iter().filter(|byte| **byte == b'\n').count();
                Err(format!("line {line} is not UTF-8: save the file as UTF-8"))
            }
        },
    }
}
