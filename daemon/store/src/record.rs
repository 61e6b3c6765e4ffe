//! The records of the write-ahead log.
//!
//! A record is a checksum, a length and the changes. The checksum covers the record's offset and
//! the epoch, which each flush draws anew and saves in redb. So what is left in the file from before
//! a flush, or from another store, is never taken for a record.

use std::io;
use std::ops::Range;

use rouse_core::rows::Changes;

use crate::compress::{compress, decompress, is_compressed};
use crate::error::StoreError;

const CHECKSUM_BYTES: usize = 16;
/// Stands in place of a value's length when the row is removed.
const REMOVED: u32 = u32::MAX;
/// The most that a body holds once it is decompressed.
pub(crate) const MAX_PLAIN_BYTES: usize = 4 << 20;
/// A longer body is compressed. The disk writes whole pages, so little is saved on a shorter one.
const PLAIN_BYTES: usize = 8 << 10;

/// The length of the body that holds `changes`, before it is compressed.
pub fn plain_len(changes: &Changes) -> usize {
    changes.iter().map(|(key, value)| 8 + key.len() + value.as_ref().map_or(0, Vec::len)).sum()
}

pub fn encode(changes: &Changes, epoch: u128, offset: usize) -> io::Result<Vec<u8>> {
    let mut plain = Vec::with_capacity(plain_len(changes));
    for field in changes.iter().flat_map(|(key, value)| [Some(key), value.as_ref()]) {
        plain.extend(field.map_or(REMOVED, |field| field.len() as u32).to_le_bytes());
        plain.extend(field.map_or(&[][..], Vec::as_slice));
    }
    let body = compress(&plain, PLAIN_BYTES)?;
    Ok([&checksum(&body, epoch, offset)[..], &(body.len() as u32).to_le_bytes(), &body].concat())
}

/// The sum of the records in `bytes`, and where they end.
pub fn replay(bytes: &[u8], epoch: u128) -> Result<(Changes, usize), StoreError> {
    let (mut changes, mut at) = (Changes::new(), 0);
    for (range, body) in find_all(bytes, Some(epoch)) {
        // A crash can tear the last record, which was never acknowledged, but no other.
        if range.start != at {
            return Err(StoreError::WalDamaged { offset: at });
        }
        changes.extend(decode(body)?);
        at = range.end;
    }
    Ok((changes, at))
}

/// Each record in `bytes`, wherever it lies, with its body. Damage may hide a record's length, so
/// every offset between two records is tried. With no `epoch`, checksums are not checked.
pub(crate) fn find_all(
    bytes: &[u8],
    epoch: Option<u128>,
) -> impl Iterator<Item = (Range<usize>, &[u8])> {
    let mut from = 0;
    std::iter::from_fn(move || {
        let (range, body) = (from..bytes.len()).find_map(|at| {
            let (sum, mut rest) = bytes[at..].split_first_chunk()?;
            let body = field(&mut rest)??;
            // An empty record matters only as a link to the next, and zeros look like one.
            let is_plausible = match body {
                [] => at == from && epoch.is_some(),
                _ => is_compressed(body) || is_well_formed(body),
            };
            (is_plausible && epoch.is_none_or(|epoch| *sum == checksum(body, epoch, at)))
                .then_some((at..bytes.len() - rest.len(), body))
        })?;
        from = range.end;
        Some((range, body))
    })
}

/// Whether `body` is whole rows in the order of their keys. This is far cheaper than a checksum.
fn is_well_formed(mut body: &[u8]) -> bool {
    let mut last = None;
    while !body.is_empty() {
        match (field(&mut body).flatten(), field(&mut body)) {
            (key, Some(_)) if key > last => last = key,
            _ => return false,
        }
    }
    true
}

pub(crate) fn decode(stored: &[u8]) -> io::Result<Changes> {
    let mut body = &*decompress(stored, MAX_PLAIN_BYTES)?;
    if !is_well_formed(body) {
        return Err(io::ErrorKind::InvalidData.into());
    }
    let row = move || {
        let (key, value) = (field(&mut body)??, field(&mut body)?);
        Some((key.into(), value.map(Vec::from)))
    };
    Ok(std::iter::from_fn(row).collect())
}

/// Takes a length and that many bytes. The inner `None` is a removed value.
fn field<'a>(bytes: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match u32::from_le_bytes(*bytes.split_off(..4)?.first_chunk()?) {
        REMOVED => Some(None),
        length => bytes.split_off(..length as usize).map(Some),
    }
}

fn checksum(body: &[u8], epoch: u128, offset: usize) -> [u8; CHECKSUM_BYTES] {
    let (mut hasher, mut sum) = (blake3::Hasher::new(), [0; CHECKSUM_BYTES]);
    hasher.update(body).update(&epoch.to_le_bytes()).update(&(offset as u64).to_le_bytes());
    hasher.finalize_xof().fill(&mut sum);
    sum
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Three records, some compressed, where each ends, and the sum of the changes up to each.
    fn written(rng: &mut fastrand::Rng) -> (Vec<u8>, Vec<(Changes, usize)>) {
        let (mut bytes, mut sums) = (Vec::new(), vec![(Changes::new(), 0)]);
        for _ in 0..3 {
            let mut change = |_| {
                (
                    vec![rng.u8(..4); rng.usize(1..3)],
                    rng.bool().then(|| vec![rng.u8(..); rng.usize(..9)]),
                )
            };
            let mut changes: Changes = (0..3).map(&mut change).collect();
            changes.extend(rng.bool().then(|| (vec![9], Some(vec![rng.u8(..); PLAIN_BYTES]))));
            bytes.extend(encode(&changes, 7, bytes.len()).unwrap());
            let mut sum = sums.last().unwrap().0.clone();
            sum.extend(changes);
            sums.push((sum, bytes.len()));
        }
        (bytes, sums)
    }

    #[test]
    fn a_log_that_is_torn_anywhere_gives_its_whole_records() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20 {
            let (bytes, sums) = written(&mut rng);
            for cut in 0..=bytes.len() {
                let whole = sums.iter().rfind(|(_, end)| *end <= cut).unwrap();
                assert_eq!(replay(&bytes[..cut], 7).unwrap(), *whole);
            }
            let leftovers = [&bytes[..], &bytes[..]].concat();
            assert_eq!(replay(&leftovers, 7).unwrap(), sums[3]);
            assert_eq!(replay(&bytes, 8).unwrap(), sums[0]);
        }
    }

    #[test]
    fn a_sound_record_that_cannot_be_decompressed_is_not_taken_for_the_end() {
        let too_large = Changes::from([(vec![1], Some(vec![0; MAX_PLAIN_BYTES]))]);
        assert!(replay(&encode(&too_large, 7, 0).unwrap(), 7).is_err());
    }

    #[test]
    fn damage_of_any_length_at_any_offset_is_an_error_if_a_record_follows_it() {
        (0..4)
            .map(|seed| written(&mut fastrand::Rng::with_seed(seed)))
            .for_each(damage_each_offset);
    }

    fn damage_each_offset((sound, sums): (Vec<u8>, Vec<(Changes, usize)>)) {
        let last = sums[2].1;
        for (at, length) in (0..sound.len()).flat_map(|at| [1, 4, 30, 70].map(|it| (at, it))) {
            for damage in
                [|_| 0, |_| 0xFF, |byte| byte ^ 1, |byte| byte ^ 0x80] as [fn(u8) -> u8; 4]
            {
                let mut bytes = sound.clone();
                bytes.iter_mut().skip(at).take(length).for_each(|byte| *byte = damage(*byte));
                let Some(first) = bytes.iter().zip(&sound).position(|(a, b)| a != b) else {
                    continue;
                };
                let intact = sums.iter().rfind(|(_, end)| *end <= first).unwrap();
                let is_followed = bytes[last..] == sound[last..]
                    || (first < sums[1].1 && bytes[sums[1].1..last] == sound[sums[1].1..last]);
                match replay(&bytes, 7) {
                    Ok(found) => assert!(!is_followed && found == *intact, "{length} at {at}"),
                    Err(StoreError::WalDamaged { offset }) => {
                        assert!(is_followed && offset == intact.1)
                    }
                    Err(other) => panic!("{other}"),
                }
            }
        }
    }
}
