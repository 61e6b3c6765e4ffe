use std::ops::Range;

use similar::{Algorithm, DiffOp, DiffTag};

const CONTEXT: usize = 3;

/// The search is quadratic, and a call has limited fuel. Past this many lines between the first
/// change and the last, they are shown as replaced whole.
const MAX_SEARCHED_LINES: usize = 1000;

/// A unified diff of one file. `old` is `None` for a new file. Equal texts give an empty string.
///
/// ```
/// # use rouse_sdk::provider::unified_diff;
/// let diff = unified_diff("notes.txt", Some("one\n"), "two\n");
/// assert_eq!(diff, "--- notes.txt\n+++ notes.txt\n@@ -1,1 +1,1 @@\n-one\n+two\n");
/// ```
pub fn unified_diff(path: &str, old: Option<&str>, new: &str) -> String {
    if old == Some(new) {
        return String::new();
    }
    let mut diff = format!("--- {}\n+++ {path}\n", if old.is_some() { path } else { "/dev/null" });
    let old: Vec<_> = old.unwrap_or_default().split_inclusive('\n').collect();
    let new: Vec<_> = new.split_inclusive('\n').collect();
    let (mut old_at, mut new_at) = (0, 0);
    for hunk in similar::group_diff_ops(changes(&old, &new), CONTEXT) {
        // Equal lines lie between hunks, so both sides skip as many.
        if let Some(&DiffOp::Equal { old_index, new_index, .. }) = hunk.first() {
            (old_at, new_at) = (old_index, new_index);
        }
        let removed = old_at..old_at + hunk.iter().map(|op| op.old_range().len()).sum::<usize>();
        let added = new_at..new_at + hunk.iter().map(|op| op.new_range().len()).sum::<usize>();
        diff += &format!("@@ -{} +{} @@\n", span(removed), span(added));
        for (tag, old_range, new_range) in hunk.iter().map(DiffOp::as_tag_tuple) {
            if tag == DiffTag::Equal {
                push_lines(&mut diff, ' ', &old[old_range]);
            } else {
                push_lines(&mut diff, '-', &old[old_range]);
                push_lines(&mut diff, '+', &new[new_range]);
            }
        }
    }
    diff
}

fn changes(old: &[&str], new: &[&str]) -> Vec<DiffOp> {
    let head = old.iter().zip(new).take_while(|(a, b)| a == b).count();
    let tails = old[head..].iter().rev().zip(new[head..].iter().rev());
    let tail = tails.take_while(|(a, b)| a == b).count();
    let (old_len, new_len) = (old.len() - head - tail, new.len() - head - tail);
    if old_len + new_len <= MAX_SEARCHED_LINES {
        return similar::capture_diff_slices(Algorithm::Myers, old, new);
    }
    vec![
        DiffOp::Equal { old_index: 0, new_index: 0, len: head },
        DiffOp::Replace { old_index: head, old_len, new_index: head, new_len },
        DiffOp::Equal { old_index: head + old_len, new_index: head + new_len, len: tail },
    ]
}

/// Lines count from 1, but an empty span is named after the line before it.
fn span(lines: Range<usize>) -> String {
    format!("{},{}", lines.start + usize::from(!lines.is_empty()), lines.len())
}

fn push_lines(diff: &mut String, sign: char, lines: &[&str]) {
    for line in lines {
        diff.push(sign);
        diff.push_str(line);
        if !line.ends_with('\n') {
            diff.push_str("\n\\ No newline at end of file\n");
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Applies a diff of texts whose lines all end, and checks its context and both line numbers.
    fn patch(old: &str, diff: &str) -> String {
        let old: Vec<_> = old.split_inclusive('\n').collect();
        let (mut new, mut at) = (Vec::new(), 0);
        let start = |span: &str| {
            let (line, count) = span[1..].split_once(',').unwrap();
            line.parse::<usize>().unwrap() - usize::from(count != "0")
        };
        for line in diff.split_inclusive('\n').skip(2) {
            let (sign, text) = line.split_at(1);
            if sign == "@" {
                let spans: Vec<_> = line.split(' ').collect();
                new.extend(&old[at..start(spans[1])]);
                at = start(spans[1]);
                assert_eq!(new.len(), start(spans[2]), "{diff}");
                continue;
            }
            if sign != "+" {
                assert_eq!(old[at], text, "{diff}");
                at += 1;
            }
            if sign != "-" {
                new.push(text);
            }
        }
        new.concat() + &old[at..].concat()
    }

    #[test]
    fn a_diff_turns_the_old_text_into_the_new() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..300 {
            let lines = if round % 50 == 0 { 3000 } else { rng.usize(..40) };
            let (mut old, mut new) = (String::new(), String::new());
            for _ in 0..lines {
                let (line, fate) = (format!("{}\n", rng.u8(..5)), rng.u8(..12));
                old += if fate == 0 { "" } else { &line };
                new += if fate == 1 { "" } else { &line };
            }
            assert_eq!(patch(&old, &unified_diff("f", Some(&old), &new)), new);
        }
    }

    #[test]
    fn a_new_file_without_a_last_line_feed_says_so() {
        let expected = "--- /dev/null\n+++ f\n@@ -0,0 +1,1 @@\n+hi\n\\ No newline at end of file\n";
        assert_eq!(unified_diff("f", None, "hi"), expected);
    }
}
