//! Keeps a file's line ends through a change that git has made with other ones.

use std::time::{Duration, Instant};

use similar::{Algorithm, DiffOp, capture_diff_slices_deadline};

/// After this, lines that have not been matched get the file's commonest end.
const TIME_LIMIT: Duration = Duration::from_secs(2);

/// Each line's text, and its end.
fn lines(bytes: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    bytes.split_inclusive(|&byte| byte == b'\n').map(|line| {
        let text = line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(line);
        line.split_at(text.len())
    })
}

pub fn same_but_for_them(one: &[u8], other: &[u8]) -> bool {
    let shape = |(text, end): (_, &[u8])| (text, end.is_empty());
    lines(one).map(shape).eq(lines(other).map(shape))
}

/// `new`, in which the lines that `old` has too end as they do there, and the rest as most do.
pub fn carry_over(old: &[u8], new: &[u8]) -> Vec<u8> {
    let (old_texts, old_ends): (Vec<_>, Vec<_>) = lines(old).unzip();
    let (new_texts, new_ends): (Vec<_>, Vec<_>) = lines(new).unzip();
    let count = |length| old_ends.iter().filter(|end| end.len() == length).count();
    let commonest: &[u8] = if count(2) > count(1) { b"\r\n" } else { b"\n" };
    let mut ends = vec![commonest; new_ends.len()];
    if count(1) > 0 && count(2) > 0 {
        let deadline = Some(Instant::now() + TIME_LIMIT);
        for op in capture_diff_slices_deadline(Algorithm::Myers, &old_texts, &new_texts, deadline) {
            if let DiffOp::Equal { old_index, new_index, len } = op {
                let kept = ends[new_index..][..len].iter_mut().zip(&old_ends[old_index..]);
                kept.filter(|(_, old)| !old.is_empty()).for_each(|(end, old)| *end = old);
            }
        }
    }
    let mut bytes = Vec::with_capacity(new.len());
    for ((text, own_end), end) in new_texts.into_iter().zip(new_ends).zip(ends) {
        bytes.extend(text);
        bytes.extend(if own_end.is_empty() { own_end } else { end });
    }
    bytes
}
