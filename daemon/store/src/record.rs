//! The records of the write-ahead log.
//!
//! A record is a checksum, a length and the changes. The checksum covers the record's offset and
//! the epoch, which each flush draws anew and saves in redb. So what is left in the file from before
//! a flush, or from another store, is never taken for a record.

use rouse_core::rows::Changes;

use crate::error::StoreError;

const CHECKSUM_BYTES: usize = 16;
/// Stands in place of a value's length when the row is removed.
const REMOVED: u32 = u32::MAX;

pub fn encoded_len(changes: &Changes) -> usize {
    let sizes =
        changes.iter().map(|(key, value)| 8 + key.len() + value.as_ref().map_or(0, Vec::len));
    CHECKSUM_BYTES + 4 + sizes.sum::<usize>()
}

pub fn encode(changes: &Changes, epoch: u128, offset: usize) -> Vec<u8> {
    let mut record = vec![0; CHECKSUM_BYTES + 4];
    for field in changes.iter().flat_map(|(key, value)| [Some(key), value.as_ref()]) {
        record.extend(field.map_or(REMOVED, |field| field.len() as u32).to_le_bytes());
        record.extend(field.map_or(&[][..], Vec::as_slice));
    }
    let (head, body) = record.split_at_mut(CHECKSUM_BYTES + 4);
    head[..CHECKSUM_BYTES].copy_from_slice(&checksum(body, epoch, offset));
    head[CHECKSUM_BYTES..].copy_from_slice(&(body.len() as u32).to_le_bytes());
    record
}

/// The sum of the records in `bytes`, and where they end.
pub fn replay(bytes: &[u8], epoch: u128) -> Result<(Changes, usize), StoreError> {
    let (mut changes, mut at) = (Changes::new(), 0);
    while let Some((mut body, end, is_valid)) = record(bytes, epoch, at) {
        if !is_valid {
            // A crash can tear the last record, which was never acknowledged, but no other.
            if record(bytes, epoch, end).is_some_and(|(.., is_valid)| is_valid) {
                return Err(StoreError::WalDamaged { offset: at });
            }
            break;
        }
        while let Some((Some(key), value)) = field(&mut body).zip(field(&mut body)) {
            changes.insert(key.into(), value.map(Vec::from));
        }
        at = end;
    }
    Ok((changes, at))
}

/// Parses the bytes at `at` as a record: its body, where it ends, and whether its checksum matches.
fn record(bytes: &[u8], epoch: u128, at: usize) -> Option<(&[u8], usize, bool)> {
    let (sum, mut rest) = bytes[at..].split_first_chunk()?;
    let body = field(&mut rest)??;
    Some((body, bytes.len() - rest.len(), *sum == checksum(body, epoch, at)))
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

    /// Three records, where each ends, and the sum of the changes up to each.
    fn written(rng: &mut fastrand::Rng) -> (Vec<u8>, Vec<(Changes, usize)>) {
        let (mut bytes, mut sums) = (Vec::new(), vec![(Changes::new(), 0)]);
        for _ in 0..3 {
            let mut change = |_| {
                (
                    vec![rng.u8(..4); rng.usize(1..3)],
                    rng.bool().then(|| vec![rng.u8(..); rng.usize(..9)]),
                )
            };
            let changes: Changes = (0..3).map(&mut change).collect();
            bytes.extend(encode(&changes, 7, bytes.len()));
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
    fn damage_before_the_last_record_is_an_error() {
        let (mut bytes, sums) = written(&mut fastrand::Rng::with_seed(2));
        bytes[sums[3].1 - 1] ^= 1;
        assert_eq!(replay(&bytes, 7).unwrap(), sums[2]);
        bytes[sums[1].1 - 1] ^= 1;
        assert_eq!(replay(&bytes, 7).unwrap_err().to_string(), "its journal is damaged at byte 0");
    }
}
